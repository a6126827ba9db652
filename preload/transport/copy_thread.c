#include "transport/copy_thread.h"

#include "real_functions.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* The copy thread's system calls are unguarded. The program's seccomp filters do not apply to it,
 * and it is stopped before one that would. */

enum {
    ROUND_MS = 5,
    EXIT_CHECK_ROUNDS = 20,
    HIGHEST_FD = 1000,
    THREAD_STACK_BYTES = 256 << 10,
    MAX_BATCH_BYTES = MP_MAX_MESSAGE_BYTES / 2,
};

static struct copy_thread {
    struct mp_channel *channel;
    struct mp_control_page control;
    pthread_t thread;
    int socket_fd;
    ino_t socket_inode;
    _Atomic uint32_t rounds; /* a futex */
    _Atomic bool running, stopping;
} state;

/* The program may close the descriptor, and reuse its number. */
static bool socket_is_ours(void)
{
    struct stat status = {0};
    return MP_SYS_UNGUARDED(fstat, state.socket_fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
           status.st_ino == state.socket_inode;
}

static void send_bytes(const void *bytes, size_t size)
{
    while (size > 0 && !state.control.closed) {
        struct iovec part = {(void *)bytes, size};
        struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
        long sent = socket_is_ours()
                        ? MP_SYS_UNGUARDED(sendmsg, state.socket_fd, &message, MSG_NOSIGNAL)
                        : -EBADF;
        if (sent == -EAGAIN && !state.stopping) {
            struct pollfd waiter = {.fd = state.socket_fd, .events = POLLOUT};
            struct timespec limit = {.tv_nsec = (long)ROUND_MS * MP_NS_PER_MS};
            MP_SYS_UNGUARDED(ppoll, &waiter, 1, &limit);
        } else if (sent < 0) {
            state.control.closed = 1;
        } else {
            bytes = (const char *)bytes + sent;
            size -= (size_t)sent;
        }
    }
}

/* The caller sends the last extra_bytes of the payload itself. */
static void send_message(enum mp_message_type type, const void *payload, size_t bytes,
                         size_t extra_bytes)
{
    struct mp_message header = {MP_WIRE_VERSION, (uint16_t)type, (uint32_t)(bytes + extra_bytes)};
    send_bytes(&header, sizeof header);
    send_bytes(payload, bytes);
}

static void send_from_ring(enum mp_message_type type, struct mp_records_header batch,
                           const uint8_t *data, size_t ring_bytes, uint64_t from, uint64_t to)
{
    size_t start = from % ring_bytes, bytes = to - from;
    size_t first = bytes < ring_bytes - start ? bytes : ring_bytes - start;
    send_message(type, &batch, sizeof batch, bytes);
    send_bytes(data + start, first);
    send_bytes(data, bytes - first);
}

static void copy_records(struct mp_ring_writer *writer, struct mp_ring *ring)
{
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    if (head == ring->tail)
        return;
    send_from_ring(MP_MESSAGE_RECORDS, (struct mp_records_header){.owner = (int32_t)writer->index},
                   mp_ring_data(ring), MP_RING_BYTES, ring->tail, head);
    ring->tail = head;
    if (atomic_exchange(&ring->writer_waiting, 0))
        MP_SYS_UNGUARDED(futex, &ring->writer_waiting, FUTEX_WAKE, 1);
}

static void copy_perf_ring(int32_t tid, struct perf_event_mmap_page *header)
{
    const uint8_t *data = (const uint8_t *)header + header->data_offset;
    /* This acquire pairs with the kernel's release of data_head. The release of data_tail below
     * pairs with the kernel's read of it. */
    uint64_t head = __atomic_load_n(&header->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = header->data_tail, end = tail; tail != head; tail = end) {
        while (end != head && end - tail < MAX_BATCH_BYTES)
            end += ((const struct perf_event_header *)(data + end % header->data_size))->size;
        send_from_ring(MP_MESSAGE_SAMPLES, (struct mp_records_header){.owner = tid}, data,
                       header->data_size, tail, end);
        __atomic_store_n(&header->data_tail, end, __ATOMIC_RELEASE);
    }
}

static void copy_samples(struct mp_ring_writer *writer)
{
    const struct mp_events *events = &writer->events.description;
    if (writer->events.state == MP_OWN_RINGS_NEW) {
        send_message(MP_MESSAGE_EVENTS, events, sizeof *events, 0);
        writer->events.state = MP_OWN_RINGS_ANNOUNCED;
    }
    struct mp_records_header batch = {.owner = events->tid,
                                      .last = mp_writer_pool_owner_is_gone(writer)};
    for (size_t i = 0; i < MP_MAX_EVENTS && writer->events.rings[i].header; i++)
        copy_perf_ring(batch.owner, writer->events.rings[i].header);
    if (batch.last) {
        send_message(MP_MESSAGE_SAMPLES, &batch, sizeof batch, 0);
        writer->events.state = MP_OWN_RINGS_UNUSED;
    }
}

static void copy_round(void)
{
    const struct mp_shared_memory *shared = state.channel->shared;
    uint64_t now_ns = mp_sys_now_ns();
    state.control.heartbeat = now_ns;
    for (uint32_t index = 0; index < mp_writer_pool_count(); index++) {
        struct mp_ring_writer *writer = mp_writer_pool_at(index);
        struct mp_ring *ring = writer ? writer->ring : NULL;
        if (ring)
            copy_records(writer, ring);
        if (ring && writer->events.state != MP_OWN_RINGS_UNUSED)
            copy_samples(writer);
    }
    uint64_t last_drop = shared->last_drop, last_mapping_drop = shared->last_mapping_drop;
    struct mp_progress_report report = {
        .time_ns = now_ns,
        .dropped_records = shared->dropped_records,
        .dropped_samples = shared->dropped_samples,
        .own_samples = shared->own_samples,
        .unsampled_threads = shared->unsampled_threads,
        .misses = shared->misses,
        .last_drop = last_drop > last_mapping_drop ? last_drop : last_mapping_drop,
    };
    send_message(MP_MESSAGE_PROGRESS, &report, sizeof report, 0);
}

/* After pthread_exit in main, the process ends when its last thread does. So our thread has to end
 * once it is the only one left. */
static bool program_has_ended(void)
{
    static char status[4096];
    mp_sys_read_file("/proc/self/status", status, sizeof status);
    return strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t2\n");
}

static void *run_copy_thread(void *unused)
{
    mp_self.hooks_off = true;
    MP_SYS_UNGUARDED(prctl, PR_SET_NAME, "memprof");
    for (bool last = false; !last && !state.control.closed;) {
        const struct mp_ring_writer *first = mp_writer_pool_at(0);
        last = state.stopping || (state.rounds % EXIT_CHECK_ROUNDS == 0 && first &&
                                  mp_writer_pool_is_exiting(first) && program_has_ended());
        state.control.drain_requested = 0;
        copy_round();
        state.rounds++;
        struct timespec pause = {.tv_nsec = last ? 0 : (long)ROUND_MS * MP_NS_PER_MS};
        MP_SYS_UNGUARDED(futex, &state.rounds, FUTEX_WAKE, INT32_MAX);
        MP_SYS_UNGUARDED(futex, &state.control.drain_requested, FUTEX_WAIT, 0, &pause);
    }
    if (socket_is_ours())
        MP_SYS_UNGUARDED(close, state.socket_fd);
    state.control.closed = 1;
    state.running = false;
    return unused;
}

bool mp_copy_thread_adopt(int socket_fd, struct mp_channel *channel)
{
    /* A high number, so that the program's own descriptors get the numbers they would have had. */
    uint64_t limit = mp_sys_limit(RLIMIT_NOFILE);
    uint64_t lowest = limit > HIGHEST_FD ? HIGHEST_FD : limit - 1;
    int copy = (int)MP_SYS(fcntl, socket_fd, F_DUPFD_CLOEXEC, lowest);
    struct stat status = {0};
    if (copy < 0 || MP_SYS(fstat, copy, &status) != 0)
        return false;
    state =
        (struct copy_thread){.channel = channel, .socket_fd = copy, .socket_inode = status.st_ino};
    channel->control = &state.control;
    return true;
}

static void create_thread(void)
{
    if (!mp_real_load_threads()) {
        state.control.closed = 1;
        return;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    mp_real()->pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES + mp_real()->tls_bytes);
    state.control.heartbeat = mp_sys_now_ns();
    state.running = true;
    if (mp_real()->pthread_create(&state.thread, &attributes, run_copy_thread, NULL) != 0) {
        state.running = false;
        state.control.closed = 1;
    }
    pthread_attr_destroy(&attributes);
}

void mp_copy_thread_start(void)
{
    if (state.channel && state.channel == mp_channel_current() && !state.running)
        mp_thread_without_hooks(create_thread);
}

void mp_copy_thread_flush(void)
{
    if (!state.running)
        return;
    /* The round under way may have passed this thread's ring already. */
    uint64_t since = mp_channel_stamp(state.channel);
    for (uint32_t first = state.rounds, now = first;
         now - first < 2 && mp_ring_writer_may_wait(state.channel, since); now = state.rounds) {
        mp_channel_wake_collector(state.channel);
        mp_sys_wait(&state.rounds, now, MP_NS_PER_MS);
    }
}

void mp_copy_thread_stop(void)
{
    if (!state.running)
        return;
    mp_ring_writer_record_notice(MP_NOTICE_TRANSPORT_ENDS);
    mp_copy_thread_flush();
    state.stopping = true;
    int cancellation, saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    mp_real()->pthread_join(state.thread, NULL);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
}

void mp_copy_thread_after_fork(void)
{
    if (state.channel && !mp_sys_forbidden() && socket_is_ours())
        MP_SYS(close, state.socket_fd);
    state = (struct copy_thread){.control.closed = 1};
}
