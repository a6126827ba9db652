/* hook_mlock.c: keeps the library's memory out of mlockall. The kernel would count it against the
 * program's limit, and by itself it takes most of the usual 8 MiB. */
#include "loaded_object.h"
#include "own_maps.h"
#include "real_functions.h"
#include "sampling/signal_stack.h"
#include "timing/load_timer.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <errno.h>

static void visit_own_mappings(mp_mapping_visitor *visit, void *context)
{
    const struct mp_channel *channel = mp_channel_current();
    if (channel)
        visit(channel->shared, MP_SHARED_HEADER_BYTES, context);
    struct mp_loaded_object library = mp_loaded_object_self();
    visit((void *)library.start, library.end - library.start, context);
    mp_writer_pool_visit_mappings(visit, context);
    mp_signal_stack_visit_mappings(visit, context);
    mp_load_timer_visit_mappings(visit, context);
}

static void unlock(void *start, size_t bytes, void *unused)
{
    (void)unused;
    MP_SYS(munlock, start, bytes);
}

struct lock_range {
    uintptr_t start, end;
};

/* The kernel may have merged a mapping of ours with the program's next one. */
static void trim_front(void *start, size_t bytes, void *context)
{
    struct lock_range *range = context;
    uintptr_t end = mp_sys_round_up_to_page((uintptr_t)start + bytes);
    if (range->start >= (uintptr_t)start && range->start < end)
        range->start = end;
}

struct program_visit {
    mp_mapping_visitor *visit;
    void *context;
};

static bool visit_unless_ours(const struct mp_maps_line *line, void *context)
{
    const struct program_visit *program = context;
    struct lock_range range = {line->start, line->end};
    for (uintptr_t before = 0; range.start != before && range.start < range.end;) {
        before = range.start;
        visit_own_mappings(trim_front, &range);
    }
    if (range.start < range.end)
        program->visit((void *)range.start, range.end - range.start, program->context);
    return true;
}

static bool visit_program_mappings(mp_mapping_visitor *visit, void *context)
{
    return mp_own_maps_visit(visit_unless_ours, &(struct program_visit){visit, context});
}

static void add_up(void *start, size_t bytes, void *total)
{
    (void)start;
    *(size_t *)total += bytes;
}

/* Like mlockall, this skips what cannot be locked. */
static void lock(void *start, size_t bytes, void *flags)
{
    MP_SYS(mlock2, start, bytes, *(const int *)flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

static bool lock_program_alone(int flags)
{
    size_t total = 0;
    return visit_program_mappings(add_up, &total) && total <= mp_sys_limit(RLIMIT_MEMLOCK) &&
           (!(flags & MCL_FUTURE) || mp_real()->mlockall(flags & ~MCL_CURRENT) == 0) &&
           visit_program_mappings(lock, &flags);
}

MP_EXPORT int mlockall(int flags)
{
    int saved_errno = errno, result = mp_real()->mlockall(flags);
    if (result != 0 && (errno != ENOMEM || !lock_program_alone(flags)))
        return result;
    if (flags & MCL_FUTURE)
        mp_sys_unlock_new_mappings();
    visit_own_mappings(unlock, NULL);
    errno = saved_errno;
    return 0;
}
