/* memprof_foreign.h: tells whether a program's loader would fail on memprof's libraries. It uses
 * only system calls and a little stack, since the libraries ask before each exec. */
#pragma once

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* MP_NOT_FOREIGN is also the answer for a file that cannot be read. */
enum mp_foreign { MP_NOT_FOREIGN, MP_FOREIGN_MUSL, MP_FOREIGN_32_BIT, MP_FOREIGN_MACHINE };

/* Makes a system call, and returns a negative number on failure. */
typedef long mp_system_call(long number, const long arguments[6]);

extern const ElfW(Ehdr) mp_own_header __asm__("__ehdr_start");

enum { MP_SCRIPT_LINE_BYTES = 256, MP_MOST_SCRIPT_LEVELS = 5 }; /* the kernel's limits */

union mp_file_start {
    ElfW(Ehdr) header;
    char text[MP_SCRIPT_LINE_BYTES + 1];
};

static inline bool mp_foreign_read(mp_system_call *call, long fd, uint64_t offset, void *buffer,
                                   size_t bytes)
{
    memset(buffer, 0, bytes);
    return call(SYS_pread64, (long[6]){fd, (long)buffer, (long)bytes, (long)offset}) > 0;
}

static inline enum mp_foreign mp_foreign_judge_elf(mp_system_call *call, long fd, const char *path,
                                                   union mp_file_start *start)
{
    const ElfW(Ehdr) header = start->header;
    if (header.e_ident[EI_CLASS] == ELFCLASS32 && mp_own_header.e_ident[EI_CLASS] != ELFCLASS32)
        return MP_FOREIGN_32_BIT;
    if (header.e_machine != mp_own_header.e_machine)
        return MP_FOREIGN_MACHINE;
    const char *loader = path; /* a program without one may be a loader itself */
    for (size_t i = 0; i < header.e_phnum && loader == path; i++) {
        ElfW(Phdr) segment;
        if (!mp_foreign_read(call, fd, header.e_phoff + i * sizeof segment, &segment,
                             sizeof segment))
            break;
        if (segment.p_type == PT_INTERP &&
            mp_foreign_read(call, fd, segment.p_offset, start->text, MP_SCRIPT_LINE_BYTES))
            loader = start->text;
    }
    const char *slash = strrchr(loader, '/');
    return strstr(slash ? slash : loader, "ld-musl-") ? MP_FOREIGN_MUSL : MP_NOT_FOREIGN;
}

/* Negative unless it is a regular file: opening a device or a FIFO may do something. */
static inline long mp_foreign_open(mp_system_call *call, int folder, const char *path)
{
    struct stat status = {0};
    if (call(SYS_newfstatat, (long[6]){folder, (long)path, (long)&status}) != 0 ||
        !S_ISREG(status.st_mode))
        return -1;
    return call(SYS_openat, (long[6]){folder, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK});
}

/* folder and path are as for openat. A script is judged by its interpreter. */
static inline enum mp_foreign mp_foreign_judge(mp_system_call *call, int folder, const char *path)
{
    union mp_file_start starts[2] = {0}; /* a script's holds the next path */
    enum mp_foreign verdict = MP_NOT_FOREIGN;
    for (int level = 0; path && level <= MP_MOST_SCRIPT_LEVELS; level++, folder = AT_FDCWD) {
        union mp_file_start *start = &starts[level % 2];
        long fd = mp_foreign_open(call, folder, path);
        if (fd < 0)
            break;
        mp_foreign_read(call, fd, 0, start->text, MP_SCRIPT_LINE_BYTES);
        char *interpreter = NULL;
        if (memcmp(start->text, "#!", 2) == 0) {
            interpreter = start->text + 2 + strspn(start->text + 2, " \t");
            interpreter[strcspn(interpreter, " \t\n")] = '\0';
        } else if (memcmp(start->text, ELFMAG, SELFMAG) == 0) {
            verdict = mp_foreign_judge_elf(call, fd, path, start);
        }
        call(SYS_close, (long[6]){fd});
        path = interpreter;
    }
    return verdict;
}
