/* hook_mlock.c: keeps the library's memory out of mlockall. The kernel would count it against the
 * program's limit, and by itself it takes most of the usual 8 MiB. */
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
    struct dl_find_object library;
    if (_dl_find_object((void *)visit_own_mappings, &library) == 0)
        visit(library.dlfo_map_start,
              (size_t)((char *)library.dlfo_map_end - (char *)library.dlfo_map_start), context);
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

static void visit_unless_ours(struct lock_range range, mp_mapping_visitor *visit, void *context)
{
    for (uintptr_t before = 0; range.start != before && range.start < range.end;) {
        before = range.start;
        visit_own_mappings(trim_front, &range);
    }
    if (range.start < range.end)
        visit((void *)range.start, range.end - range.start, context);
}

/* Each line of maps begins "START-END ". */
static bool visit_program_mappings(mp_mapping_visitor *visit, void *context)
{
    int fd = mp_sys_open("/proc/thread-self/maps");
    if (fd < 0)
        return false;
    uintptr_t fields[2] = {0};
    size_t field = 0;
    char text[256];
    for (long got; (got = MP_SYS(read, fd, text, sizeof text)) > 0;) {
        for (const char *letter = text; letter < text + got; letter++) {
            if (*letter == '\n') {
                visit_unless_ours((struct lock_range){fields[0], fields[1]}, visit, context);
                field = fields[0] = fields[1] = 0;
            } else if (*letter == '-' || *letter == ' ') {
                field++;
            } else if (field < 2) {
                int digit = *letter <= '9' ? *letter - '0' : *letter - 'a' + 10;
                fields[field] = fields[field] * 16 + (uintptr_t)digit;
            }
        }
    }
    MP_SYS(close, fd);
    return true;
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
