#include "ingest/ring.h"

#include "ingest/procfs.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static struct mp_ring *new_ring(const struct mp_event *events, size_t event_count)
{
    struct mp_ring *ring = g_new(struct mp_ring, 1);
    *ring =
        (struct mp_ring){.events = events, .event_count = event_count, .watch.only_hangup = true};
    memset(ring->fds, -1, sizeof ring->fds);
    return ring;
}

/* count is 1 for a ring that was just mapped, and -1 for one that was unmapped. */
static void update_budget(struct mp_collector *collector, const struct mp_ring *ring, int count)
{
    struct mp_budget *budget = &collector->budget;
    budget->ring_count += count;
    budget->ring_bytes += count * (page_bytes() + ring->data_bytes);
    if (budget->limit_bytes != UINT64_MAX)
        budget->pinned_bytes = mp_procfs_own_pinned_bytes();
    collector->bell->most_ring_pages = mp_budget_most_ring_pages(budget);
}

static void free_ring(struct mp_collector *collector, struct mp_ring *ring)
{
    int cause = errno;
    if (ring->control) {
        munmap(ring->control, page_bytes() + ring->data_bytes);
        update_budget(collector, ring, -1);
    }
    for (size_t i = 0; i < MP_MAX_EVENTS; i++) {
        if (ring->fds[i] >= 0)
            close(ring->fds[i]);
    }
    g_free(ring);
    errno = cause;
}

/* Rings leave some descriptors for the capture, modules and new clients. As the lowest free number
 * is always the next, a high one means that few are left. */
static bool is_affordable(int fd)
{
    enum { MOST_RESERVED = 256 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    errno = EMFILE;
    return (rlim_t)fd < limit.rlim_cur - MIN(limit.rlim_cur / 4, MOST_RESERVED);
}

/* The first event owns the ring, and the others write to it. */
static bool map_ring(struct mp_collector *collector, struct mp_ring *ring, size_t pages)
{
    for (size_t i = 0; i < ring->event_count; i++) {
        if (!is_affordable(ring->fds[i]) ||
            ioctl(ring->fds[i], PERF_EVENT_IOC_ID, &ring->ids[i]) != 0)
            return false;
    }
    ring->data_bytes = pages * page_bytes();
    void *control = mmap(NULL, page_bytes() + ring->data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                         ring->fds[0], 0);
    if (control == MAP_FAILED)
        return false;
    ring->control = control;
    update_budget(collector, ring, 1);
    for (size_t i = 1; i < ring->event_count; i++) {
        if (ioctl(ring->fds[i], PERF_EVENT_IOC_SET_OUTPUT, ring->fds[0]) != 0)
            return false;
    }
    return true;
}

struct mp_ring *mp_ring_describe(const struct mp_plan *plan, const struct mp_events *message)
{
    if (message->tid <= 0 || plan->thread_event_count == 0)
        return NULL;
    struct mp_ring *ring = new_ring(plan->thread_events, plan->thread_event_count);
    ring->owner = message->tid;
    ring->stack_bytes = message->stack_bytes;
    ring->has_inner_ids = true;
    memcpy(ring->ids, message->ids, sizeof ring->ids);
    return ring;
}

struct mp_ring *mp_ring_receive(struct mp_collector *collector, const struct mp_events *message,
                                struct mp_descriptors *received)
{
    bool usable = message->ring_pages > 0 && received->count == collector->plan->thread_event_count;
    /* An ioctl or mmap means something else on any other kind of file. */
    for (size_t i = 0; usable && i < received->count; i++)
        usable = mp_descriptor_is_named(received->fds[i], "anon_inode:[perf_event]");
    struct mp_ring *ring = usable ? mp_ring_describe(collector->plan, message) : NULL;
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

struct mp_ring *mp_ring_open(struct mp_collector *collector, const struct mp_event *events,
                             size_t event_count, pid_t tid, int cpu, const struct mp_tier *tier,
                             bool paused)
{
    struct mp_ring *ring = new_ring(events, event_count);
    ring->is_enabled = !paused;
    ring->stack_bytes = tier->stack_bytes;
    bool usable = true;
    for (size_t i = 0; usable && i < event_count; i++) {
        struct mp_event event = events[i];
        mp_event_fit(&event, tier, (uint32_t)page_bytes(), paused);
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

uint64_t mp_ring_close(struct mp_collector *collector, struct mp_ring *ring)
{
    uint64_t lost = 0;
    for (size_t i = 0; ring->control && i < ring->event_count; i++) {
        uint64_t value_and_lost[2];
        if (ring->events[i].attr.read_format == MP_PERF_FORMAT_LOST &&
            read(ring->fds[i], value_and_lost, sizeof value_and_lost) == sizeof value_and_lost)
            lost += value_and_lost[1];
    }
    lost -= MIN(lost, ring->counted_lost);
    mp_ingest_close_watched(collector, ring->fds[0]);
    ring->fds[0] = -1;
    collector->closed_rings++;
    free_ring(collector, ring);
    return lost;
}

bool mp_ring_sample_was_due(const struct mp_ring *ring)
{
    for (size_t i = 0; i < ring->event_count; i++) {
        uint64_t value_and_lost[2];
        if (ring->events[i].role == MP_ROLE_SAMPLER &&
            read(ring->fds[i], value_and_lost, sizeof value_and_lost) > 0 &&
            value_and_lost[0] >= ring->events[i].attr.sample_period)
            return true;
    }
    return false;
}

void mp_ring_set_enabled(struct mp_ring *ring, bool enabled)
{
    ring->is_enabled = enabled;
    for (size_t i = 0; ring->control && i < ring->event_count; i++) {
        /* The next ration enables stack copies, and with a limit. */
        uint32_t role = ring->events[i].role;
        if (role != MP_ROLE_TRACKER && (role != MP_ROLE_SWITCH_STACKS || !enabled))
            ioctl(ring->fds[i], enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

static bool read_record(const struct mp_ring *ring, const void *bytes, size_t size,
                        mp_ring_visitor *visit, void *context)
{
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
    visit(context, index, &record, bytes, size);
    return true;
}

static bool has_valid_size(const struct perf_event_header *header, uint64_t available)
{
    return header->size >= sizeof *header && header->size % sizeof(uint64_t) == 0 &&
           header->size <= available;
}

bool mp_ring_drain(struct mp_ring *ring, mp_ring_visitor *visit, void *context)
{
    if (!ring->control)
        return true;
    const uint8_t *data = (const uint8_t *)ring->control + page_bytes();
    /* Pairs with the kernel's release of data_head, as our release of data_tail with its read. */
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    if (head == ring->tail)
        return true;
    if (head - ring->tail > ring->data_bytes)
        return false;
    while (ring->tail != head) {
        size_t start = ring->tail % ring->data_bytes, to_end = ring->data_bytes - start;
        struct perf_event_header header;
        memcpy(&header, data + start, sizeof header);
        if (!has_valid_size(&header, head - ring->tail))
            return false;
        g_autofree uint8_t *joined = header.size > to_end ? g_malloc(header.size) : NULL;
        if (joined)
            memcpy(mempcpy(joined, data + start, to_end), data, header.size - to_end);
        if (!read_record(ring, joined ? joined : data + start, header.size, visit, context))
            return false;
        ring->tail += header.size;
    }
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    return true;
}

bool mp_ring_read_copy(const struct mp_ring *ring, const uint8_t *bytes, size_t size,
                       mp_ring_visitor *visit, void *context)
{
    struct perf_event_header header;
    for (; size >= sizeof header; bytes += header.size, size -= header.size) {
        memcpy(&header, bytes, sizeof header);
        if (!has_valid_size(&header, size) ||
            !read_record(ring, bytes, header.size, visit, context))
            return false;
    }
    return size == 0;
}
