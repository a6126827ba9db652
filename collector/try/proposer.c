#include "try/proposer.h"

#include "report/advice/candidates.h"
#include "report/analysis/footprint.h"
#include "try/object_addresses.h"
#include "util/installed_files.h"

#include <string.h>

static const struct {
    uint32_t action;
    const char *how;
} edits[MP_CHANGE_KINDS] = {
    [MP_CHANGE_HUGE_PAGES] = {MP_TRY_HUGE_PAGES, "align it to 2 MiB, and call "
                                                 "madvise(MADV_HUGEPAGE) before its first use"},
    [MP_CHANGE_POOL] = {MP_TRY_POOL, "take these blocks from one array, or a pool of their own"},
    [MP_CHANGE_PAD] = {MP_TRY_PAD, "align each block to 64 B and round its size up to that, with "
                                   "aligned_alloc or alignas(64)"},
    [MP_CHANGE_STAGGER] = {MP_TRY_STAGGER,
                           "start each block 192 B further into its page than the one before"},
    [MP_CHANGE_INTERLEAVE] = {MP_TRY_INTERLEAVE, "interleave its pages over the nodes, with "
                                                 "numa_alloc_interleaved or mbind"},
    [MP_CHANGE_LOCAL] = {MP_TRY_LOCAL,
                         "touch each part first in the thread that uses it, and pin that thread"},
};

static const char *machine_obstacle(struct mp_query *query, enum mp_change_kind change,
                                    const struct mp_topology *topology)
{
    if (change == MP_CHANGE_HUGE_PAGES &&
        g_strcmp0(mp_profile_text(query->profile, "huge_pages"), "never") == 0)
        return "transparent huge pages are turned off; see "
               "/sys/kernel/mm/transparent_hugepage/enabled";
    if ((change == MP_CHANGE_INTERLEAVE || change == MP_CHANGE_LOCAL) && topology->node_count < 2)
        return "this machine has only one NUMA node";
    return NULL;
}

static void add(struct mp_proposer *proposer, struct mp_proposal *proposal)
{
    for (guint i = 0; i < proposer->proposals->len; i++) {
        const struct mp_proposal *old = proposer->proposals->pdata[i];
        bool is_same = old->setting && proposal->setting && old->change != MP_CHANGE_ALLOCATOR;
        is_same |=
            !old->setting == !proposal->setting && g_str_equal(old->object, proposal->object);
        if (old->change == proposal->change && is_same) {
            mp_proposal_free(proposal);
            return;
        }
    }
    g_ptr_array_add(proposer->proposals, proposal);
}

static void add_setting(struct mp_proposer *proposer, enum mp_change_kind change,
                        const char *object, const char *setting)
{
    struct mp_proposal *proposal = mp_proposal_new(change, object, setting);
    proposal->setting = g_strdup(setting);
    add(proposer, proposal);
}

struct process_choice {
    const struct mp_sites *sites;
    const struct mp_alloc_site *site;
    const struct mp_process *process; /* NULL if none allocated at the site */
    uint64_t most_bytes;
};

static void weigh_process(const struct mp_object *object, const struct mp_process *process,
                          const struct mp_allocations *part, void *context)
{
    struct process_choice *choice = context;
    if (mp_sites_of_object(choice->sites, object) == choice->site &&
        part->bytes >= choice->most_bytes) {
        choice->process = process;
        choice->most_bytes = part->bytes;
    }
}

/* That of the process which allocated most at the site. */
static bool find_allocator(struct mp_query *query, const struct mp_alloc_site *site,
                           struct mp_allocator *allocator, struct mp_error *err)
{
    struct process_choice choice = {query->sites, .site = site};
    *allocator = (struct mp_allocator){0};
    return mp_profile_each_allocation(query->profile, weigh_process, &choice, err) &&
           (!choice.process || mp_allocator_of(query, choice.process, allocator, err));
}

static void propose_allocators(struct mp_proposer *proposer, const struct mp_allocator *current)
{
    if (g_strcmp0(current->name, "glibc") != 0) {
        g_autofree char *reason = g_strdup_printf(
            "the program uses %s, and may pass blocks to that library's own functions",
            current->name ? current->name : "another allocator");
        mp_skipped_changes_add(proposer->skipped, MP_CHANGE_ALLOCATOR, NULL, reason);
        return;
    }
    g_auto(GStrv) paths = mp_find_allocators("/");
    if (!paths[0])
        mp_skipped_changes_add(proposer->skipped, MP_CHANGE_ALLOCATOR, NULL,
                               "none of jemalloc, mimalloc and tcmalloc is installed");
    for (char **path = paths; *path; path++) {
        const char *name = basename(*path) + strlen("lib");
        g_autofree char *object = g_strdup_printf("(%.*s)", (int)strcspn(name, "._"), name);
        g_autofree char *setting = g_strconcat("LD_PRELOAD=", *path, NULL);
        add_setting(proposer, MP_CHANGE_ALLOCATOR, object, setting);
    }
}

static bool propose_setting(struct mp_proposer *proposer, enum mp_change_kind change,
                            const struct mp_alloc_site *site, struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(proposer->query, site, &allocator, err))
        return false;
    g_autofree char *setting =
        mp_allocator_keep_pages_setting(&allocator, mp_footprint_limit_bytes(site));
    if (change == MP_CHANGE_ALLOCATOR)
        propose_allocators(proposer, &allocator);
    else if (setting)
        add_setting(proposer, change, site->plain_name, setting);
    else
        mp_skipped_changes_add(proposer->skipped, change, site->plain_name,
                               "its allocator has no such setting that memprof knows");
    return true;
}

static bool has_small_blocks(const struct mp_alloc_site *site)
{
    uint64_t bytes = mp_site_mean_block_bytes(site);
    return site->kind == MP_MEMORY_MMAP
               ? bytes < MP_TRY_HUGE_PAGE_BYTES
               : site->kind == MP_MEMORY_HEAP && bytes < MP_TRY_LARGE_BYTES;
}

static struct mp_proposal *describe_edit(enum mp_change_kind change, const GPtrArray *sites)
{
    const struct mp_alloc_site *first = sites->pdata[0];
    uint32_t action = edits[change].action;
    bool gathers = (action & MP_TRY_ON_PAGES) && has_small_blocks(first);
    g_autofree char *how =
        g_strconcat(gathers ? "take its blocks from one region; " : "", edits[change].how, NULL);
    struct mp_proposal *proposal = mp_proposal_new(change, first->plain_name, how);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sites->len; i++) {
        const struct mp_alloc_site *site = sites->pdata[i];
        if (g_hash_table_add(names, (void *)site->plain_name))
            mp_proposal_add_object(proposal, site->plain_name)->rule.actions =
                action | ((action & MP_TRY_ON_PAGES) && has_small_blocks(site) ? MP_TRY_GATHER : 0);
    }
    if (proposal->objects->len > 1) {
        g_free(proposal->object);
        proposal->object =
            g_strdup_printf("%s and %u more", first->plain_name, proposal->objects->len - 1);
    }
    return proposal;
}

static bool propose_edit(struct mp_proposer *proposer, enum mp_change_kind change,
                         const GPtrArray *sites, struct mp_error *err)
{
    struct mp_proposal *proposal = describe_edit(change, sites);
    bool ok = change != MP_CHANGE_LOCAL || mp_locate_users(proposer->query, proposal, err);
    if (ok && mp_locate_objects(proposer->query, proposal)) {
        add(proposer, proposal);
        return true;
    }
    mp_skipped_changes_add(proposer->skipped, change, proposal->object,
                           "it is allocated by generated code, which moves from run to run");
    mp_proposal_free(proposal);
    return ok;
}

bool mp_propose(struct mp_proposer *proposer, enum mp_change_kind change, const GPtrArray *sites,
                struct mp_error *err)
{
    const struct mp_topology *topology = mp_topology_of(proposer->query, err);
    if (!topology)
        return false;
    g_autoptr(GPtrArray) suited = g_ptr_array_new();
    for (guint i = 0; i < sites->len; i++) {
        if (mp_change_suits(change, sites->pdata[i]))
            g_ptr_array_add(suited, sites->pdata[i]);
    }
    /* Some of its blocks may have another size than the mean. */
    for (guint i = 0; i < sites->len && suited->len == 0; i++) {
        if (!mp_change_obstacle(change, sites->pdata[i]))
            g_ptr_array_add(suited, sites->pdata[i]);
    }
    const char *reason = machine_obstacle(proposer->query, change, topology);
    if (reason || sites->len == 0) {
        mp_skipped_changes_add(proposer->skipped, change, NULL,
                               reason ? reason : "the profile shows no objects");
    } else if (suited->len == 0) {
        const struct mp_alloc_site *site = sites->pdata[0];
        mp_skipped_changes_add(proposer->skipped, change, site->plain_name,
                               mp_change_obstacle(change, site));
    } else {
        return edits[change].action ? propose_edit(proposer, change, suited, err)
                                    : propose_setting(proposer, change, suited->pdata[0], err);
    }
    return true;
}

bool mp_propose_huge_heap(struct mp_proposer *proposer, const struct mp_alloc_site *site,
                          struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(proposer->query, site, &allocator, err))
        return false;
    const char *setting = mp_allocator_huge_pages_setting(&allocator);
    if (setting && site->kind == MP_MEMORY_HEAP &&
        g_strcmp0(mp_profile_text(proposer->query->profile, "huge_pages"), "madvise") == 0)
        add_setting(proposer, MP_CHANGE_HUGE_PAGES, site->plain_name, setting);
    return true;
}
