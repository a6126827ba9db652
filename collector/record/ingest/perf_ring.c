#include "record/ingest/perf_ring.h"

#include "util/procfs.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct mp_perf_ring *new_ring(const struct mp_event *events, size_t event_count)
{
    struct mp_perf_ring *ring = g_new(struct mp_perf_ring, 1);
    *ring = (struct mp_perf_ring){
        .events = events, .event_count = event_count, .watch.only_hangup = true};
    memset(ring->fds, -1, sizeof ring->fds);
    return ring;
}

/* count is 1 for a buffer that was just mapped, and -1 for one that was unmapped. */
static void update_budget(struct mp_collector *collector, const struct mp_perf_buffer *buffer,
                          int count)
{
    struct mp_budget *budget = &collector->budget;
    budget->ring_count += count;
    budget->ring_bytes += count * mp_perf_buffer_mapped_bytes(buffer);
    if (budget->limit_bytes != UINT64_MAX)
        budget->pinned_bytes = mp_procfs_own_pinned_bytes();
    collector->control->most_ring_pages = mp_budget_most_ring_pages(budget);
}

static void free_ring(struct mp_collector *collector, struct mp_perf_ring *ring)
{
    int cause = errno;
    for (struct mp_perf_buffer *buffer = ring->buffers; buffer < ring->buffers + MP_BUFFER_COUNT;
         buffer++) {
        if (buffer->control) {
            mp_perf_buffer_unmap(buffer);
            update_budget(collector, buffer, -1);
        }
    }
    for (size_t i = 0; i < MP_MAX_EVENTS; i++) {
        if (ring->fds[i] >= 0)
            close(ring->fds[i]);
    }
    g_free(ring);
    errno = cause;
}

/* Rings must leave some descriptors for the capture, modules and new clients. The kernel gives out
 * the lowest free number, so a high one means that few are left. */
static bool leaves_spare_fds(int fd)
{
    enum { MOST_RESERVED = 256 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    errno = EMFILE;
    return (rlim_t)fd < limit.rlim_cur - MIN(limit.rlim_cur / 4, MOST_RESERVED);
}

/* The samplers' buffer has the ring's size. Beside hardware, software events need much less. */
static size_t pages_for(const struct mp_perf_ring *ring, int buffer, size_t ring_pages)
{
    enum { SIDE_DIVISOR = 4, LEAST_PAGES = 2 };
    for (size_t i = 0; i < ring->event_count; i++) {
        if (mp_perf_ring_buffer_of(ring, i) > buffer)
            return MAX(ring_pages / SIDE_DIVISOR, LEAST_PAGES);
    }
    return ring_pages;
}

/* The first event of each buffer owns it, and the others write to it. */
static bool map_ring(struct mp_collector *collector, struct mp_perf_ring *ring, size_t pages)
{
    for (size_t i = 0; i < ring->event_count; i++) {
        if (!leaves_spare_fds(ring->fds[i]) ||
            ioctl(ring->fds[i], PERF_EVENT_IOC_ID, &ring->ids[i]) != 0)
            return false;
    }
    for (size_t i = 0; i < ring->event_count; i++) {
        int index = mp_perf_ring_buffer_of(ring, i);
        struct mp_perf_buffer *buffer = &ring->buffers[index];
        if (buffer->control) {
            if (ioctl(ring->fds[i], PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) != 0)
                return false;
        } else if (mp_perf_buffer_map(buffer, ring->fds[i], pages_for(ring, index, pages))) {
            update_budget(collector, buffer, 1);
        } else {
            return false;
        }
    }
    return true;
}

struct mp_perf_ring *mp_perf_ring_describe(const struct mp_plan *plan,
                                           const struct mp_events *message)
{
    if (message->tid <= 0 || plan->thread_event_count == 0)
        return NULL;
    struct mp_perf_ring *ring = new_ring(plan->thread_events, plan->thread_event_count);
    ring->owner = message->tid;
    ring->stack_bytes = message->stack_bytes;
    ring->has_inner_ids = true;
    memcpy(ring->ids, message->ids, sizeof ring->ids);
    return ring;
}

struct mp_perf_ring *mp_perf_ring_receive(struct mp_collector *collector,
                                          const struct mp_events *message,
                                          struct mp_descriptors *received)
{
    bool usable = message->ring_pages > 0 && received->count == collector->plan->thread_event_count;
    /* An ioctl or mmap means something else on any other kind of file. */
    for (size_t i = 0; usable && i < received->count; i++)
        usable = mp_descriptor_is_named(received->fds[i], "anon_inode:[perf_event]");
    struct mp_perf_ring *ring = usable ? mp_perf_ring_describe(collector->plan, message) : NULL;
    if (!ring) {
        errno = EINVAL;
        return NULL;
    }
    memcpy(ring->fds, received->fds, received->count * sizeof *ring->fds);
    received->count = 0;
    if (map_ring(collector, ring, message->ring_pages))
        return ring;
    free_ring(collector, ring);
    return NULL;
}

struct mp_perf_ring *mp_perf_ring_open(struct mp_collector *collector,
                                       const struct mp_event *events, size_t event_count, pid_t tid,
                                       int cpu, const struct mp_tier *tier, bool paused)
{
    struct mp_perf_ring *ring = new_ring(events, event_count);
    ring->owner = cpu < 0 ? tid : -1 - cpu;
    ring->is_enabled = !paused;
    ring->stack_bytes = tier->stack_bytes;
    bool usable = true;
    for (size_t i = 0; usable && i < event_count; i++) {
        struct mp_event event = events[i];
        mp_event_fit(&event, tier, (uint32_t)getpagesize(), paused);
        int leader = event.leader == MP_NO_LEADER ? -1 : ring->fds[event.leader];
        ring->fds[i] =
            (int)syscall(SYS_perf_event_open, &event.attr, tid, cpu, leader, PERF_FLAG_FD_CLOEXEC);
        usable = ring->fds[i] >= 0;
    }
    if (usable && map_ring(collector, ring, tier->ring_pages))
        return ring;
    free_ring(collector, ring);
    return NULL;
}

bool mp_perf_ring_read_counts(const struct mp_perf_ring *ring, size_t event,
                              struct mp_event_counts *counts)
{
    *counts = (struct mp_event_counts){0};
    return read(ring->fds[event], counts, sizeof *counts) > 0;
}

uint64_t mp_perf_ring_close(struct mp_collector *collector, struct mp_perf_ring *ring)
{
    uint64_t lost = 0;
    for (size_t i = 0; mp_perf_ring_is_mapped(ring) && i < ring->event_count; i++) {
        struct mp_event_counts counts;
        if (ring->events[i].attr.read_format == MP_PERF_FORMAT_LOST &&
            mp_perf_ring_read_counts(ring, i, &counts))
            lost += counts.lost;
    }
    lost = mp_first_sample_discount(&ring->first_sample, lost - MIN(lost, ring->counted_lost));
    /* Closing alone would not unwatch them while the client still has the files. */
    for (size_t i = 0; i < MP_BUFFER_COUNT; i++) {
        if (ring->buffers[i].control)
            epoll_ctl(collector->epoll, EPOLL_CTL_DEL, ring->buffers[i].fd, NULL);
    }
    collector->closed_rings++;
    free_ring(collector, ring);
    return lost;
}

void mp_perf_ring_watch(struct mp_collector *collector, struct mp_perf_ring *ring)
{
    for (size_t i = 0; i < MP_BUFFER_COUNT; i++) {
        if (ring->buffers[i].control)
            mp_ingest_watch(collector, ring->buffers[i].fd, &ring->watch);
    }
}

bool mp_perf_ring_sample_was_due(const struct mp_perf_ring *ring)
{
    for (size_t i = 0; i < ring->event_count; i++) {
        struct mp_event_counts counts;
        if (ring->events[i].role == MP_ROLE_SAMPLER && mp_perf_ring_read_counts(ring, i, &counts) &&
            counts.value >= ring->events[i].attr.sample_period)
            return true;
    }
    return false;
}

void mp_perf_ring_set_enabled(struct mp_perf_ring *ring, bool enabled)
{
    ring->is_enabled = enabled;
    for (size_t i = 0; mp_perf_ring_is_mapped(ring) && i < ring->event_count; i++) {
        /* Only the switch throttle enables stack copies, since it sets a limit. */
        uint32_t role = ring->events[i].role;
        if (role != MP_ROLE_TRACKER && (role != MP_ROLE_SWITCH_STACKS || !enabled))
            ioctl(ring->fds[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

struct ring_visitor {
    const struct mp_perf_ring *ring;
    mp_perf_ring_visitor *visit;
    void *context;
};

static bool read_record(void *context, const void *bytes, size_t size)
{
    const struct ring_visitor *visitor = context;
    const struct mp_perf_ring *ring = visitor->ring;
    uint64_t id;
    if (!mp_perf_identifier(bytes, size, &id))
        return false;
    uint32_t index = 0;
    while (index < ring->event_count && ring->ids[index] != id)
        index++;
    struct mp_perf_record record;
    if (index == ring->event_count ||
        !mp_perf_parse(&ring->events[index].attr, bytes, size, &record))
        return false;
    visitor->visit(visitor->context, index, &record, bytes, size);
    return true;
}

bool mp_perf_ring_drain(struct mp_perf_ring *ring, mp_perf_ring_visitor *visit, void *context)
{
    struct ring_visitor visitor = {ring, visit, context};
    for (size_t i = 0; i < MP_BUFFER_COUNT; i++) {
        if (ring->buffers[i].control &&
            !mp_perf_buffer_drain(&ring->buffers[i], read_record, &visitor))
            return false;
    }
    return true;
}

bool mp_perf_ring_read_copy(const struct mp_perf_ring *ring, const uint8_t *bytes, size_t size,
                            mp_perf_ring_visitor *visit, void *context)
{
    return mp_perf_buffer_read_copy(bytes, size, read_record,
                                    &(struct ring_visitor){ring, visit, context});
}
