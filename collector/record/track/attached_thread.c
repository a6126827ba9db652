/* attached_thread.c: finds the thread pointer, stack and thread-local storage of a thread that has
 * no library to report them, without stopping it. */
#include "binary/arch.h"
#include "record/track/tracked_process.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { SEARCHED_WORDS = 256, MAX_GUARD_BYTES = 1 << 20 };

/* The kernel knows where the thread's robust futex list is, and the C library keeps that list in
 * the thread's descriptor. */
static uint64_t find_thread_pointer(const struct mp_tracked_thread *thread,
                                    uint64_t *descriptor_end)
{
    uint64_t words[SEARCHED_WORDS];
    void *list = NULL;
    size_t list_bytes = 0;
    if (syscall(SYS_get_robust_list, thread->row.tid, &list, &list_bytes) != 0)
        return 0;
    uint64_t start = (uintptr_t)list - sizeof words;
    *descriptor_end = (uintptr_t)list + list_bytes;
    if (pread(thread->process->handles.memory_fd, words, sizeof words, (off_t)start) !=
        sizeof words)
        return 0;
    return mp_arch.find_thread_pointer(words, SEARCHED_WORDS, start);
}

/* The room that the modules in [start, end) take below the thread pointer. */
static uint64_t tls_bytes_of(const struct mp_address_space *space, uint64_t start, uint64_t end)
{
    uint64_t total = 0, distance, size;
    for (struct mp_range piece = {.end = start};
         mp_ranges_next(space->loaded_modules, &piece, end);) {
        const struct mp_loaded_module *loaded = piece.value;
        if (loaded->module->image && mp_arch_tls_block(loaded->module->image, &distance, &size))
            total += distance;
    }
    return total;
}

/* The C library puts a stack above a guard and below the thread's storage. Without the guard, the
 * mapping may hold other things too. */
static const struct mp_range *find_stack(const struct mp_tracked_thread *thread,
                                         uint64_t stack_pointer)
{
    const struct mp_ranges *regions = thread->process->space.regions;
    const struct mp_range *range = mp_ranges_find(regions, stack_pointer);
    if (!range || thread->thread_pointer < stack_pointer || thread->thread_pointer >= range->end)
        return NULL;
    const struct mp_range *guard = mp_ranges_find(regions, range->start - 1);
    return guard && guard->end - guard->start <= MAX_GUARD_BYTES ? range : NULL;
}

void mp_thread_find_areas(struct mp_tracked_thread *thread, uint64_t stack_pointer)
{
    struct mp_tracked_process *process = thread->process;
    thread->areas_searched = true;
    uint64_t tls_end, tls_bytes = 0;
    if (process->library_start || process->handles.local_pid != process->row.pid ||
        !(thread->thread_pointer = find_thread_pointer(thread, &tls_end)))
        return;
    const struct mp_range *stack = find_stack(thread, stack_pointer);
    const struct mp_loaded_module *program = mp_address_space_executable(&process->space);
    /* A library that was loaded later has its block elsewhere. That does no harm beside a stack,
     * but the main thread's neighbours are other data, so there only the program's block counts. */
    if (stack)
        tls_bytes = tls_bytes_of(&process->space, 0, UINT64_MAX);
    else if (program)
        tls_bytes = tls_bytes_of(&process->space, program->start, program->end);
    thread->tls_start = thread->thread_pointer - tls_bytes;
    if (stack) {
        thread->stack_start = stack->start;
        thread->tls_start = MAX(thread->tls_start, stack_pointer);
        thread->stack =
            mp_thread_add_area(thread, MP_MEMORY_STACK, stack->start, thread->tls_start);
    }
    thread->tls = mp_thread_add_area(thread, MP_MEMORY_TLS, thread->tls_start, tls_end);
}
