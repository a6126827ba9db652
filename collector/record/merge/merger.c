#include "record/merge/merger.h"

#include "record/merge/misses.h"
#include "record/merge/ordered_events.h"
#include "record/merge/system_wide.h"
#include "util/parallel.h"
#include "util/search.h"
#include "util/units.h"

#include <malloc.h>
#include <string.h>

enum {
    MOST_BACKLOG_BYTES = 24 << 20,
    MOST_MACHINE_BACKLOG_BYTES = 256 << 20, /* every new program's files must be read first */
    /* A batch takes about twice the CPU time of the plain merge. */
    LEAST_CORES_TO_SHARE = 4,
    BEHIND_BYTES = 4 << 20,
    FIXED_MEMORY_BYTES = 48 << 20,
    FIRST_CUTOFF_BYTES = 1 << 10,
    CUTOFF_FACTOR = 8,
    FLUSH_MS = 500,
    PARENT_WAIT_MS = 1000,
    REMEMBER_MS = 5000,
};

struct rotation {
    const char *path;
    struct mp_error *err;
    bool succeeded;
    GAsyncQueue *done;
};

/* At most one is set. A task with neither ends the thread. */
struct merge_task {
    struct mp_round *round;
    struct rotation *rotation;
};

struct ended_stream {
    struct mp_ancestor ancestor;
    uint64_t ended_ns;
};

struct mp_merger {
    struct mp_merge_context context;
    struct mp_system_wide_merge *machine; /* NULL unless the plan covers the machine */
    GThread *thread;
    GAsyncQueue *tasks, *rejected;
    GTree *streams;    /* by stream number, so parents come before their children */
    GHashTable *ended; /* for children that begin after their parent's end */
    _Atomic size_t backlog_bytes, rounds_queued;
    size_t most_backlog_bytes;
    uint64_t max_memory_bytes, least_block_bytes;
    uint64_t flushed_ns, last_work_ns;
    struct mp_usage written_usage;
    bool worked_since_flush;
};

static int compare_numbers(const void *left, const void *right)
{
    return MP_COMPARE(left, right);
}

/* A stream waits a while for its parent to begin, and for the snapshot of a recorded fork. False
 * while it waits. */
static bool try_to_begin(struct mp_merger *merger, struct mp_ordered_events *events, bool must)
{
    const struct mp_stream_start *start = mp_ordered_events_start(events);
    void *key = GUINT_TO_POINTER(start->lineage.parent_stream);
    const struct mp_ordered_events *parent = g_tree_lookup(merger->streams, key);
    const struct ended_stream *ended = g_hash_table_lookup(merger->ended, key);
    const struct mp_ancestor ancestor = parent  ? mp_ordered_events_as_ancestor(parent)
                                        : ended ? ended->ancestor
                                                : (struct mp_ancestor){0};
    bool expects_snapshot = start->hello.flags & MP_HELLO_FORK_RECORDED;
    struct mp_fork_snapshot *snapshot =
        expects_snapshot
            ? mp_forks_claim(merger->context.forks, start->hello.token, start->owner.uid)
            : NULL;
    bool may_wait =
        parent && !must &&
        merger->context.clock.latest.ns < start->arrived_ns + MP_MILLISECONDS(PARENT_WAIT_MS);
    bool is_ready = snapshot || !may_wait || (ancestor.row && !expects_snapshot);
    if (is_ready)
        mp_ordered_events_begin(events, &ancestor, snapshot);
    return is_ready;
}

static void advance_all(struct mp_merger *merger, bool is_last)
{
    g_autoptr(GPtrArray) finished = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(merger->streams); node;
         node = g_tree_node_next(node)) {
        struct mp_ordered_events *events = g_tree_node_value(node);
        if (!mp_ordered_events_as_ancestor(events).row && !try_to_begin(merger, events, is_last))
            continue;
        enum mp_ordered_events_state state = mp_ordered_events_advance(events);
        if (state == MP_ORDERED_EVENTS_CORRUPT) {
            g_async_queue_push(merger->rejected, g_tree_node_key(node));
            state = mp_ordered_events_advance(events);
        }
        if (state == MP_ORDERED_EVENTS_ENDED)
            g_ptr_array_add(finished, g_tree_node_key(node));
    }
    for (guint i = 0; i < finished->len; i++) {
        struct mp_ordered_events *events = g_tree_lookup(merger->streams, finished->pdata[i]);
        struct ended_stream *ended = g_new(struct ended_stream, 1);
        *ended = (struct ended_stream){mp_ordered_events_as_ancestor(events),
                                       merger->context.clock.latest.ns};
        g_hash_table_insert(merger->ended, finished->pdata[i], ended);
        g_tree_remove(merger->streams, finished->pdata[i]);
        mp_ordered_events_close(events);
    }
}

static void limit_memory(struct mp_merger *merger)
{
    uint64_t limit = merger->max_memory_bytes;
    uint64_t for_blocks = limit - MIN(limit / 2, FIXED_MEMORY_BYTES);
    if (!limit || mp_blocks_total_bytes() <= for_blocks || merger->least_block_bytes > UINT32_MAX)
        return;
    merger->least_block_bytes = MAX(FIRST_CUTOFF_BYTES, merger->least_block_bytes * CUTOFF_FACTOR);
    mp_tracker_drop_small_blocks(merger->context.tracker, merger->least_block_bytes);
    mp_misses_note_allocations(merger->context.writer,
                               "--max-memory or ulimit -v left out small blocks");
    mp_writer_warn(
        merger->context.writer,
        "to stay within --max-memory or ulimit -v, from some point on only heap blocks of %s or "
        "more were followed; samples in smaller ones are unknown. Raise the limit to see them",
        mp_spell_bytes(merger->least_block_bytes).text);
}

static void merge_round(struct mp_merger *merger, struct mp_round *round)
{
    struct mp_merge_context *context = &merger->context;
    context->clock = round->clock;
    context->paused = round->paused;
    context->shares_replay = mp_parallel_cores() >= LEAST_CORES_TO_SHARE &&
                             merger->backlog_bytes >= round->bytes + BEHIND_BYTES;
    for (guint i = 0; i < round->chunks->len; i++) {
        struct mp_chunk *chunk = round->chunks->pdata[i];
        void *key = GUINT_TO_POINTER(chunk->stream);
        if (chunk->stream == MP_WHOLE_MACHINE)
            mp_system_wide_merge_add(merger->machine, chunk);
        else if (chunk->kind == MP_CHUNK_BEGIN)
            g_tree_insert(merger->streams, key, mp_ordered_events_open(context, chunk));
        else
            mp_ordered_events_add(g_tree_lookup(merger->streams, key), chunk);
    }
    merger->worked_since_flush |= round->chunks->len > 0;
    advance_all(merger, false);
    if (merger->machine)
        mp_system_wide_merge_advance(merger->machine);
    limit_memory(merger);
    merger->backlog_bytes -= context->consumed_bytes;
    context->consumed_bytes = 0;
    merger->rounds_queued--;
    g_ptr_array_unref(round->chunks);
    g_free(round);
}

static gboolean is_forgotten(void *stream, void *ended, void *before_ns)
{
    (void)stream;
    return ((struct ended_stream *)ended)->ended_ns < *(uint64_t *)before_ns;
}

static void flush(struct mp_merger *merger, uint64_t forget_before_ns)
{
    struct mp_merge_context *context = &merger->context;
    merger->flushed_ns = context->clock.latest.ns;
    mp_tracker_flush(context->tracker);
    if (memcmp(&context->cpu_time.usage, &merger->written_usage, sizeof(struct mp_usage)) != 0) {
        mp_cpu_time_write(&context->cpu_time, context->writer);
        merger->written_usage = context->cpu_time.usage;
    }
    g_hash_table_foreach_remove(merger->ended, is_forgotten, &forget_before_ns);
    unsigned missing_children = mp_forks_expire(context->forks, forget_before_ns);
    /* With perf events the kernel reports each child, and ingest follows it up. */
    if (missing_children && context->plan->uses_signal)
        mp_writer_add_loss(context->writer, MP_LOSS_PROCESSES, missing_children);
}

static void flush_if_due(struct mp_merger *merger)
{
    uint64_t now_ns = merger->context.clock.latest.ns;
    if (now_ns - merger->flushed_ns < MP_MILLISECONDS(FLUSH_MS))
        return;
    flush(merger, MAX(now_ns, MP_MILLISECONDS(REMEMBER_MS)) - MP_MILLISECONDS(REMEMBER_MS));
    merger->last_work_ns = merger->worked_since_flush ? now_ns : merger->last_work_ns;
    merger->worked_since_flush = false;
    /* Modules are freed a moment after their last process, so keep trimming for a while. */
    if (merger->last_work_ns != now_ns &&
        now_ns - merger->last_work_ns < MP_MILLISECONDS(REMEMBER_MS)) {
        g_clear_pointer(&merger->context.batch, mp_batch_close);
        malloc_trim(0);
    }
}

static void rotate(struct mp_merger *merger, struct rotation *rotation)
{
    struct mp_merge_context *context = &merger->context;
    flush(merger, 0);
    rotation->succeeded = mp_writer_rotate(context->writer, rotation->path, rotation->err);
    if (rotation->succeeded) {
        context->cpu_time = (struct mp_cpu_time){0};
        merger->written_usage = context->cpu_time.usage;
        mp_cpu_time_write(&context->cpu_time, context->writer);
        mp_tracker_restart_counts(context->tracker);
    }
    g_async_queue_push(rotation->done, rotation);
}

static void *run_merger(void *data)
{
    struct mp_merger *merger = data;
    for (bool more = true; more;) {
        g_autofree struct merge_task *task = g_async_queue_pop(merger->tasks);
        if (task->round)
            merge_round(merger, task->round);
        else if (task->rotation)
            rotate(merger, task->rotation);
        else
            more = false;
        flush_if_due(merger);
    }
    advance_all(merger, true);
    g_clear_pointer(&merger->machine, mp_system_wide_merge_close);
    flush(merger, 0);
    return NULL;
}

struct mp_merger *mp_merger_open(struct mp_writer *writer, const struct mp_plan *plan,
                                 uint64_t max_memory_bytes)
{
    /* Chunks come and go by the thousand a second; do not map and fault in each one. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, MOST_BACKLOG_BYTES);
    struct mp_merger *merger = g_new0(struct mp_merger, 1);
    merger->context =
        (struct mp_merge_context){.tracker = mp_tracker_open(writer, plan, max_memory_bytes),
                                  .writer = writer,
                                  .plan = plan,
                                  .forks = mp_forks_new()};
    if (plan->covers_machine)
        merger->machine = mp_system_wide_merge_open(&merger->context);
    merger->tasks = g_async_queue_new();
    merger->rejected = g_async_queue_new();
    merger->streams = g_tree_new(compare_numbers);
    merger->ended = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    merger->max_memory_bytes = max_memory_bytes;
    merger->most_backlog_bytes =
        MIN(plan->covers_machine ? MOST_MACHINE_BACKLOG_BYTES : MOST_BACKLOG_BYTES,
            max_memory_bytes ? max_memory_bytes / 8 : UINT64_MAX);
    merger->thread = g_thread_new("memprof-merge", run_merger, merger);
    return merger;
}

static void queue_task(struct mp_merger *merger, struct merge_task task)
{
    g_async_queue_push(merger->tasks, g_memdup2(&task, sizeof task));
}

void mp_merger_close(struct mp_merger *merger, const struct mp_usage *total)
{
    queue_task(merger, (struct merge_task){0});
    g_thread_join(merger->thread);
    mp_batch_close(merger->context.batch);
    g_hash_table_destroy(merger->context.forks);
    mp_tracker_close(merger->context.tracker);
    g_async_queue_unref(merger->tasks);
    g_async_queue_unref(merger->rejected);
    g_tree_unref(merger->streams);
    g_hash_table_destroy(merger->ended);
    /* The kernel's total misses children that detached, and ours those that we could not follow. */
    mp_cpu_time_raise(&merger->context.cpu_time, total);
    if (!merger->context.plan->covers_machine)
        mp_cpu_time_write(&merger->context.cpu_time, merger->context.writer);
    g_free(merger);
}

void mp_merger_submit(struct mp_merger *merger, struct mp_round *round)
{
    merger->backlog_bytes += round->bytes;
    merger->rounds_queued++;
    queue_task(merger, (struct merge_task){.round = round});
}

bool mp_merger_is_congested(struct mp_merger *merger)
{
    return merger->backlog_bytes > merger->most_backlog_bytes && merger->rounds_queued > 0;
}

bool mp_merger_is_idle(struct mp_merger *merger)
{
    return merger->rounds_queued == 0;
}

uint32_t mp_merger_next_rejected(struct mp_merger *merger)
{
    return GPOINTER_TO_UINT(g_async_queue_try_pop(merger->rejected));
}

bool mp_merger_rotate(struct mp_merger *merger, const char *path, struct mp_error *err)
{
    struct rotation rotation = {.path = path, .err = err, .done = g_async_queue_new()};
    queue_task(merger, (struct merge_task){.rotation = &rotation});
    g_async_queue_pop(rotation.done);
    g_async_queue_unref(rotation.done);
    return rotation.succeeded;
}
