#include "record/ingest/adopt.h"

#include "record/ingest/client_threads.h"
#include "record/track/proc_maps.h"
#include "util/procfs.h"

#include <unistd.h>

enum { GRACE_MS = 50 };

struct expectation {
    struct mp_lineage lineage;
    struct mp_credentials owner;
    uint64_t due_ns;
    bool is_new;      /* if it is gone by then, a whole process went unseen */
    bool has_library; /* it will say hello at its next allocation */
};

static struct expectation *expect(struct mp_collector *collector, pid_t pid,
                                  const struct mp_client *before, enum mp_adopt_when when)
{
    if (pid <= 0 || g_hash_table_size(collector->expected) >= MP_MAX_CLIENTS)
        return NULL;
    struct expectation *expectation = g_new(struct expectation, 1);
    *expectation = (struct expectation){
        .lineage.parent_stream = before ? before->stream : 0,
        .owner = before ? before->owner : mp_credentials_self(),
        .due_ns = when == MP_ADOPT_NOW ? 0 : collector->clock.latest.ns + MP_MILLISECONDS(GRACE_MS),
    };
    g_hash_table_insert(collector->expected, GINT_TO_POINTER(pid), expectation);
    return expectation;
}

void mp_adopt_expect(struct mp_collector *collector, pid_t pid, const struct mp_client *parent,
                     enum mp_adopt_when when)
{
    void *key = GINT_TO_POINTER(pid);
    if (g_hash_table_contains(collector->by_pid, key) ||
        g_hash_table_contains(collector->expected, key) ||
        g_hash_table_contains(collector->recent_pids, key))
        return;
    struct expectation *expectation = expect(collector, pid, parent, when);
    if (expectation)
        expectation->is_new = parent != NULL;
}

void mp_adopt_expect_child(const struct mp_client *parent, pid_t pid)
{
    struct mp_process_status status;
    if (!parent->foreign_ids && mp_procfs_status(pid, &status) && status.parent == parent->pid)
        mp_adopt_expect(parent->collector, pid, parent, MP_ADOPT_AFTER_GRACE);
}

void mp_adopt_expect_successor(const struct mp_client *client)
{
    struct expectation *expectation =
        expect(client->collector, client->pid, client, MP_ADOPT_AFTER_GRACE);
    if (expectation)
        expectation->lineage.generation = client->generation + 1;
}

void mp_adopt_expect_former_clients(struct mp_collector *collector)
{
    g_autofree char *memfd_name = g_strdup_printf("/memfd:" MP_SHARED_NAME_PREFIX "%u ",
                                                  mp_socket_hash(collector->options.socket_path));
    g_autoptr(GArray) pids = mp_procfs_find_mapping(memfd_name);
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        struct mp_credentials owner;
        if (!mp_procfs_identity(pid, &owner) || !mp_ingest_admits(collector, owner.uid))
            continue;
        struct expectation *expectation = expect(collector, pid, NULL, MP_ADOPT_NOW);
        if (expectation) {
            expectation->owner = owner;
            expectation->has_library = true;
        }
    }
}

bool mp_adopt_forget(struct mp_collector *collector, pid_t pid, struct mp_lineage *lineage)
{
    const struct expectation *expectation =
        g_hash_table_lookup(collector->expected, GINT_TO_POINTER(pid));
    if (expectation)
        *lineage = expectation->lineage;
    return g_hash_table_remove(collector->expected, GINT_TO_POINTER(pid));
}

static void adopt(struct mp_collector *collector, pid_t pid, const struct expectation *expectation,
                  enum mp_foreign foreign)
{
    struct mp_stream_start start = {.hello = {.pid = pid, .time_ns = mp_now_ns()},
                                    .owner = expectation->owner,
                                    .handles = {-1, -1, -1, pid}};
    struct mp_credentials now;
    if (start.owner.uid == 0 || (mp_procfs_identity(pid, &now) && now.uid == start.owner.uid))
        start.handles = mp_procfs_open_handles(pid, &start.owner);
    /* Root attaches to anyone, but then opens files for it with no more than its rights. */
    if (collector->options.attaches && geteuid() == 0) {
        struct mp_credentials self = mp_credentials_self();
        mp_process_handles_close(&start.handles);
        start.handles = mp_procfs_open_handles(pid, &self);
        mp_procfs_identity(pid, &start.owner);
    }
    mp_procfs_describe(pid, &start.hello);
    start.listing = start.handles.maps_fd >= 0 ? mp_proc_maps_read(start.handles.maps_fd) : NULL;
    bool has_library = expectation->has_library; /* mp_client_begin frees the expectation */
    struct mp_tier tiers[MP_MAX_TIERS];
    mp_client_choose_tiers(collector, &start, tiers);
    struct mp_client *client = mp_client_begin(collector, &start, tiers);
    client->foreign = foreign;
    client->was_reported = has_library || collector->options.attaches;
    if (has_library)
        mp_ingest_warn_of_late_start(collector, client->name);
    mp_threads_open_all(client);
    mp_threads_open_all(client); /* threads that were created before their creator had events */
}

void mp_adopt_count_unfollowed(struct mp_collector *collector, pid_t pid)
{
    /* Pids are reused, so the set need not be kept for ever. */
    if (g_hash_table_size(collector->unfollowed_pids) >= MP_MAX_CLIENTS)
        g_hash_table_remove_all(collector->unfollowed_pids);
    if (!pid || g_hash_table_add(collector->unfollowed_pids, GINT_TO_POINTER(pid)))
        mp_writer_add_loss(collector->writer, MP_LOSS_PROCESSES, 1);
}

void mp_adopt_overdue(struct mp_collector *collector)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(collector->expected);
    for (const GList *entry = pids; entry; entry = entry->next) {
        pid_t pid = GPOINTER_TO_INT(entry->data);
        const struct expectation *expectation =
            g_hash_table_lookup(collector->expected, entry->data);
        if (expectation->due_ns > collector->clock.latest.ns)
            continue;
        /* First, since the file cannot be read once the process has ended. */
        g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
        enum mp_foreign foreign = mp_foreign_at(program);
        if (mp_procfs_is_running(pid) && g_hash_table_size(collector->clients) < MP_MAX_CLIENTS) {
            adopt(collector, pid, expectation, foreign);
            continue;
        }
        if (expectation->is_new)
            mp_adopt_count_unfollowed(collector, pid);
        g_hash_table_remove(collector->expected, entry->data);
    }
}

unsigned mp_adopt_count_living(const struct mp_collector *collector)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(collector->expected);
    unsigned living = 0;
    for (const GList *entry = pids; entry; entry = entry->next)
        living += mp_procfs_is_running(GPOINTER_TO_INT(entry->data));
    return living;
}
