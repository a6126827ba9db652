#include "record/track/page_nodes.h"

#include "util/clock.h"
#include "util/kernel_files.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNKNOWN = -1, CACHED_ANSWERS = 1024 };

enum move_pages_permission { UNTRIED, ALLOWED, FORBIDDEN };

struct kernel_answer {
    uint64_t page, asked_ns;
    uint32_t thread_id;
    int32_t node;
};

struct mp_page_nodes {
    struct mp_writer *writer;
    char *system;                /* the folder in /sys */
    GArray *numbers;             /* of the nodes, as int32_t */
    uint64_t section_bytes;      /* the unit in which nodes list their memory; 0 if they do not */
    GHashTable *node_of_section; /* filled on demand */
    enum move_pages_permission permission;
    bool warned_of_refusal;
    uint64_t longest_lag_ns;
    struct kernel_answer answers[CACHED_ANSWERS];
};

struct mp_page_nodes *mp_page_nodes_open(struct mp_writer *writer, const char *root)
{
    struct mp_page_nodes *nodes = g_new0(struct mp_page_nodes, 1);
    nodes->writer = writer;
    nodes->system = g_strconcat(root, "/sys/devices/system", NULL);
    g_autofree char *folder = g_strconcat(nodes->system, "/node", NULL);
    nodes->numbers = mp_numbered_entries(folder, "node");
    nodes->section_bytes = mp_read_number(nodes->system, "memory/block_size_bytes", 16);
    nodes->node_of_section = g_hash_table_new(NULL, NULL);
    return nodes;
}

void mp_page_nodes_close(struct mp_page_nodes *nodes)
{
    g_free(nodes->system);
    g_array_unref(nodes->numbers);
    g_hash_table_destroy(nodes->node_of_section);
    g_free(nodes);
}

/* A section of memory that straddles two nodes is listed by both, so its node is unknown. */
static int32_t look_up_section(const struct mp_page_nodes *nodes, size_t section)
{
    int32_t found = UNKNOWN;
    for (guint i = 0; i < nodes->numbers->len; i++) {
        int32_t node = g_array_index(nodes->numbers, int32_t, i);
        g_autofree char *path =
            g_strdup_printf("%s/node/node%d/memory%zu", nodes->system, node, section);
        if (access(path, F_OK) != 0)
            continue;
        if (found != UNKNOWN)
            return UNKNOWN;
        found = node;
    }
    return found;
}

static int32_t find_by_physical_address(struct mp_page_nodes *nodes, uint64_t address)
{
    if (!address || !nodes->section_bytes)
        return UNKNOWN;
    size_t section = address / nodes->section_bytes;
    void *node;
    if (!g_hash_table_lookup_extended(nodes->node_of_section, GSIZE_TO_POINTER(section), NULL,
                                      &node)) {
        node = GINT_TO_POINTER(look_up_section(nodes, section));
        g_hash_table_insert(nodes->node_of_section, GSIZE_TO_POINTER(section), node);
    }
    return GPOINTER_TO_INT(node);
}

/* Without a list of destinations, move_pages moves nothing and faults nothing in. False, with
 * errno set, if the call fails; *node is negative for a page that is not there. */
static bool ask_kernel(pid_t pid, uint64_t address, int *node)
{
    void *page = (void *)(uintptr_t)address;
    return syscall(SYS_move_pages, pid, 1UL, &page, NULL, node, 0) == 0;
}

/* A seccomp filter may kill the caller, so a child process tries the call first. It answers through
 * shared memory, because there is no exit status while SIGCHLD is ignored. */
static bool filter_allows_asking(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return true;
    bool *worked = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (worked == MAP_FAILED)
        return false;
    pid_t child = fork();
    if (child == 0) {
        int node;
        prctl(PR_SET_DUMPABLE, 0);
        *worked = ask_kernel(getpid(), (uintptr_t)&node, &node);
        _exit(0);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    bool allowed = *worked;
    munmap(worked, 1);
    return allowed;
}

static bool may_ask(struct mp_page_nodes *nodes)
{
    if (nodes->permission == UNTRIED) {
        nodes->permission = filter_allows_asking() ? ALLOWED : FORBIDDEN;
        if (nodes->permission == FORBIDDEN)
            mp_writer_warn(nodes->writer,
                           "a seccomp filter forbids move_pages, so the NUMA nodes of pages are "
                           "unknown; allow that call in the container's or service's profile");
    }
    return nodes->permission == ALLOWED;
}

static int32_t ask(struct mp_page_nodes *nodes, const struct mp_process_handles *handles,
                   uint64_t address)
{
    int node = UNKNOWN;
    if (handles->memory_fd >= 0 && ask_kernel(handles->local_pid, address, &node))
        return node >= 0 && mp_process_handles_are_current(handles) ? node : UNKNOWN;
    if (!nodes->warned_of_refusal &&
        (handles->memory_fd < 0 || errno == EPERM || errno == EACCES)) {
        nodes->warned_of_refusal = true;
        mp_writer_warn(nodes->writer, "the NUMA nodes of some processes' pages are unknown: asking "
                                      "for them takes the right to trace the process");
    }
    return UNKNOWN;
}

static bool is_recent(uint64_t sample_ns, uint64_t now_ns)
{
    return now_ns >= sample_ns && now_ns - sample_ns <= MP_MILLISECONDS(MP_PAGE_NODE_MAX_LAG_MS);
}

static void note_lag(struct mp_page_nodes *nodes, uint64_t lag_ns)
{
    if (lag_ns <= nodes->longest_lag_ns)
        return;
    nodes->longest_lag_ns = lag_ns + MP_MILLISECONDS(1); /* so that the header seldom changes */
    mp_writer_meta_number(nodes->writer, "page_node_lag_ns", (int64_t)nodes->longest_lag_ns);
}

/* Samples come in batches. A cached answer serves all earlier samples of that page. */
static int32_t find_by_asking(struct mp_page_nodes *nodes, const struct mp_process_handles *handles,
                              const struct mp_sample_row *sample)
{
    uint64_t page = sample->access.address / (uint64_t)getpagesize();
    struct kernel_answer *answer = &nodes->answers[(page + sample->thread_id) % CACHED_ANSWERS];
    if (answer->page != page || answer->thread_id != sample->thread_id ||
        answer->asked_ns < sample->time_ns) {
        if (!is_recent(sample->time_ns, mp_now_ns()) || !may_ask(nodes))
            return UNKNOWN;
        int32_t node = ask(nodes, handles, sample->access.address);
        *answer = (struct kernel_answer){page, mp_now_ns(), sample->thread_id, node};
    }
    if (answer->node == UNKNOWN || !is_recent(sample->time_ns, answer->asked_ns))
        return UNKNOWN;
    note_lag(nodes, answer->asked_ns - sample->time_ns);
    return answer->node;
}

int32_t mp_page_nodes_find(struct mp_page_nodes *nodes, const struct mp_process_handles *handles,
                           const struct mp_sample_row *sample)
{
    const struct mp_access *access = &sample->access;
    if (!handles->local_pid) /* an imported or relayed process may be another machine's */
        return UNKNOWN;
    if (nodes->numbers->len == 1)
        return g_array_index(nodes->numbers, int32_t, 0);
    int32_t node = find_by_physical_address(nodes, access->physical_address);
    /* The resolution "object" names the block, but not the page. */
    bool names_user_page = (access->resolution == MP_RESOLUTION_EXACT ||
                            access->resolution == MP_RESOLUTION_ESTIMATED) &&
                           (int64_t)access->address > 0;
    if (node == UNKNOWN && names_user_page && nodes->numbers->len > 1)
        node = find_by_asking(nodes, handles, sample);
    return node;
}
