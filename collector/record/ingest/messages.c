/* messages.c: handles each message on the socket. All of them are untrusted. */
#include "record/ingest/client_threads.h"
#include "record/ingest/connection.h"
#include "record/merge/misses.h"
#include "util/disk.h"
#include "util/procfs.h"
#include "util/units.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Reading any other kind of file might block, or show us what the client may not see. A file of
 * /proc must match the pattern; without one, it must not be of /proc. */
static void close_if_unexpected(int *fd, const char *proc_pattern)
{
    struct stat status;
    struct statfs system;
    bool is_expected = *fd >= 0 && (!proc_pattern || mp_descriptor_is_named(*fd, proc_pattern)) &&
                       fstat(*fd, &status) == 0 && S_ISREG(status.st_mode) &&
                       fstatfs(*fd, &system) == 0 &&
                       (system.f_type == PROC_SUPER_MAGIC) == (proc_pattern != NULL);
    if (!is_expected)
        mp_close_fd(fd);
}

/* The caller must check the files. False with errno set, as by mp_ring_mapping_open. */
static bool take_handles(struct mp_connection *connection, struct mp_stream_start *start,
                         struct mp_ring_mapping *record_rings)
{
    int *places[MP_HANDLE_COUNT] = {[MP_HANDLE_EXE] = &start->handles.executable_fd,
                                    [MP_HANDLE_MAPS] = &start->handles.maps_fd,
                                    [MP_HANDLE_MEMORY] = &start->handles.memory_fd};
    errno = EINVAL;
    if (start->hello.handles & 1 << MP_HANDLE_SHARED_MEMORY && connection->received.count > 0)
        start->shared = mp_ring_mapping_open(record_rings, connection->received.fds[0]);
    if (!start->shared)
        return false;
    close(connection->received.fds[0]);
    size_t next = 1;
    for (int handle = MP_HANDLE_EXE; handle < MP_HANDLE_COUNT && next < connection->received.count;
         handle++) {
        if (start->hello.handles & 1U << handle)
            *places[handle] = connection->received.fds[next++];
    }
    while (next < connection->received.count)
        close(connection->received.fds[next++]);
    connection->received.count = 0;
    return true;
}

static void send_welcome(const struct mp_connection *connection, const struct mp_hello *hello,
                         const struct mp_tier *tiers)
{
    if (hello->flags & MP_HELLO_NO_ANSWER)
        return;
    bool is_remote = hello->flags & MP_HELLO_STREAM;
    const struct mp_collector *collector = connection->collector;
    const struct mp_plan *plan = collector->plan;
    struct mp_welcome welcome = {
        .cycles_per_ms = is_remote ? 0 : mp_clock_cycles_per_ms(&collector->clock),
        .signal_interval_ns = plan->uses_signal ? MP_MILLISECONDS(1000) / plan->frequency_hz : 0,
        .event_count = (uint32_t)plan->thread_event_count,
        .times_loads = plan->times_loads,
    };
    memcpy(welcome.events, plan->thread_events, sizeof welcome.events);
    memcpy(welcome.tiers, tiers, sizeof welcome.tiers);
    mp_connection_send(connection, MP_MESSAGE_WELCOME, &welcome, sizeof welcome,
                       is_remote ? -1 : collector->control_fd);
}

static void warn_about(const struct mp_collector *collector, const struct mp_hello *hello)
{
    const char *source = collector->plan->source->name;
    if (hello->flags & MP_HELLO_OWN_MALLOC) {
        mp_misses_note_allocations(collector->writer, "a program has a malloc of its own");
        mp_writer_warn(
            collector->writer,
            "%s has a malloc of its own, or one preloaded ahead of libmemprof.so, so its "
            "allocations could not be seen: its memory shows as the mappings beneath them",
            hello->name);
    }
    if (hello->origin == MP_ORIGIN_REJOIN)
        mp_ingest_warn_of_late_start(collector, hello->name);
    if (hello->source[0] && strcmp(hello->source, source) != 0 && collector->options.is_daemon)
        mp_writer_warn(collector->writer,
                       "%s asked for the %s source, but this daemon records with %s; start it with "
                       "--source to change that",
                       hello->name, hello->source, source);
}

/* A process in another container that cannot open its own memory, as after setuid, would otherwise
 * never be seen to end. Needs Linux 6.5. */
static void watch_hidden_peer(const struct mp_connection *connection, struct mp_client *client)
{
    enum { PEER_PIDFD = 77 }; /* SO_PEERPIDFD, which older headers lack */
    int pidfd;
    socklen_t size = sizeof pidfd;
    if (getsockopt(connection->fd, SOL_SOCKET, PEER_PIDFD, &pidfd, &size) != 0) {
        client->exit_watch.is_ready = errno == ESRCH || errno == EINVAL;
        return;
    }
    client->pidfd = pidfd;
    mp_ingest_watch(client->collector, pidfd, &client->exit_watch);
}

static const char *why_no_shared_memory(const struct mp_connection *connection)
{
    if (errno == ENOMEM)
        return "no address space left for its shared memory (raise the collector's ulimit -v)";
    if (connection->received.were_dropped)
        return "no descriptor left for its shared memory (raise the collector's ulimit -n)";
    return "no usable shared memory came with its hello (over a relayed socket, set "
           "MEMPROF_TRANSPORT=stream)";
}

/* The process sleeps until its welcome comes, and can open its events while we take it in. That is
 * safe if it will wait for us again, and no rings from before an exec still take up the budget. */
static bool may_welcome_early(const struct mp_collector *collector,
                              const struct mp_stream_start *start)
{
    return !(start->hello.flags & MP_HELLO_STREAM) && !collector->plan->uses_signal &&
           !g_hash_table_contains(collector->by_pid, GINT_TO_POINTER(start->handles.local_pid));
}

static bool handle_hello(struct mp_connection *connection, const uint8_t *payload)
{
    struct mp_collector *collector = connection->collector;
    struct mp_stream_start start = {.owner = connection->peer, .handles = {-1, -1, -1, 0}};
    struct mp_hello *hello = &start.hello;
    memcpy(hello, payload, sizeof *hello);
    hello->name[sizeof hello->name - 1] = hello->source[sizeof hello->source - 1] = '\0';
    hello->command[sizeof hello->command - 1] = '\0';
    bool is_remote = hello->flags & MP_HELLO_STREAM;
    if (g_hash_table_size(collector->clients) >= MP_MAX_CLIENTS)
        return mp_connection_refuse(connection, "more than %d processes at once", MP_MAX_CLIENTS);
    if (!hello->token || g_hash_table_contains(collector->by_token, &hello->token))
        return mp_connection_refuse(connection, "a hello without a token of its own");
    struct mp_ring_mapping record_rings = {0};
    if (!is_remote && !take_handles(connection, &start, &record_rings))
        return mp_connection_refuse(connection, "%s", why_no_shared_memory(connection));
    /* Through a relay, the peer is not the program. */
    if (!is_remote || hello->pid == connection->peer_pid)
        start.handles.local_pid = connection->peer_pid;
    warn_about(collector, hello);
    if (is_remote && start.handles.local_pid)
        start.handles = mp_procfs_open_handles(connection->peer_pid, &start.owner);
    close_if_unexpected(&start.handles.executable_fd, NULL);
    struct mp_tier tiers[MP_MAX_TIERS];
    mp_client_choose_tiers(collector, &start, tiers);
    bool is_early = may_welcome_early(collector, &start);
    if (is_early)
        send_welcome(connection, hello, tiers);
    close_if_unexpected(&start.handles.maps_fd, "*/maps*");
    close_if_unexpected(&start.handles.memory_fd, "*/mem*");
    struct mp_client *client = mp_client_begin(collector, &start, tiers);
    client->record_rings = record_rings;
    if (!is_early)
        send_welcome(connection, hello, tiers);
    if (!is_remote && !client->pid)
        watch_hidden_peer(connection, client);
    if (hello->origin == MP_ORIGIN_REJOIN && !collector->plan->uses_signal)
        mp_threads_open_all(client);
    connection->client = is_remote ? client : NULL;
    return is_remote;
}

static bool handle_events(struct mp_connection *connection, const struct mp_events *events)
{
    if (connection->client) {
        mp_threads_add_remote(connection->client, events);
        return true;
    }
    struct mp_client *client = g_hash_table_lookup(connection->collector->by_token, &events->token);
    if (client && !client->is_remote && client->pid == connection->peer_pid &&
        (client->pid || client->owner.uid == 0 || client->owner.uid == connection->peer.uid)) {
        mp_threads_receive(client, events, &connection->received);
    }
    return false;
}

static bool handle_batch(struct mp_connection *connection, unsigned type, const uint8_t *payload,
                         size_t bytes)
{
    const struct mp_records_header *batch = (const struct mp_records_header *)payload;
    struct mp_client *client = connection->client;
    if (type == MP_MESSAGE_SAMPLES)
        mp_threads_read_batch(client, batch, payload + sizeof *batch, bytes - sizeof *batch);
    else if (batch->owner < 0 || batch->owner >= MP_MAX_RINGS || bytes % sizeof(uint64_t) != 0)
        return mp_connection_refuse(connection, "records from an impossible ring");
    else if (bytes > sizeof *batch)
        mp_ingest_add_copy(connection->collector, MP_CHUNK_RECORDS, client->stream, batch->owner,
                           payload + sizeof *batch, bytes - sizeof *batch);
    return !client->is_corrupt;
}

const char *const mp_control_request_names[MP_CONTROL_COUNT] = {
    [MP_CONTROL_START] = "start", [MP_CONTROL_STOP] = "stop", [MP_CONTROL_STATUS] = "status"};

enum mp_control_request mp_control_request_find(const char *name)
{
    enum mp_control_request request = 0;
    while (request < MP_CONTROL_COUNT && g_strcmp0(name, mp_control_request_names[request]) != 0)
        request++;
    return request;
}

static char *describe_state(const struct mp_collector *collector)
{
    return g_strdup_printf(
        "state: %s\nsource: %s, %s\nprocesses: %u\ncapture: %s (%s)\n"
        "running for: %s\n",
        collector->paused ? "paused" : "sampling", collector->plan->source->name,
        collector->plan->rate, g_hash_table_size(collector->clients), collector->capture_path,
        mp_spell_bytes(mp_writer_file_bytes(collector->writer)).text,
        mp_spell_duration(collector->clock.latest.ns - collector->start_ns).text);
}

static bool handle_control(struct mp_connection *connection, const uint8_t *payload, size_t bytes)
{
    struct mp_collector *collector = connection->collector;
    g_autofree char *name = g_strndup((const char *)payload, bytes);
    enum mp_control_request request = mp_control_request_find(name);
    if (connection->peer.uid != 0 && connection->peer.uid != geteuid())
        return mp_connection_refuse(connection, "only the collector's own user may control it");
    if (request == MP_CONTROL_COUNT)
        return mp_connection_refuse(connection, "an unknown request");
    if (request != MP_CONTROL_STATUS)
        mp_ingest_set_paused(collector, request == MP_CONTROL_STOP);
    g_autofree char *answer = describe_state(collector);
    mp_connection_send(connection, MP_MESSAGE_ANSWER, answer, strlen(answer), -1);
    return false;
}

bool mp_message_handle(struct mp_connection *connection, unsigned type, const uint8_t *payload,
                       size_t bytes)
{
    static const size_t least_bytes[] = {[MP_MESSAGE_HELLO] = sizeof(struct mp_hello),
                                         [MP_MESSAGE_EVENTS] = sizeof(struct mp_events),
                                         [MP_MESSAGE_RECORDS] = sizeof(struct mp_records_header),
                                         [MP_MESSAGE_SAMPLES] = sizeof(struct mp_records_header),
                                         [MP_MESSAGE_PROGRESS] = sizeof(struct mp_progress_report)};
    struct mp_client *client = connection->client;
    if (type < G_N_ELEMENTS(least_bytes) && bytes < least_bytes[type])
        return mp_connection_refuse(connection, "a message too short for its type");
    if (type == MP_MESSAGE_EVENTS)
        return handle_events(connection, (const struct mp_events *)payload);
    if (!client && type == MP_MESSAGE_HELLO)
        return handle_hello(connection, payload);
    if (!client && type == MP_MESSAGE_CONTROL)
        return handle_control(connection, payload, bytes);
    if (!client)
        return mp_connection_refuse(connection, "a message before any hello");
    if (type == MP_MESSAGE_RECORDS || type == MP_MESSAGE_SAMPLES)
        return handle_batch(connection, type, payload, bytes);
    if (type == MP_MESSAGE_PROGRESS) {
        const struct mp_progress_report *report = (const struct mp_progress_report *)payload;
        client->last_report_ns = MAX(report->time_ns, 1);
        if (!client->first_report_ns)
            client->first_report_ns = client->last_report_ns;
        mp_ingest_add_copy(connection->collector, MP_CHUNK_PROGRESS, client->stream, 0, report,
                           sizeof *report);
    }
    return true;
}
