#include "tracee.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_TRACE = 77 };

struct mapping {
    uint64_t start, end, bias;
    struct mp_image *image;
    int fd;
};

char *target_path(const char *name)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(self);
    return g_build_filename(folder, "targets", name, NULL);
}

uint64_t target_symbol(const char *path, const char *name, uint64_t *size)
{
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Sym symbol, found = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
            if (g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0)
                found = symbol;
    }
    elf_end(elf);
    close(fd);
    cr_assert_neq(found.st_name, 0, "%s has no symbol %s", path, name);
    if (size)
        *size = found.st_size;
    return found.st_value;
}

static bool read_memory(void *process, uint64_t address, void *buffer, size_t size)
{
    const struct tracee *tracee = process;
    return pread(tracee->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

static const struct mapping *find_mapping(const struct tracee *tracee, uint64_t address)
{
    for (guint i = 0; i < tracee->mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(tracee->mappings, struct mapping, i);
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    }
    return NULL;
}

static int copy_to_file(struct tracee *tracee, uint64_t start, size_t size)
{
    g_autofree char *bytes = g_malloc(size);
    int fd = memfd_create("vdso", 0);
    cr_assert(read_memory(tracee, start, bytes, size) && write(fd, bytes, size) == (ssize_t)size);
    return fd;
}

static void add_mapping(struct tracee *tracee, char *line)
{
    struct mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    bool is_code = line[3] == 'x';
    uint64_t offset = strtoull(line + 5, &line, 16);
    const char *path = strchr(line, '/');
    if (!is_code || find_mapping(tracee, mapping.start) || !(path || strstr(line, "[vdso]")))
        return;
    mapping.fd = path ? open(path, O_RDONLY)
                      : copy_to_file(tracee, mapping.start, mapping.end - mapping.start);
    struct mp_error err;
    mapping.image = mp_image_open(mapping.fd, &err);
    cr_assert(mapping.image, "%s: %s", line, err.message);
    cr_assert(mp_image_bias(mapping.image, mapping.start, offset, true, &mapping.bias));
    g_array_append_val(tracee->mappings, mapping);
}

static void read_mappings(struct tracee *tracee)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tracee->pid), *text = NULL;
    cr_assert(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++)
        add_mapping(tracee, *line);
}

static struct mp_image *find_image(void *process, uint64_t address, uint64_t *bias)
{
    if (!find_mapping(process, address))
        read_mappings(process);
    const struct mapping *mapping = find_mapping(process, address);
    if (!mapping)
        return NULL;
    *bias = mapping->bias;
    return mapping->image;
}

static void take_snapshot(struct tracee *tracee)
{
#if MP_ARCH_HAS_REGISTERS
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tracee->thread, 0, &r) != 0)
        cr_assert_fail("cannot read the registers");
    ssize_t copied = pread(tracee->memory, tracee->stack, sizeof tracee->stack, (off_t)r.rsp);
    tracee->snapshot = (struct mp_snapshot){
        .registers = {{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                       r.r11, r.r12, r.r13, r.r14, r.r15, r.rip, r.eflags}},
        .thread_pointer = r.fs_base,
        .stack = tracee->stack,
        .stack_bytes = MAX(copied, 0)};
#endif
    tracee->snapshot.find_image = find_image;
    tracee->snapshot.read_later = read_memory;
    tracee->snapshot.process = tracee;
}

void tracee_jump(struct tracee *tracee, uint64_t ip, uint64_t stack_pointer)
{
#if MP_ARCH_HAS_REGISTERS
    struct user_regs_struct registers;
    cr_assert_eq(ptrace(PTRACE_GETREGS, tracee->thread, 0, &registers), 0);
    registers.rip = ip;
    registers.rsp = stack_pointer;
    cr_assert_eq(ptrace(PTRACE_SETREGS, tracee->thread, 0, &registers), 0);
#else
    (void)ip, (void)stack_pointer;
#endif
    take_snapshot(tracee);
}

struct tracee *tracee_start(const char *name, const char *argument)
{
    if (!MP_ARCH_HAS_REGISTERS)
        cr_skip_test("samples carry no registers on this architecture");
    g_autofree char *path = target_path(name);
    pid_t pid = fork();
    cr_assert_geq(pid, 0, "cannot fork");
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
            _exit(EXIT_CANNOT_TRACE);
        execl(path, path, argument, NULL);
        _exit(1);
    }
    int status;
    cr_assert_eq(waitpid(pid, &status, 0), pid);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_CANNOT_TRACE)
        cr_skip_test("ptrace is not permitted");
    cr_assert(WIFSTOPPED(status), "cannot run %s", path);
    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE);

    struct tracee *tracee = g_new0(struct tracee, 1);
    g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
    tracee->pid = tracee->thread = pid;
    tracee->memory = open(memory, O_RDWR);
    tracee->path = g_steal_pointer(&path);
    tracee->mappings = g_array_new(false, false, sizeof(struct mapping));
    take_snapshot(tracee);
    return tracee;
}

void tracee_end(struct tracee *tracee)
{
    kill(tracee->pid, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    for (guint i = 0; i < tracee->mappings->len; i++) {
        struct mapping *mapping = &g_array_index(tracee->mappings, struct mapping, i);
        mp_image_close(mapping->image);
        close(mapping->fd);
    }
    g_array_unref(tracee->mappings);
    close(tracee->memory);
    g_free(tracee->path);
    g_free(tracee);
}

void tracee_run_to_trap(struct tracee *tracee)
{
    int status = 0;
    do {
        long pending = WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0;
        ptrace(PTRACE_CONT, tracee->thread, 0, pending);
        tracee->thread = waitpid(-1, &status, __WALL);
        cr_assert(WIFSTOPPED(status) && WSTOPSIG(status) != SIGSEGV);
    } while (status >> 8 != SIGTRAP); /* the news of a new thread has more bits set */
    take_snapshot(tracee);
}

void tracee_step(struct tracee *tracee)
{
    int status;
    ptrace(PTRACE_SINGLESTEP, tracee->thread, 0, 0);
    waitpid(tracee->thread, &status, __WALL);
    if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
        cr_assert_fail("status %#x after %#lx", status, tracee->snapshot.registers.value[MP_RIP]);
    take_snapshot(tracee);
}

bool tracee_is_in(struct tracee *tracee, uint64_t address, const char *function)
{
    uint64_t bias, size, start = target_symbol(tracee->path, function, &size);
    return find_image(tracee, address, &bias) && address - bias - start < size;
}
