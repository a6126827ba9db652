/* hook_mmap.c: mappings, the program break and System V shared memory. */
#include "hooks/heap_records.h"
#include "hooks/hook_pymalloc.h"
#include "hooks/hook_syscall.h"
#include "sampling/signal_stack.h"

#include "real_functions.h"
#include "string_buffer.h"
#include "transport/ring_writer.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#define FAILED_ADDRESS ((void *)-1)
#define MAX_UNMAP_BYTES (1ULL << 47) /* more than a process has mapped */

static bool is_page_start(const void *address)
{
    return (uintptr_t)address % mp_sys_page_bytes() == 0;
}

static bool record_range(enum mp_record_type type, uint32_t argument, const void *address,
                         size_t size)
{
    const uint64_t range[] = {(uintptr_t)address, size};
    return mp_ring_writer_record(type, argument, range, sizeof range, NULL);
}

/* Call this only if the release was recorded. Otherwise it would undo an earlier one. */
static void record_failure(const void *address)
{
    mp_ring_writer_record_value(MP_RECORD_UNMAP_FAILED, (uintptr_t)address);
}

static void find_file_name(struct mp_record_map *record, int fd, char *path)
{
    char link[40] = "/proc/thread-self/fd/";
    struct stat status = {0};
    mp_string_append_number(link, sizeof link, (uint32_t)fd);
    long length = MP_SYS(readlinkat, AT_FDCWD, link, path, MP_MAX_TEXT_BYTES - 1);
    path[length > 0 ? length : 0] = '\0';
    MP_SYS(fstat, fd, &status);
    record->inode = status.st_ino;
}

static void record_mapping(struct mp_record_map *record, int fd, struct mp_caller caller)
{
    const struct mp_real *real = mp_real();
    record->flags |= mp_pymalloc_map_flag;
    if (caller.return_address >= real->allocator_start &&
        caller.return_address < real->allocator_end)
        record->flags |= MP_MAP_BY_ALLOCATOR;
    struct mp_ring_writer *writer = mp_ring_writer_enter();
    bool written = false;
    if (writer) {
        uint32_t stacks;
        written = mp_heap_record_stacks(writer, caller, record->size, &stacks);
        writer->text[0] = '\0';
        if (fd >= 0 && writer->channel->welcome.signal_interval_ns)
            find_file_name(record, fd, writer->text);
        written =
            written && mp_ring_writer_write(writer, MP_RECORD_MAP, stacks, &record->header + 1,
                                            sizeof *record - sizeof record->header, writer->text);
        mp_ring_writer_leave(writer);
    }
    if (!written)
        mp_ring_writer_count_drop(0, true);
}

MP_INLINE void *mapped(void *address, size_t size, int protection, int flags, int fd,
                       off64_t offset, struct mp_caller caller)
{
    struct mp_record_map record = {
        .address = (uintptr_t)address,
        .size = mp_sys_round_up_to_page(size),
        .file_offset = (uint64_t)offset,
        .flags = (protection & PROT_EXEC ? MP_MAP_EXECUTABLE : 0) |
                 (flags & MAP_SHARED ? MP_MAP_SHARED : 0) |
                 (flags & MAP_ANONYMOUS ? 0 : MP_MAP_FILE),
    };
    if (address != MAP_FAILED)
        record_mapping(&record, flags & MAP_ANONYMOUS ? -1 : fd, caller);
    return address;
}

MP_EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *address = mp_real()->mmap(wanted, size, protection, flags, fd, offset);
    return mapped(address, size, protection, flags, fd, offset, MP_CALLER);
}

MP_EXPORT void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
{
    void *address = mp_real()->mmap64(wanted, size, protection, flags, fd, offset);
    return mapped(address, size, protection, flags, fd, offset, MP_CALLER);
}

/* False for a range that the kernel will refuse. */
static bool begin_unmap(const void *address, size_t size)
{
    if (mp_sampled.program_stack && (uintptr_t)mp_sampled.program_stack - (uintptr_t)address < size)
        mp_signal_stack_releasing();
    return is_page_start(address) && size > 0 && size < MAX_UNMAP_BYTES &&
           record_range(MP_RECORD_UNMAP, 0, address, mp_sys_round_up_to_page(size));
}

static long end_unmap(bool recorded, const void *address, long result)
{
    if (recorded && result != 0)
        record_failure(address);
    return result;
}

MP_EXPORT int munmap(void *address, size_t size)
{
    bool recorded = begin_unmap(address, size);
    return (int)end_unmap(recorded, address, mp_real()->munmap(address, size));
}

long mp_syscall_munmap(void *address, size_t size)
{
    bool recorded = begin_unmap(address, size);
    return end_unmap(recorded, address, mp_real()->syscall(SYS_munmap, address, size));
}

static bool begin_remap(const void *old, size_t old_size, int flags)
{
    /* An old size of 0 asks for a second view of a shared mapping. */
    bool keeps = old_size == 0 || (flags & MREMAP_DONTUNMAP);
    return is_page_start(old) &&
           record_range(MP_RECORD_REMAP_FROM, keeps ? MP_REMAP_KEEPS_SOURCE : MP_REMAP_MOVES, old,
                        mp_sys_round_up_to_page(old_size ? old_size : 1));
}

static void *end_remap(bool recorded, const void *old, void *address, size_t size)
{
    if (recorded && address == MAP_FAILED)
        record_failure(old);
    else if (recorded)
        record_range(MP_RECORD_REMAP_TO, 0, address, mp_sys_round_up_to_page(size));
    return address;
}

MP_EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    bool recorded = begin_remap(old, old_size, flags);
    return end_remap(recorded, old, mp_real()->mremap(old, old_size, size, flags, wanted), size);
}

long mp_syscall_mremap(void *old, size_t old_size, size_t size, long flags, void *wanted)
{
    bool recorded = begin_remap(old, old_size, (int)flags);
    long address = mp_real()->syscall(SYS_mremap, old, old_size, size, flags, wanted);
    return (long)end_remap(recorded, old, (void *)address, size);
}

static void record_break_growth(char *from, size_t bytes, struct mp_caller caller)
{
    struct mp_record_map record = {
        .address = (uintptr_t)from, .size = bytes, .flags = MP_MAP_BREAK};
    record_mapping(&record, -1, caller);
}

MP_EXPORT int brk(void *wanted)
{
    char *old = mp_real()->sbrk(0), *end = wanted;
    int result = mp_real()->brk(wanted);
    if (result == 0 && mp_real()->sbrk(0) == wanted) {
        if (end > old)
            record_break_growth(old, (size_t)(end - old), MP_CALLER);
        else if (end < old)
            record_range(MP_RECORD_UNMAP, 0, end, (size_t)(old - end));
    }
    return result;
}

MP_EXPORT void *sbrk(intptr_t change)
{
    char *old = mp_real()->sbrk(change);
    if (old != FAILED_ADDRESS && change > 0)
        record_break_growth(old, (size_t)change, MP_CALLER);
    else if (old != FAILED_ADDRESS && change < 0)
        record_range(MP_RECORD_UNMAP, 0, old + change, (size_t)-change);
    return old;
}

MP_EXPORT void *shmat(int id, const void *wanted, int flags)
{
    void *address = mp_real()->shmat(id, wanted, flags);
    struct shmid_ds segment = {0};
    if (address != FAILED_ADDRESS && mp_channel_current() &&
        MP_SYS(shmctl, id, IPC_STAT, &segment) == 0)
        mapped(address, segment.shm_segsz, 0, MAP_SHARED | MAP_ANONYMOUS, -1, 0, MP_CALLER);
    return address;
}

MP_EXPORT int shmdt(const void *address)
{
    bool recorded = record_range(MP_RECORD_UNMAP, 0, address, 0);
    return (int)end_unmap(recorded, address, mp_real()->shmdt(address));
}
