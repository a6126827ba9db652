#include "record/merge/pid_router.h"

#include "record/track/tracked_process.h"
#include "util/clock.h"
#include "util/procfs.h"

#include <glib.h>

/* A task is still sampled in the kernel for a moment after its exit record. */
enum { EXIT_GRACE_NS = 100 * 1000 * 1000 };

struct route {
    struct mp_tracked_process *process;
    GHashTable *tids; /* the living threads */
};

struct pending_exit {
    int32_t pid, tid;
    uint64_t time_ns;
};

struct mp_pid_router {
    struct mp_tracker *tracker;
    struct mp_credentials owner;
    GHashTable *routes; /* by pid */
    GQueue exits;       /* not yet applied, oldest first */
    uint64_t now_ns;
    bool is_live;
};

struct mp_pid_router *mp_pid_router_open(struct mp_tracker *tracker, uint64_t start_ns)
{
    struct mp_pid_router *router = g_new0(struct mp_pid_router, 1);
    router->tracker = tracker;
    router->owner = mp_credentials_self();
    router->routes = g_hash_table_new(NULL, NULL);
    router->now_ns = start_ns;
    return router;
}

static struct route *find_route(const struct mp_pid_router *router, int32_t pid)
{
    return g_hash_table_lookup(router->routes, GINT_TO_POINTER(pid));
}

static void end_route(struct route *route, uint64_t time_ns)
{
    mp_process_end(route->process, time_ns);
    g_hash_table_unref(route->tids);
    g_free(route);
}

static struct mp_tracked_thread *find_thread(const struct mp_pid_router *router,
                                             struct route *route, int32_t tid, int32_t parent_tid)
{
    g_hash_table_add(route->tids, GINT_TO_POINTER(tid));
    return mp_process_thread(route->process, tid, parent_tid, router->now_ns);
}

/* Replaces any process that had this pid. */
static struct route *begin_route(struct mp_pid_router *router, struct mp_process_origin origin,
                                 struct mp_inheritance *inheritance)
{
    origin.time_ns = router->now_ns;
    origin.owner = router->owner;
    struct mp_process_handles handles;
    struct mp_hello facts = {0};
    if (router->is_live && origin.pid > 0) {
        handles = mp_procfs_open_handles(origin.pid, &router->owner);
        origin.handles = &handles;
        mp_procfs_identity(origin.pid, &origin.owner);
        mp_procfs_describe(origin.pid, &facts);
        /* A forked child may have gone on to run another program by now. */
        origin.command = *facts.command && !inheritance ? facts.command : NULL;
        origin.name = origin.name ? origin.name : *facts.name ? facts.name : NULL;
    }
    origin.name = origin.name ? origin.name : "[unknown]";
    struct route *previous = find_route(router, origin.pid);
    struct route *route = g_new(struct route, 1);
    route->process = mp_process_begin(router->tracker, &origin, inheritance);
    route->tids = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(router->routes, GINT_TO_POINTER(origin.pid), route);
    if (previous)
        end_route(previous, router->now_ns);
    find_thread(router, route, origin.pid, 0);
    return route;
}

static struct route *find_or_begin_route(struct mp_pid_router *router, int32_t pid)
{
    struct route *route = find_route(router, pid);
    struct mp_process_origin origin = {.pid = pid, .name = pid == 0 ? "swapper" : NULL};
    return route ? route : begin_route(router, origin, NULL);
}

struct mp_pid_router *mp_pid_router_open_live(struct mp_tracker *tracker)
{
    struct mp_pid_router *router = mp_pid_router_open(tracker, mp_now_ns());
    router->is_live = true;
    g_autoptr(GArray) pids = mp_procfs_processes();
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        struct route *route = find_or_begin_route(router, pid);
        mp_address_space_resync(&route->process->space);
        g_autoptr(GArray) tids = mp_procfs_threads(pid);
        for (guint j = 0; j < tids->len; j++) {
            pid_t tid = g_array_index(tids, pid_t, j);
            char name[MP_NAME_BYTES];
            if (mp_procfs_thread_name(pid, tid, name))
                mp_thread_rename(find_thread(router, route, tid, 0), name);
        }
    }
    return router;
}

static void apply_exit(struct mp_pid_router *router, const struct pending_exit *exit)
{
    struct route *route = find_route(router, exit->pid);
    if (!route || !g_hash_table_remove(route->tids, GINT_TO_POINTER(exit->tid)))
        return;
    mp_thread_end(mp_process_thread(route->process, exit->tid, 0, exit->time_ns), exit->time_ns);
    if (g_hash_table_size(route->tids) == 0) {
        g_hash_table_remove(router->routes, GINT_TO_POINTER(exit->pid));
        end_route(route, exit->time_ns);
    }
}

static void apply_exits(struct mp_pid_router *router, uint64_t min_age_ns)
{
    const struct pending_exit *oldest;
    while ((oldest = g_queue_peek_head(&router->exits)) &&
           router->now_ns - oldest->time_ns >= min_age_ns) {
        apply_exit(router, oldest);
        g_free(g_queue_pop_head(&router->exits));
    }
}

static void route_fork(struct mp_pid_router *router, const struct mp_perf_record *record)
{
    apply_exits(router, 0); /* the new task may reuse an id */
    bool ran_before = record->time_ns == 0;
    if (record->pid != record->tid || (ran_before && find_route(router, record->pid))) {
        find_thread(router, find_or_begin_route(router, record->pid), record->tid,
                    record->task.parent_tid);
        return;
    }
    struct route *parent = find_route(router, record->task.parent_pid);
    struct mp_process_origin origin = {.pid = record->pid};
    struct mp_inheritance *inheritance = NULL;
    if (parent)
        origin.parent_id = parent->process->row.id;
    /* A process from before the recording may have called exec since, and has records of its own to
     * come. */
    if (parent && !ran_before) {
        origin.name = parent->process->row.name;
        inheritance = mp_inheritance_new(parent->process);
    }
    begin_route(router, origin, inheritance);
}

static void route_exec(struct mp_pid_router *router, const struct mp_perf_record *record)
{
    struct mp_process_origin origin = {.pid = record->pid, .name = record->comm.name};
    apply_exits(router, 0); /* a thread that calls exec takes over the id of the main thread */
    const struct route *previous = find_route(router, record->pid);
    if (previous) {
        const struct mp_process_row *row = &previous->process->row;
        origin.parent_id = row->id;
        origin.generation = row->generation + 1;
    }
    begin_route(router, origin, NULL);
}

static struct mp_tracked_thread *thread_of(struct mp_pid_router *router,
                                           const struct mp_perf_record *record)
{
    return find_thread(router, find_or_begin_route(router, record->pid), record->tid, 0);
}

void mp_pid_router_feed(struct mp_pid_router *router, enum mp_event_role role,
                        const struct mp_perf_record *record)
{
    router->now_ns = MAX(router->now_ns, record->time_ns);
    apply_exits(router, EXIT_GRACE_NS);
    switch (record->kind) {
    case MP_PERF_SAMPLE:
        mp_thread_sample(thread_of(router, record), role, record);
        break;
    case MP_PERF_MAP:
        if (record->pid > 0) /* the others are the kernel's */
            mp_process_map(find_or_begin_route(router, record->pid)->process, &record->map);
        break;
    case MP_PERF_COMM:
        if (record->comm.exec)
            route_exec(router, record);
        else
            mp_thread_rename(thread_of(router, record), record->comm.name);
        break;
    case MP_PERF_FORK:
        route_fork(router, record);
        break;
    case MP_PERF_EXIT: {
        struct pending_exit exit = {record->pid, record->tid, router->now_ns};
        g_queue_push_tail(&router->exits, g_memdup2(&exit, sizeof exit));
        break;
    }
    default:
        break;
    }
}

static void report_loss(void *tid, void *thread, void *record)
{
    (void)tid;
    mp_thread_switch(thread, MP_ROLE_SIDEBAND, record, false);
}

void mp_pid_router_feed_switch(struct mp_pid_router *router, uint32_t role,
                               const struct mp_perf_record *record, bool is_paused)
{
    if (record->kind == MP_PERF_LOST) {
        g_autoptr(GList) routes = g_hash_table_get_values(router->routes);
        for (const GList *entry = routes; entry; entry = entry->next)
            g_hash_table_foreach(((struct route *)entry->data)->process->threads, report_loss,
                                 (void *)record);
        return;
    }
    /* A thread that is not known has exited, and an idle CPU is no thread. */
    const struct route *route = record->pid > 0 ? find_route(router, record->pid) : NULL;
    struct mp_tracked_thread *thread =
        route ? mp_process_find_thread(route->process, record->tid) : NULL;
    if (thread)
        mp_thread_switch(thread, role, record, is_paused);
}

void mp_pid_router_close(struct mp_pid_router *router, uint64_t end_ns)
{
    apply_exits(router, 0);
    GHashTableIter routes;
    g_hash_table_iter_init(&routes, router->routes);
    for (void *route; g_hash_table_iter_next(&routes, NULL, &route);)
        end_route(route, end_ns);
    g_hash_table_unref(router->routes);
    g_free(router);
}
