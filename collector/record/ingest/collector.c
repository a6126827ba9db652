/* collector.c: the two draining threads, and the pass over all descriptors and rings that they run.
 */
#include "record/ingest/adopt.h"
#include "record/ingest/connection.h"
#include "record/ingest/family_cpu_time.h"
#include "record/ingest/perf_drain.h"
#include "util/futex.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
    ACTIVE_SLEEP_MS = 20,
    /* A starting process takes several passes. Waking the merge after each would cost as much. */
    LEAST_ROUND_MS = 4,
    PERIODIC_MS = 500,
    /* A child that is spawned as its parent exits needs a moment to say hello. */
    LINGER_MS = 150,
    FIRST_CLIENT_WAIT_MS = 10 * 1000,
    LATE_MS = 50,
    ON_TIME_MS = 1000,
    EVENTS_PER_CALL = 256,
};

static void begin_round(struct mp_collector *collector)
{
    collector->round = g_new0(struct mp_round, 1);
    collector->round->chunks = g_ptr_array_new();
}

static void submit_round(struct mp_collector *collector, bool paused)
{
    struct mp_round *round = collector->round;
    round->clock = collector->clock;
    round->paused = paused;
    bool is_busy = round->chunks->len || g_hash_table_size(collector->expected);
    collector->sleep_ms = is_busy ? ACTIVE_SLEEP_MS : MIN(2 * collector->sleep_ms, MP_HEARTBEAT_MS);
    mp_merger_submit(collector->merger, round);
    collector->submitted_ns = collector->clock.latest.ns;
    begin_round(collector);
}

/* Whether the round may take in the next pass too. */
static bool can_hold_round(const struct mp_collector *collector)
{
    enum { MOST_HELD_BYTES = 256 << 10 };
    return collector->clock.latest.ns - collector->submitted_ns < MP_MILLISECONDS(LEAST_ROUND_MS) &&
           collector->round->bytes < MOST_HELD_BYTES && !collector->paused;
}

/* epoll rotates through the ready descriptors, so a call that finds no new one has seen all. */
static void note_ready_descriptors(struct mp_collector *collector)
{
    struct epoll_event events[EVENTS_PER_CALL];
    for (bool any_new = true; any_new;) {
        int count = epoll_wait(collector->epoll, events, EVENTS_PER_CALL, 0);
        any_new = false;
        for (int i = 0; i < count; i++) {
            struct mp_watch *watch = events[i].data.ptr;
            bool is_ready = !watch->only_hangup || (events[i].events & EPOLLHUP);
            any_new |= count == EVENTS_PER_CALL && is_ready && !watch->is_ready;
            watch->is_ready |= is_ready;
        }
    }
}

static void end_recording(struct mp_collector *collector, enum mp_collector_end reason)
{
    if (collector->end != MP_END_NOT_YET)
        return;
    collector->end = reason;
    eventfd_write(collector->done_fd, 1);
}

static void check_limits(struct mp_collector *collector)
{
    const struct mp_collector_options *options = &collector->options;
    uint64_t now_ns = collector->clock.latest.ns;
    if (collector->resume_at_ns && now_ns >= collector->resume_at_ns)
        mp_ingest_set_paused(collector, false);
    if (options->duration_ns &&
        now_ns - collector->start_ns >= options->delay_ns + options->duration_ns)
        end_recording(collector, MP_END_DURATION);
    if (options->max_file_bytes &&
        mp_writer_file_bytes(collector->writer) >= options->max_file_bytes)
        end_recording(collector, MP_END_FILE_LIMIT);
    struct mp_error ignored;
    if (mp_writer_failed(collector->writer, &ignored))
        end_recording(collector, MP_END_WRITE_FAILED);
    if (g_hash_table_size(collector->clients) || g_hash_table_size(collector->expected))
        collector->last_client_ns = now_ns;
    uint64_t linger_ms = collector->last_stream ? LINGER_MS : FIRST_CLIENT_WAIT_MS;
    if (options->ends_with_tree && now_ns - collector->last_client_ns > MP_MILLISECONDS(linger_ms))
        end_recording(collector, MP_END_TREE_GONE);
}

static void do_periodic_work(struct mp_collector *collector)
{
    uint64_t now_ns = collector->clock.latest.ns;
    if (now_ns < collector->next_periodic_ns)
        return;
    collector->next_periodic_ns = now_ns + MP_MILLISECONDS(PERIODIC_MS);
    mp_ingest_each_client(collector, mp_client_do_periodic_work);
    if (collector->family)
        mp_family_cpu_time_read(collector->family, &collector->total);
    /* Once we keep up again, starting programs may wait for us again; see MP_WAITED_SUFFIX. */
    if (now_ns - collector->on_time_since_ns > MP_MILLISECONDS(ON_TIME_MS) &&
        lseek(collector->wait_count_fd, 0, SEEK_END) > 0 &&
        ftruncate(collector->wait_count_fd, 0) != 0)
        unlink(collector->wait_count_path);
}

static void drain_cpu_rings(struct mp_collector *collector)
{
    for (guint i = 0; i < collector->cpu_rings->len; i++) {
        struct mp_perf_ring *ring = collector->cpu_rings->pdata[i];
        if (collector->plan->covers_machine && ring->is_enabled == collector->paused)
            mp_perf_ring_set_enabled(ring, !collector->paused);
        mp_perf_drain(collector, NULL, ring);
    }
}

/* False if it had to leave work undone. Only the poller may hold a round, as it comes back for it.
 */
static bool run_pass(struct mp_collector *collector, bool may_hold)
{
    /* Read first: all that was published before this moment is found below. */
    mp_clock_advance(&collector->clock);
    collector->control->heartbeat = collector->clock.latest.ns;
    collector->control->heartbeat_cycles = collector->clock.latest.cycles;
    /* Written afresh in each pass, since any client can write to this page. */
    collector->control->paused = collector->paused;
    collector->control->closed = 0;
    collector->control->most_ring_pages = mp_budget_most_ring_pages(&collector->budget);
    collector->control->least_first_period_ns = mp_first_sample_least_period_ns(collector);
    if (!collector->closing && mp_merger_is_congested(collector->merger))
        return false;
    bool was_paused = collector->paused;
    for (uint32_t stream; (stream = mp_merger_next_rejected(collector->merger)) != 0;) {
        struct mp_client *client =
            g_hash_table_lookup(collector->clients, GUINT_TO_POINTER(stream));
        if (client)
            mp_client_reject(client, NULL);
    }
    note_ready_descriptors(collector);
    mp_connections_serve(collector);
    bool accepted_all = !collector->listener_watch.is_ready || mp_connections_accept(collector);
    collector->listener_watch.is_ready = false;
    check_limits(collector);
    drain_cpu_rings(collector);
    mp_ingest_each_client(collector, mp_client_serve);
    g_hash_table_remove_all(collector->recent_pids);
    if (!collector->closing)
        mp_adopt_overdue(collector);
    do_periodic_work(collector);
    if (!may_hold || was_paused || !can_hold_round(collector))
        submit_round(collector, was_paused && collector->paused);
    collector->control->passes += accepted_all;
    return accepted_all;
}

static unsigned next_sleep_ms(const struct mp_collector *collector)
{
    const struct mp_collector_options *options = &collector->options;
    uint64_t deadlines[] = {
        collector->resume_at_ns,
        options->duration_ns ? collector->start_ns + options->delay_ns + options->duration_ns : 0,
        collector->round->chunks->len ? collector->submitted_ns + MP_MILLISECONDS(LEAST_ROUND_MS)
                                      : 0};
    uint64_t sleep_ms = collector->sleep_ms, now_ns = collector->clock.latest.ns;
    for (size_t i = 0; i < G_N_ELEMENTS(deadlines); i++) {
        if (deadlines[i] > now_ns)
            sleep_ms = MIN(sleep_ms, (deadlines[i] - now_ns) / MP_MILLISECONDS(1) + 1);
    }
    return (unsigned)sleep_ms;
}

static void *run_poller(void *data)
{
    enum { URGENT_NICENESS = -15 };
    struct mp_collector *collector = data;
    /* `record` stays in the terminal's session, where busy neighbours would keep this thread from
     * the rings. It only copies, and this fails harmlessly without privilege. */
    if (collector->plan->covers_machine || collector->options.attaches)
        setpriority(PRIO_PROCESS, (id_t)gettid(), URGENT_NICENESS);
    for (uint64_t expected_ns = UINT64_MAX;;) {
        g_mutex_lock(&collector->lock);
        if (collector->closing)
            break;
        bool caught_up = run_pass(collector, true);
        unsigned sleep_ms = caught_up ? next_sleep_ms(collector) : 1;
        if (collector->clock.latest.ns > expected_ns)
            collector->on_time_since_ns = collector->clock.latest.ns;
        expected_ns = collector->clock.latest.ns + MP_MILLISECONDS(sleep_ms + LATE_MS);
        g_mutex_unlock(&collector->lock);
        struct pollfd waiters[] = {{.fd = collector->wake_fd, .events = POLLIN},
                                   {.fd = caught_up ? collector->epoll : -1, .events = POLLIN}};
        eventfd_t ignored;
        if (poll(waiters, G_N_ELEMENTS(waiters), (int)sleep_ms) > 0 && waiters[0].revents)
            eventfd_read(collector->wake_fd, &ignored);
    }
    g_mutex_unlock(&collector->lock);
    return NULL;
}

static void *run_futex_waiter(void *data)
{
    enum { CONGESTED_SLEEP_US = 200 };
    struct mp_collector *collector = data;
    for (bool closing = false; !closing;) {
        /* A client can clear the word that mp_collector_close sets, so wait with a timeout. */
        mp_futex_wait(&collector->control->drain_requested, 0, 1);
        bool was_requested = atomic_exchange(&collector->control->drain_requested, 0);
        g_mutex_lock(&collector->lock);
        closing = collector->closing;
        bool caught_up = closing || !was_requested || run_pass(collector, false);
        g_mutex_unlock(&collector->lock);
        if (!caught_up) {
            g_usleep(CONGESTED_SLEEP_US);
            collector->control->drain_requested = 1;
        }
    }
    return NULL;
}

static bool open_descriptors(struct mp_collector *collector, struct mp_error *err)
{
    collector->epoll = epoll_create1(EPOLL_CLOEXEC);
    collector->pending_epoll = epoll_create1(EPOLL_CLOEXEC);
    collector->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    collector->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int fd = collector->control_fd =
        memfd_create("memprof-control", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *control = MAP_FAILED;
    if (collector->epoll >= 0 && collector->pending_epoll >= 0 && collector->wake_fd >= 0 &&
        collector->done_fd >= 0 && fd >= 0 && ftruncate(fd, MP_CONTROL_PAGE_BYTES) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        control = mmap(NULL, MP_CONTROL_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return mp_fail(err, "check the limits on open files and memory",
                       "cannot set up the collector: %s", g_strerror(errno));
    collector->control = control;
    mp_ingest_watch(collector, collector->listener, &collector->listener_watch);
    return true;
}

/* For the whole machine, or for a source that cannot follow a thread. Their samples are matched to
 * clients by pid. */
static bool open_cpu_rings(struct mp_collector *collector, struct mp_error *err)
{
    enum { MACHINE_RING_FACTOR = 4 };
    const struct mp_plan *plan = collector->plan;
    struct mp_tier tiers[MP_MAX_TIERS];
    mp_budget_tiers(&collector->budget, plan, false, tiers);
    tiers[0].ring_pages *= plan->covers_machine ? MACHINE_RING_FACTOR : 1;
    for (int cpu = 0; plan->cpu_event_count && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        struct mp_perf_ring *ring = NULL;
        errno = EPERM;
        for (size_t tier = 0; !ring && errno == EPERM && tier < MP_MAX_TIERS; tier++)
            ring = mp_perf_ring_open(collector, plan->cpu_events, plan->cpu_event_count, -1, cpu,
                                     &tiers[tier], plan->covers_machine);
        if (!ring && errno == ENODEV) /* offline */
            continue;
        if (!ring)
            return mp_fail(err, "'memprof doctor' shows what works here",
                           "cannot open the %s source on CPU %d: %s", plan->source->name, cpu,
                           g_strerror(errno));
        mp_perf_ring_watch(collector, ring);
        g_ptr_array_add(collector->cpu_rings, ring);
    }
    return true;
}

static void close_cpu_rings(struct mp_collector *collector)
{
    while (collector->cpu_rings->len)
        mp_perf_drain_and_close(collector, NULL,
                                g_ptr_array_steal_index_fast(collector->cpu_rings, 0));
}

/* Holding an event spares the clients a delay: while no task on the system has one, the next open
 * waits for an RCU grace period. */
static int open_idle_event(const struct mp_plan *plan)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .disabled = 1,
                                   .exclude_kernel = 1};
    return plan->uses_signal
               ? -1
               : (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The collector creates this file, because other users' programs could not. */
static int open_wait_count(const char *path, bool for_others)
{
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && for_others)
        fchmod(fd, 0622);
    return fd;
}

/* Under a limit on address space, following fewer blocks is better than a failed allocation. The
 * other half is for rings, thread stacks and the programs' files. */
static uint64_t most_memory_bytes(const struct mp_collector_options *options)
{
    struct rlimit limit;
    if (options->max_memory_bytes || getrlimit(RLIMIT_AS, &limit) != 0 ||
        limit.rlim_cur == RLIM_INFINITY)
        return options->max_memory_bytes;
    return limit.rlim_cur / 2;
}

static void free_collector(struct mp_collector *collector)
{
    const int fds[] = {collector->epoll,        collector->pending_epoll, collector->wake_fd,
                       collector->done_fd,      collector->control_fd,    collector->idle_event,
                       collector->wait_count_fd};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    unlink(collector->wait_count_path);
    if (collector->control)
        munmap(collector->control, MP_CONTROL_PAGE_BYTES);
    g_hash_table_destroy(collector->clients);
    g_hash_table_destroy(collector->by_token);
    g_hash_table_destroy(collector->by_pid);
    g_hash_table_destroy(collector->recent_pids);
    g_hash_table_destroy(collector->unfollowed_pids);
    g_hash_table_destroy(collector->expected);
    g_clear_pointer(&collector->family, g_array_unref);
    g_ptr_array_unref(collector->cpu_rings);
    g_ptr_array_unref(collector->round->chunks);
    g_free(collector->round);
    g_free(collector->capture_path);
    g_free(collector->wait_count_path);
    g_mutex_clear(&collector->lock);
    g_free(collector);
}

struct mp_collector *mp_collector_open(const struct mp_collector_options *options, int listener,
                                       const struct mp_plan *plan, struct mp_writer *writer,
                                       const char *capture_path, struct mp_error *err)
{
    struct mp_collector *collector = g_new(struct mp_collector, 1);
    *collector = (struct mp_collector){
        .options = *options,
        .plan = plan,
        .writer = writer,
        .capture_path = g_canonicalize_filename(capture_path, NULL),
        .wait_count_path = g_strconcat(options->socket_path, MP_WAITED_SUFFIX, NULL),
        .listener = listener,
        .idle_event = open_idle_event(plan),
        .clients = g_hash_table_new(NULL, NULL),
        .by_token = g_hash_table_new(g_int64_hash, g_int64_equal),
        .by_pid = g_hash_table_new(NULL, NULL),
        .recent_pids = g_hash_table_new(NULL, NULL),
        .unfollowed_pids = g_hash_table_new(NULL, NULL),
        .expected = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .cpu_rings = g_ptr_array_new(),
        .root_budget = mp_budget_read(true),
        .user_budget = mp_budget_read(false),
        .sleep_ms = ACTIVE_SLEEP_MS,
    };
    collector->budget = geteuid() == 0 ? collector->root_budget : collector->user_budget;
    collector->wait_count_fd =
        open_wait_count(collector->wait_count_path, options->admitted_count > 0);
    g_mutex_init(&collector->lock);
    begin_round(collector);
    if (!open_descriptors(collector, err) || !open_cpu_rings(collector, err)) {
        close_cpu_rings(collector);
        free_collector(collector);
        return NULL;
    }
    /* Before the clock starts, since a snapshot of the whole machine takes a while. */
    collector->merger = mp_merger_open(writer, plan, most_memory_bytes(options));
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    mp_writer_meta_number(writer, "tick_ns", tick.tv_nsec);
    mp_clock_start(&collector->clock);
    collector->start_ns = collector->last_client_ns = collector->clock.latest.ns;
    mp_ingest_set_paused(collector, options->paused || options->delay_ns);
    collector->resume_at_ns = options->delay_ns ? collector->start_ns + options->delay_ns : 0;
    if (options->is_daemon && !plan->uses_signal)
        mp_adopt_expect_former_clients(collector);
    collector->poller = g_thread_new("memprof-drain", run_poller, collector);
    collector->futex_waiter = g_thread_new("memprof-wake", run_futex_waiter, collector);
    return collector;
}

int mp_collector_done_fd(const struct mp_collector *collector)
{
    return collector->done_fd;
}

void mp_collector_expect(struct mp_collector *collector, pid_t pid, bool lacks_library)
{
    g_mutex_lock(&collector->lock);
    if (collector->options.attaches)
        collector->family = mp_family_cpu_time_open(pid);
    mp_clock_advance(&collector->clock);
    mp_adopt_expect(collector, pid, NULL, lacks_library ? MP_ADOPT_NOW : MP_ADOPT_AFTER_GRACE);
    g_mutex_unlock(&collector->lock);
    eventfd_write(collector->wake_fd, 1);
}

void mp_collector_note_total(struct mp_collector *collector, const struct mp_usage *usage)
{
    g_mutex_lock(&collector->lock);
    collector->total = *usage;
    g_mutex_unlock(&collector->lock);
}

bool mp_collector_rotate(struct mp_collector *collector, const char *path, struct mp_error *err)
{
    if (!mp_merger_rotate(collector->merger, path, err))
        return false;
    g_mutex_lock(&collector->lock);
    g_free(collector->capture_path);
    collector->capture_path = g_canonicalize_filename(path, NULL);
    g_mutex_unlock(&collector->lock);
    return true;
}

static void end_client(struct mp_client *client)
{
    mp_client_end(client, MP_CLIENT_GONE);
}

struct mp_collector_outcome mp_collector_close(struct mp_collector *collector)
{
    g_mutex_lock(&collector->lock);
    collector->closing = true;
    g_mutex_unlock(&collector->lock);
    eventfd_write(collector->wake_fd, 1);
    collector->control->drain_requested = 1;
    mp_futex_wake(&collector->control->drain_requested);
    g_thread_join(collector->poller);
    g_thread_join(collector->futex_waiter);

    if (collector->family)
        mp_family_cpu_time_read(collector->family, &collector->total);
    /* Twice: a process that is first heard of in one pass is seen to have ended in the next. */
    run_pass(collector, false);
    run_pass(collector, false);
    struct mp_collector_outcome outcome = {.reason = collector->end,
                                           .living_processes =
                                               g_hash_table_size(collector->clients) +
                                               mp_adopt_count_living(collector)};
    collector->control->closed = 1;
    close_cpu_rings(collector);
    mp_connections_close_all(collector);
    mp_ingest_each_client(collector, end_client);
    submit_round(collector, collector->paused);
    mp_merger_close(collector->merger, &collector->total);
    free_collector(collector);
    return outcome;
}
