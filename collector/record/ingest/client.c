#include "record/ingest/client.h"

#include "language/language.h"
#include "record/ingest/adopt.h"
#include "record/ingest/client_threads.h"
#include "record/merge/misses.h"
#include "util/disk.h"
#include "util/futex.h"
#include "util/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { EXEC_CHECK_MS = 250, UNHOOKED_REPORT_MS = 900, STALL_MS = 400 };

/* 0 if it is not the library's shared memory. Without the seal, the client could shrink it and kill
 * us with SIGBUS. */
static uint32_t count_rings(int fd)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 ||
        fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        (uint64_t)status.st_size < mp_ring_offset(1) ||
        (uint64_t)status.st_size > mp_ring_offset(MP_MAX_RINGS))
        return 0;
    return (uint32_t)((status.st_size - MP_SHARED_HEADER_BYTES) / MP_RING_STRIDE);
}

struct mp_shared_memory *mp_ring_mapping_open(struct mp_ring_mapping *mapping, int fd)
{
    uint32_t limit = count_rings(fd);
    if (!limit) {
        errno = EINVAL;
        return NULL;
    }
    uint8_t *shared = mmap(NULL, mp_ring_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return NULL;
    madvise(shared, mp_ring_offset(1), MADV_DONTDUMP);
    *mapping =
        (struct mp_ring_mapping){shared + MP_SHARED_HEADER_BYTES, .mapped = 1, .limit = limit};
    return (struct mp_shared_memory *)shared;
}

/* A stream begins from an exec, a fork or a spawn; whichever it was, find the stream before it. */
static void find_parent(struct mp_collector *collector, struct mp_stream_start *start)
{
    pid_t pid = start->handles.local_pid;
    struct mp_client *former = g_hash_table_lookup(collector->by_pid, GINT_TO_POINTER(pid));
    const struct mp_client *parent =
        g_hash_table_lookup(collector->by_token, &start->hello.parent_token);
    struct mp_lineage lineage = {.parent_stream = parent ? parent->stream : 0};
    bool was_expected = mp_adopt_forget(collector, pid, &lineage);
    struct mp_process_status status;
    if (former) {
        lineage = (struct mp_lineage){former->stream, former->generation + (former->token != 0)};
        if (!former->is_remote)
            mp_client_end(former, MP_CLIENT_REPLACED);
    } else if (!parent && !was_expected && pid && mp_procfs_status(pid, &status)) {
        parent = g_hash_table_lookup(collector->by_pid, GINT_TO_POINTER(status.parent));
        lineage.parent_stream = parent ? parent->stream : 0;
    }
    start->lineage = lineage;
}

static void watch_exit(struct mp_client *client)
{
    bool is_watched = client->pid && !client->is_remote;
    client->pidfd = is_watched ? (int)syscall(SYS_pidfd_open, client->pid, 0) : -1;
    if (client->pidfd >= 0)
        mp_ingest_watch(client->collector, client->pidfd, &client->exit_watch);
    else
        client->exit_watch.is_ready = is_watched && errno == ESRCH;
}

static bool needs_call_chains(const struct mp_collector *collector,
                              const struct mp_stream_start *start)
{
    const struct mp_client *forked_from =
        g_hash_table_lookup(collector->by_token, &start->hello.parent_token);
    if (forked_from)
        return forked_from->tiers[0].follows_frames;
    struct mp_error ignored;
    struct mp_image *program = mp_image_open(start->handles.executable_fd, &ignored);
    bool is_needed = program && mp_language_switches_stacks(program);
    mp_image_close(program);
    return is_needed;
}

void mp_client_choose_tiers(const struct mp_collector *collector,
                            const struct mp_stream_start *start, struct mp_tier *tiers)
{
    mp_budget_tiers(start->owner.uid == 0 ? &collector->root_budget : &collector->user_budget,
                    collector->plan, start->hello.flags & MP_HELLO_STREAM, tiers);
    bool follows_frames = needs_call_chains(collector, start);
    for (size_t i = 0; i < MP_MAX_TIERS; i++)
        tiers[i].follows_frames = follows_frames;
}

struct mp_client *mp_client_begin(struct mp_collector *collector, struct mp_stream_start *start,
                                  const struct mp_tier *tiers)
{
    find_parent(collector, start);
    start->arrived_ns = collector->clock.latest.ns;
    struct mp_client *client = g_new(struct mp_client, 1);
    *client = (struct mp_client){
        .collector = collector,
        .stream = ++collector->last_stream,
        .generation = start->lineage.generation,
        .token = start->hello.token,
        .owner = start->owner,
        .pid = start->handles.local_pid,
        .foreign_ids = start->hello.pid != start->handles.local_pid,
        .is_remote = start->hello.flags & MP_HELLO_STREAM,
        .memory_fd = fcntl(start->handles.memory_fd, F_DUPFD_CLOEXEC, 0),
        .shared = start->shared,
        .record_ring_tails = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
        .perf_rings = g_hash_table_new(NULL, NULL),
        .new_threads = g_hash_table_new(NULL, NULL),
        .waiters = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .start_ns = start->arrived_ns,
        .next_exec_check_ns = start->arrived_ns + MP_MILLISECONDS(EXEC_CHECK_MS),
    };
    memcpy(client->name, start->hello.name, sizeof client->name);
    struct rlimit files;
    client->has_small_file_limit = !client->token && client->pid &&
                                   prlimit(client->pid, RLIMIT_FSIZE, NULL, &files) == 0 &&
                                   files.rlim_cur < mp_ring_offset(1);
    memcpy(client->tiers, tiers, sizeof client->tiers);
    watch_exit(client);
    g_hash_table_insert(collector->clients, GUINT_TO_POINTER(client->stream), client);
    if (client->token)
        g_hash_table_insert(collector->by_token, &client->token, client);
    if (client->pid)
        g_hash_table_insert(collector->by_pid, GINT_TO_POINTER(client->pid), client);
    mp_ingest_add_copy(collector, MP_CHUNK_BEGIN, client->stream, 0, start, sizeof *start);
    return client;
}

bool mp_client_is_sampling(const struct mp_client *client)
{
    uint32_t request = client->shared ? client->shared->request : MP_REQUEST_NONE;
    return request == MP_REQUEST_NONE ? !client->collector->paused : request != MP_REQUEST_PAUSE;
}

void mp_client_reject(struct mp_client *client, const char *what_was_wrong)
{
    if (client->is_corrupt)
        return;
    client->is_corrupt = true;
    if (what_was_wrong)
        mp_writer_warn(client->collector->writer, "%s sent %s, so the rest of its run is missing",
                       client->name, what_was_wrong);
}

static struct mp_ring *ring_at(const struct mp_ring_mapping *mapping, uint32_t index)
{
    return (struct mp_ring *)(mapping->start + (uint64_t)index * MP_RING_STRIDE);
}

/* Maps the first count rings, which may move all of them. */
static bool map_rings(struct mp_ring_mapping *mapping, uint32_t count)
{
    if (count <= mapping->mapped)
        return true;
    void *start = mremap(mapping->start, (size_t)mapping->mapped * MP_RING_STRIDE,
                         (size_t)count * MP_RING_STRIDE, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return false;
    mapping->start = start;
    mapping->mapped = count;
    return true;
}

struct mp_ring *mp_client_record_ring(struct mp_client *client, uint32_t index)
{
    if (index >= client->record_rings.limit) {
        mp_client_reject(client, "an impossible number of rings");
        return NULL;
    }
    client->lacks_room |= !map_rings(&client->record_rings, index + 1);
    return client->lacks_room ? NULL : ring_at(&client->record_rings, index);
}

static bool is_empty(const struct mp_record *record)
{
    return !record->words && !(record->type & MP_SHORT_RECORD);
}

static void drain_record_ring(struct mp_client *client, uint32_t index)
{
    struct mp_ring *ring = ring_at(&client->record_rings, index);
    uint64_t *tail = &g_array_index(client->record_ring_tails, uint64_t, index);
    /* Pairs with the library's release of head, after it has written a record. */
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    uint64_t bytes = head - *tail;
    if (bytes > MP_RING_BYTES || bytes % sizeof(uint64_t) != 0) {
        mp_client_reject(client, "an impossible ring position");
    } else if (bytes && is_empty((const void *)(mp_ring_data(ring) + *tail % MP_RING_BYTES))) {
        /* Checked before the copy, or a client could make us copy gigabytes of untouched rings. */
        mp_client_reject(client, "an empty record");
    } else if (bytes) {
        size_t start = *tail % MP_RING_BYTES, first = MIN(bytes, MP_RING_BYTES - start);
        struct mp_chunk *chunk = mp_chunk_new(MP_CHUNK_RECORDS, client->stream, index, bytes);
        memcpy(mempcpy(chunk->data, mp_ring_data(ring) + start, first), mp_ring_data(ring),
               bytes - first);
        ring->tail = *tail = head;
        if (atomic_exchange(&ring->writer_waiting, 0))
            mp_futex_wake(&ring->writer_waiting);
        mp_ingest_add(client->collector, chunk);
        client->was_active = true;
    }
    if (ring->needs_events)
        mp_threads_open_for(client, ring);
    mp_threads_switch_signal(client, ring);
    if (ring->spawned)
        mp_adopt_expect_child(client, atomic_exchange(&ring->spawned, 0));
}

static void drain(struct mp_client *client)
{
    uint32_t ring_count = client->shared ? client->shared->ring_count : 0;
    if (ring_count && !mp_client_record_ring(client, ring_count - 1))
        ring_count = 0;
    if (ring_count > client->record_ring_tails->len)
        g_array_set_size(client->record_ring_tails, ring_count);
    for (uint32_t index = 0; index < ring_count && !client->is_corrupt; index++)
        drain_record_ring(client, index);
    mp_threads_drain(client);
}

void mp_client_send_usage(struct mp_client *client)
{
    struct mp_process_status status;
    if (client->pid && mp_procfs_status(client->pid, &status))
        mp_ingest_add_copy(client->collector, MP_CHUNK_USAGE, client->stream, 0, &status.usage,
                           sizeof status.usage);
}

static void report_missing_library(struct mp_client *client)
{
    struct mp_writer *writer = client->collector->writer;
    if (client->token || client->was_reported)
        return;
    client->was_reported = true;
    mp_misses_count_threads(writer, client->unsampled_threads, client->misses);
    if (client->foreign) {
        mp_misses_note_foreign(writer, client->name, client->foreign);
        return;
    }
    mp_misses_note_allocations(writer, "a program ran without libmemprof.so");
    mp_writer_warn(writer,
                   "%s ran without libmemprof.so, so its allocations could not be seen%s. %s",
                   client->name, client->was_sampled ? "" : " and it was not sampled",
                   client->has_small_file_limit
                       ? "Its 'ulimit -f' leaves the library no room for shared memory"
                       : "It is static or setuid, or could not reach the library or the collector");
}

/* A program does not wait for a stalled socket when it exits, and its counts of dropped records are
 * then lost with the records. The only sign is that its last bytes came long after they were sent.
 */
static bool ended_in_a_stall(const struct mp_client *client)
{
    uint64_t reported_ns = client->last_report_ns - client->first_report_ns;
    return client->last_input_ns > client->start_ns + reported_ns + MP_MILLISECONDS(STALL_MS);
}

void mp_client_end(struct mp_client *client, enum mp_client_end how)
{
    struct mp_collector *collector = client->collector;
    drain(client);
    mp_threads_close_all(client);
    if (client->lacks_room)
        mp_writer_warn(collector->writer,
                       "the collector had no address space left for the threads of %s, so the rest "
                       "of its run is missing; raise the collector's ulimit -v",
                       client->name);
    bool is_valid_stream = client->is_remote && !client->is_corrupt;
    bool is_cut = is_valid_stream && ended_in_a_stall(client);
    if (is_cut)
        mp_writer_warn(collector->writer,
                       "%s ended while the collector or its relay was stalled, so the end of its "
                       "run may be missing; record it again",
                       client->name);
    if (client->lacks_room || is_cut || (is_valid_stream && !client->first_report_ns))
        mp_writer_add_loss(collector->writer, MP_LOSS_PROCESSES, 1);
    if (how == MP_CLIENT_GONE) {
        report_missing_library(client);
        mp_client_send_usage(client);
    }
    mp_ingest_add_copy(collector, MP_CHUNK_END, client->stream, client->is_corrupt, NULL, 0);
    g_hash_table_remove(collector->clients, GUINT_TO_POINTER(client->stream));
    g_hash_table_remove(collector->by_token, &client->token);
    if (g_hash_table_lookup(collector->by_pid, GINT_TO_POINTER(client->pid)) == client)
        g_hash_table_remove(collector->by_pid, GINT_TO_POINTER(client->pid));
    g_hash_table_add(collector->recent_pids, GINT_TO_POINTER(client->pid));
    mp_ingest_close_watched(collector, client->pidfd);
    mp_close_fd(&client->memory_fd);
    if (client->record_rings.start)
        munmap(client->record_rings.start, (size_t)client->record_rings.mapped * MP_RING_STRIDE);
    g_array_unref(client->record_ring_tails);
    g_hash_table_destroy(client->perf_rings);
    g_hash_table_destroy(client->new_threads);
    g_hash_table_destroy(client->waiters);
    g_free(client);
}

/* The descriptor belongs to the address space that it was opened on, and reads as empty once an
 * exit or an exec has ended that. */
bool mp_client_has_image(const struct mp_client *client)
{
    char byte;
    return client->memory_fd < 0 || pread(client->memory_fd, &byte, 1, 0) != 0;
}

/* While a thread has a ring, the ring's hang-up tells of an exit or an exec. */
static bool is_time_to_look(struct mp_client *client)
{
    const struct mp_collector *collector = client->collector;
    uint64_t now_ns = collector->clock.latest.ns;
    if (g_hash_table_size(client->perf_rings) ||
        (now_ns < client->next_exec_check_ns && !(collector->closing && client->pidfd < 0)))
        return false;
    client->next_exec_check_ns = now_ns + MP_MILLISECONDS(EXEC_CHECK_MS);
    return true;
}

void mp_client_serve(struct mp_client *client)
{
    drain(client);
    if (client->is_remote)
        return;
    bool looks = is_time_to_look(client);
    /* pidfd_open came with Linux 5.3. */
    if (looks && client->pidfd < 0 && client->pid)
        client->exit_watch.is_ready |= mp_procfs_has_exited(client->pid);
    if (client->exit_watch.is_ready || client->is_corrupt || client->lacks_room) {
        mp_client_end(client, MP_CLIENT_GONE);
    } else if (looks && !mp_client_has_image(client)) {
        /* An exit ends the image well before the process's descriptor tells of it. */
        if (!client->token && !mp_procfs_is_running(client->pid))
            report_missing_library(client);
        mp_adopt_expect_successor(client);
        mp_client_end(client, MP_CLIENT_REPLACED);
    }
}

void mp_client_do_periodic_work(struct mp_client *client)
{
    mp_threads_favour_busy(client);
    if (client->was_active)
        mp_client_send_usage(client);
    client->was_active = false;
    if (client->collector->clock.latest.ns - client->start_ns > MP_MILLISECONDS(UNHOOKED_REPORT_MS))
        report_missing_library(client);
}
