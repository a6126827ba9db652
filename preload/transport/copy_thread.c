#include "transport/copy_thread.h"

#include "real_functions.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* The thread's calls are unguarded: the program's filters do not reach it, or it has stopped. */

enum {
    ROUND_MS = 5,
    LIFE_CHECK_ROUNDS = 20,
    HIGHEST_FD = 1000,
    THREAD_STACK_BYTES = 256 << 10,
    MOST_BATCH_BYTES = MP_MAX_MESSAGE_BYTES / 2,
};

static struct pump {
    struct mp_stream *stream;
    struct mp_control_page bell;
    pthread_t thread;
    int link;
    ino_t link_inode;
    _Atomic uint32_t rounds; /* a futex */
    _Atomic bool running, stopping;
} pump;

/* The program may close the descriptor, and reuse its number. */
static bool link_is_ours(void)
{
    struct stat status = {0};
    return MP_SYS_UNGUARDED(fstat, pump.link, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == pump.link_inode;
}

static void send_bytes(const void *bytes, size_t size)
{
    while (size > 0 && !pump.bell.closed) {
        struct iovec part = {(void *)bytes, size};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        long sent =
            link_is_ours() ? MP_SYS_UNGUARDED(sendmsg, pump.link, &message, MSG_NOSIGNAL) : -EBADF;
        if (sent == -EAGAIN && !pump.stopping) {
            struct pollfd waiter = {.fd = pump.link, .events = POLLOUT};
            struct timespec limit = {.tv_nsec = (long)ROUND_MS * MP_NS_PER_MS};
            MP_SYS_UNGUARDED(ppoll, &waiter, 1, &limit);
        } else if (sent < 0) {
            pump.bell.closed = 1;
        } else {
            bytes = (const char *)bytes + sent;
            size -= (size_t)sent;
        }
    }
}

static void send_message(enum mp_message_type type, const void *payload, size_t bytes, size_t more)
{
    struct mp_message header = {MP_WIRE_VERSION, (uint16_t)type, (uint32_t)(bytes + more)};
    send_bytes(&header, sizeof header);
    send_bytes(payload, bytes);
}

static void send_from_ring(enum mp_message_type type, struct mp_records_header batch,
                           const uint8_t *ring, size_t ring_bytes, uint64_t from, uint64_t to)
{
    size_t start = from % ring_bytes, bytes = to - from;
    size_t first = bytes < ring_bytes - start ? bytes : ring_bytes - start;
    send_message(type, &batch, sizeof batch, bytes);
    send_bytes(ring + start, first);
    send_bytes(ring, bytes - first);
}

static void pump_records(struct mp_ring_writer *lane, struct mp_ring *slot)
{
    uint64_t head = atomic_load_explicit(&slot->head, memory_order_acquire);
    if (head == slot->tail)
        return;
    send_from_ring(MP_MESSAGE_RECORDS, (struct mp_records_header){.owner = (int32_t)lane->index},
                   mp_ring_data(slot), MP_RING_BYTES, slot->tail, head);
    slot->tail = head;
    if (atomic_exchange(&slot->writer_waiting, 0))
        MP_SYS_UNGUARDED(futex, &slot->writer_waiting, FUTEX_WAKE, 1);
}

static void pump_perf_ring(int32_t tid, struct perf_event_mmap_page *control)
{
    const uint8_t *ring = (const uint8_t *)control + control->data_offset;
    /* Pairs with the kernel's release of data_head, as our release of data_tail with its read. */
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = control->data_tail, end = tail; tail != head; tail = end) {
        while (end != head && end - tail < MOST_BATCH_BYTES)
            end += ((const struct perf_event_header *)(ring + end % control->data_size))->size;
        send_from_ring(MP_MESSAGE_SAMPLES, (struct mp_records_header){.owner = tid}, ring,
                       control->data_size, tail, end);
        __atomic_store_n(&control->data_tail, end, __ATOMIC_RELEASE);
    }
}

static void pump_samples(struct mp_ring_writer *lane)
{
    const struct mp_events *events = &lane->events.description;
    if (lane->events.state == MP_OWN_RINGS_NEW) {
        send_message(MP_MESSAGE_EVENTS, events, sizeof *events, 0);
        lane->events.state = MP_OWN_RINGS_ANNOUNCED;
    }
    struct mp_records_header batch = {.owner = events->tid,
                                      .last = mp_ring_writers_owner_is_gone(lane)};
    for (size_t i = 0; i < MP_MAX_EVENTS && lane->events.rings[i].control; i++)
        pump_perf_ring(batch.owner, lane->events.rings[i].control);
    if (batch.last) {
        send_message(MP_MESSAGE_SAMPLES, &batch, sizeof batch, 0);
        lane->events.state = MP_OWN_RINGS_UNUSED;
    }
}

static void pump_round(void)
{
    const struct mp_shared_memory *arena = pump.stream->arena;
    uint64_t now_ns = mp_sys_now_ns();
    pump.bell.heartbeat = now_ns;
    for (uint32_t index = 0; index < mp_ring_writers_count(); index++) {
        struct mp_ring_writer *lane = mp_ring_writers_at(index);
        struct mp_ring *slot = lane ? lane->slot : NULL;
        if (slot)
            pump_records(lane, slot);
        if (slot && lane->events.state != MP_OWN_RINGS_UNUSED)
            pump_samples(lane);
    }
    uint64_t last_drop = arena->last_drop, last_mapping_drop = arena->last_mapping_drop;
    struct mp_progress_report report = {
        .time_ns = now_ns,
        .dropped_records = arena->dropped_records,
        .dropped_samples = arena->dropped_samples,
        .own_samples = arena->own_samples,
        .unsampled_threads = arena->unsampled_threads,
        .misses = arena->misses,
        .last_drop = last_drop > last_mapping_drop ? last_drop : last_mapping_drop,
    };
    send_message(MP_MESSAGE_PROGRESS, &report, sizeof report, 0);
}

/* After pthread_exit in main, the process ends with its last thread, which must not be ours. */
static bool program_has_ended(void)
{
    static char status[4096];
    mp_sys_read_file("/proc/self/status", status, sizeof status);
    return strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t2\n");
}

static void *run_pump(void *unused)
{
    mp_self.hooks_off = true;
    MP_SYS_UNGUARDED(prctl, PR_SET_NAME, "memprof");
    for (bool last = false; !last && !pump.bell.closed;) {
        const struct mp_ring_writer *first = mp_ring_writers_at(0);
        last = pump.stopping || (pump.rounds % LIFE_CHECK_ROUNDS == 0 && first &&
                                 mp_ring_writers_is_exiting(first) && program_has_ended());
        pump.bell.rung = 0;
        pump_round();
        pump.rounds++;
        struct timespec pause = {.tv_nsec = last ? 0 : (long)ROUND_MS * MP_NS_PER_MS};
        MP_SYS_UNGUARDED(futex, &pump.rounds, FUTEX_WAKE, INT32_MAX);
        MP_SYS_UNGUARDED(futex, &pump.bell.rung, FUTEX_WAIT, 0, &pause);
    }
    if (link_is_ours())
        MP_SYS_UNGUARDED(close, pump.link);
    pump.bell.closed = 1;
    pump.running = false;
    return unused;
}

bool mp_copy_thread_adopt(int link, struct mp_stream *stream)
{
    /* A high number, so that the program's own descriptors get the numbers they would have had. */
    struct rlimit limit = {0};
    MP_SYS(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    rlim_t lowest = limit.rlim_cur > HIGHEST_FD ? HIGHEST_FD : limit.rlim_cur - 1;
    int copy = (int)MP_SYS(fcntl, link, F_DUPFD_CLOEXEC, lowest);
    struct stat status = {0};
    if (copy < 0 || MP_SYS(fstat, copy, &status) != 0)
        return false;
    pump = (struct pump){.stream = stream, .link = copy, .link_inode = status.st_ino};
    stream->bell = &pump.bell;
    return true;
}

static void create_thread(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES + mp_real()->tls_bytes);
    pump.bell.heartbeat = mp_sys_now_ns();
    pump.running = true;
    if (mp_real()->pthread_create(&pump.thread, &attributes, run_pump, NULL) != 0) {
        pump.running = false;
        pump.bell.closed = 1;
    }
    pthread_attr_destroy(&attributes);
}

void mp_copy_thread_start(void)
{
    if (pump.stream && pump.stream == mp_stream_current() && !pump.running)
        mp_thread_without_hooks(create_thread);
}

void mp_copy_thread_flush(void)
{
    if (!pump.running)
        return;
    /* The round under way may have passed this thread's ring already. */
    uint64_t since = mp_stream_stamp(pump.stream);
    for (uint32_t first = pump.rounds, now = first;
         now - first < 2 && mp_ring_writer_may_wait(pump.stream, since); now = pump.rounds) {
        mp_stream_ring_bell(pump.stream);
        mp_sys_wait(&pump.rounds, now, MP_NS_PER_MS);
    }
}

void mp_copy_thread_stop(void)
{
    if (!pump.running)
        return;
    mp_ring_writer_record(MP_RECORD_NOTICE, MP_NOTICE_TRANSPORT_ENDS, NULL, 0, NULL);
    mp_copy_thread_flush();
    pump.stopping = true;
    int cancellation, saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_join(pump.thread, NULL);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

void mp_copy_thread_after_fork(void)
{
    if (pump.stream && !mp_sys_forbidden() && link_is_ours())
        MP_SYS(close, pump.link);
    pump = (struct pump){.bell.closed = 1};
}
