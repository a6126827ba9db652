#include "record/ingest/perf_ring.h"

#include "util/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For the switch throttle. */
enum {
    NS_PER_COPY = 1000 * 1000,
    SAVED_COPIES = 100,
    RING_SHARE = 4,
    LEAST_COPIES_PER_RING = 8, /* copies shrink with their ring */
};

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
    budget->ring_bytes += count * (buffer->data_bytes + getpagesize());
    if (budget->limit_bytes != UINT64_MAX)
        budget->pinned_bytes = mp_procfs_own_pinned_bytes();
    collector->control->most_ring_pages = mp_budget_most_ring_pages(budget);
}

static bool map_buffer(struct mp_collector *collector, struct mp_perf_buffer *buffer, int fd,
                       size_t pages)
{
    void *control =
        mmap(NULL, (pages + 1) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return false;
    *buffer =
        (struct mp_perf_buffer){.control = control, .data_bytes = pages * getpagesize(), .fd = fd};
    update_budget(collector, buffer, 1);
    return true;
}

static void free_ring(struct mp_collector *collector, struct mp_perf_ring *ring)
{
    int cause = errno;
    for (struct mp_perf_buffer *buffer = ring->buffers; buffer < ring->buffers + MP_BUFFER_COUNT;
         buffer++) {
        if (buffer->control) {
            /* Closing alone would not unwatch it while the client still has the file. */
            epoll_ctl(collector->epoll, EPOLL_CTL_DEL, buffer->fd, NULL);
            munmap(buffer->control, buffer->data_bytes + getpagesize());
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
        bool has_output =
            buffer->control
                ? ioctl(ring->fds[i], PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) == 0
                : map_buffer(collector, buffer, ring->fds[i], pages_for(ring, index, pages));
        if (!has_output)
            return false;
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
    ring->own_first_period_ns = message->first_period_ns;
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
        if (role != MP_ROLE_SIDEBAND && (role != MP_ROLE_SWITCH_STACKS || !enabled))
            ioctl(ring->fds[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void mp_perf_ring_set_signalling(const struct mp_perf_ring *ring, bool signals)
{
    for (size_t i = 0; mp_perf_ring_is_mapped(ring) && i < ring->event_count; i++) {
        if (ring->events[i].role == MP_ROLE_SAMPLER)
            fcntl(ring->fds[i], F_SETFL, signals ? O_ASYNC : 0);
    }
}

static void note_sample(struct mp_switch_throttle *throttle, uint32_t role)
{
    throttle->saw_switch |= role == MP_ROLE_SWITCH_SITES;
    throttle->saw_copy |= role == MP_ROLE_SWITCH_STACKS;
    if (role == MP_ROLE_SWITCH_STACKS && throttle->credit > 0)
        throttle->credit--;
}

static void renew_credit(struct mp_perf_ring *ring, size_t event, uint64_t now_ns)
{
    struct mp_switch_throttle *throttle = &ring->throttle;
    /* Copies that were lost used up credit unseen. */
    if (throttle->saw_switch && !throttle->saw_copy)
        throttle->credit = 0;
    throttle->saw_switch = throttle->saw_copy = false;

    uint64_t copy_bytes = ring->events[event].attr.sample_stack_user;
    uint64_t capacity = MAX(ring->buffers[MP_SOFTWARE_BUFFER].data_bytes / MAX(copy_bytes, 4096),
                            LEAST_COPIES_PER_RING);
    uint64_t earned = MIN((now_ns - throttle->paid_until_ns) / NS_PER_COPY, SAVED_COPIES);
    uint64_t more = MIN(earned, capacity / RING_SHARE - throttle->credit);
    if (more == 0 || ioctl(ring->fds[event], PERF_EVENT_IOC_REFRESH, (int)more) != 0)
        return;
    throttle->credit += more;
    throttle->paid_until_ns = now_ns - (earned - more) * NS_PER_COPY;
}

void mp_perf_ring_renew_throttle(struct mp_perf_ring *ring, uint64_t now_ns)
{
    for (size_t i = 0; mp_perf_ring_is_mapped(ring) && ring->is_enabled && i < ring->event_count;
         i++) {
        if (ring->events[i].role == MP_ROLE_SWITCH_STACKS)
            renew_credit(ring, i, now_ns);
    }
}

struct ring_visitor {
    struct mp_perf_ring *ring;
    mp_perf_ring_visitor *visit;
    void *context;
};

static bool read_record(const struct ring_visitor *visitor, const void *bytes, size_t size)
{
    struct mp_perf_ring *ring = visitor->ring;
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
    if (record.kind == MP_PERF_SAMPLE)
        note_sample(&ring->throttle, ring->events[index].role);
    visitor->visit(visitor->context, index, &record, bytes, size);
    return true;
}

static bool has_valid_size(const struct perf_event_header *header, uint64_t available)
{
    return header->size >= sizeof *header && header->size % sizeof(uint64_t) == 0 &&
           header->size <= available;
}

static bool drain_buffer(struct mp_perf_buffer *buffer, const struct ring_visitor *visitor)
{
    const uint8_t *data = (const uint8_t *)buffer->control + getpagesize();
    /* Pairs with the kernel's release of data_head, as our release of data_tail with its read. */
    uint64_t head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
    if (head - buffer->tail > buffer->data_bytes)
        return false;
    while (buffer->tail != head) {
        size_t start = buffer->tail % buffer->data_bytes, to_end = buffer->data_bytes - start;
        struct perf_event_header header;
        memcpy(&header, data + start, sizeof header);
        if (!has_valid_size(&header, head - buffer->tail))
            return false;
        g_autofree uint8_t *joined = header.size > to_end ? g_malloc(header.size) : NULL;
        if (joined)
            memcpy(mempcpy(joined, data + start, to_end), data, header.size - to_end);
        if (!read_record(visitor, joined ? joined : data + start, header.size))
            return false;
        /* At once, so that a full buffer takes records again while the rest is read. */
        buffer->tail += header.size;
        __atomic_store_n(&buffer->control->data_tail, buffer->tail, __ATOMIC_RELEASE);
    }
    return true;
}

bool mp_perf_ring_drain(struct mp_perf_ring *ring, mp_perf_ring_visitor *visit, void *context)
{
    struct ring_visitor visitor = {ring, visit, context};
    for (size_t i = 0; i < MP_BUFFER_COUNT; i++) {
        if (ring->buffers[i].control && !drain_buffer(&ring->buffers[i], &visitor))
            return false;
    }
    return true;
}

bool mp_perf_ring_read_copy(struct mp_perf_ring *ring, const uint8_t *bytes, size_t size,
                            mp_perf_ring_visitor *visit, void *context)
{
    struct ring_visitor visitor = {ring, visit, context};
    struct perf_event_header header;
    for (; size >= sizeof header; bytes += header.size, size -= header.size) {
        memcpy(&header, bytes, sizeof header);
        if (!has_valid_size(&header, size) || !read_record(&visitor, bytes, header.size))
            return false;
    }
    return size == 0;
}
