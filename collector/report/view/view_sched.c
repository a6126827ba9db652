/* view_sched.c: the stacks at which threads left the CPU. */
#include "report/query/switch_totals.h"
#include "report/view/view.h"
#include "util/units.h"

#include <string.h>

enum { BY_CPU, BY_WAIT };
static const char *const orders[] = {[BY_CPU] = "cpu", [BY_WAIT] = "wait", NULL};

enum {
    ID,
    CPU,
    WAIT,
    SWITCHES,
    VOLUNTARY,
    PREEMPTED,
    ESTIMATED,
    CPU_NS,
    WAIT_NS,
    THREAD,
    PID,
    TID,
    THREADS,
    CALLERS,
    STACK,
    KERNEL_FRAMES,
    TRUNCATED,
    COLUMNS
};

static const struct mp_column columns[COLUMNS] = {
    [ID] = {"id", "id", MP_CELL_TEXT},
    [CPU] = {NULL, "cpu ms", MP_CELL_MEAN},
    [WAIT] = {NULL, "wait ms", MP_CELL_MEAN},
    [SWITCHES] = {"switches", "switches", MP_CELL_COUNT},
    [VOLUNTARY] = {"voluntary", NULL, MP_CELL_COUNT},
    [PREEMPTED] = {"preempted", "preempted", MP_CELL_COUNT},
    [ESTIMATED] = {"estimated", NULL, MP_CELL_COUNT},
    [CPU_NS] = {"cpu_ns", NULL, MP_CELL_COUNT},
    [WAIT_NS] = {"wait_ns", NULL, MP_CELL_COUNT},
    [THREAD] = {"thread", "thread", MP_CELL_TEXT},
    [PID] = {"pid", NULL, MP_CELL_ID},
    [TID] = {"tid", NULL, MP_CELL_ID},
    [THREADS] = {"threads", NULL, MP_CELL_COUNT},
    [CALLERS] = {NULL, "stack", MP_CELL_SYMBOLS},
    [STACK] = {"stack", NULL, MP_CELL_SYMBOLS},
    [KERNEL_FRAMES] = {"kernel_frames", NULL, MP_CELL_COUNT},
    [TRUNCATED] = {"truncated", NULL, MP_CELL_FLAG},
};

struct frames {
    GPtrArray *names; /* innermost first */
    size_t kernel_count;
    bool truncated;
};

static void list_frames(const struct mp_calltree *tree, uint32_t node, struct frames *frames)
{
    *frames = (struct frames){.names = frames->names};
    g_ptr_array_set_size(frames->names, 0);
    while (node > MP_CALL_CUT) {
        struct mp_call call = mp_calltree_call(tree, node);
        const struct mp_module *module = call.function->module;
        g_ptr_array_add(frames->names, (char *)call.function->name);
        frames->kernel_count += module && strcmp(module->path, "[kernel]") == 0;
        node = call.parent;
    }
    frames->truncated = node == MP_CALL_CUT;
}

static bool is_start_up(const char *function)
{
    return g_str_has_prefix(function, "__libc_start_") || strcmp(function, "start_thread") == 0;
}

/* Every kernel stack starts in the scheduler and ends in the same entry code, which would push the
 * program's frames off the screen. People get the kernel function that asked to wait, and nothing
 * of the C library's start-up. */
static void abridge(const struct frames *frames, GPtrArray *shown)
{
    size_t first = 0, kernel = frames->kernel_count;
    while (first + 1 < kernel && strstr(frames->names->pdata[first], "schedule"))
        first++;
    bool has_user_part = frames->names->len > kernel;
    g_ptr_array_set_size(shown, 0);
    for (size_t i = first; i < frames->names->len; i++) {
        if (i > kernel && is_start_up(frames->names->pdata[i]))
            break;
        if (i == first || i >= kernel || !has_user_part)
            g_ptr_array_add(shown, frames->names->pdata[i]);
    }
}

static void add_row(struct mp_sink *sink, const struct mp_switch_total *tally,
                    const struct frames *frames, const GPtrArray *abridged)
{
    g_autofree char *id = g_strdup_printf("%08x", (uint32_t)(tally->id ^ tally->id >> 32));
    const struct mp_thread *thread = tally->main_thread;
    g_autofree char *threads = g_strdup_printf("%s +%u", thread->name, tally->threads - 1);
    const struct mp_cell cells[COLUMNS] = {
        [ID] = mp_cell_text(id),
        [CPU] = mp_cell_real_if(true, (double)tally->cpu_ns / 1e6),
        [WAIT] = mp_cell_real_if(true, (double)tally->wait_ns / 1e6),
        [SWITCHES] = mp_cell_number(tally->voluntary + tally->preempted),
        [VOLUNTARY] = mp_cell_number(tally->voluntary),
        [PREEMPTED] = mp_cell_number(tally->preempted),
        [ESTIMATED] = mp_cell_number(tally->estimated),
        [CPU_NS] = mp_cell_number(tally->cpu_ns),
        [WAIT_NS] = mp_cell_number(tally->wait_ns),
        [THREAD] = mp_cell_text(sink->for_people && tally->threads > 1 ? threads : thread->name),
        [PID] = mp_cell_number(thread->process->pid),
        [TID] = mp_cell_number(thread->tid),
        [THREADS] = mp_cell_number(tally->threads),
        [CALLERS] = mp_cell_list(abridged),
        [STACK] = mp_cell_list(frames->names),
        [KERNEL_FRAMES] = mp_cell_number(frames->kernel_count),
        [TRUNCATED] = mp_cell_number(frames->truncated),
    };
    sink->row(sink, cells);
}

static int compare_times(const void *left, const void *right, void *options)
{
    const struct mp_switch_total *a = left, *b = right;
    bool by_wait = ((const struct mp_view_options *)options)->order == BY_WAIT;
    uint64_t a_ns = by_wait ? a->wait_ns : a->cpu_ns, b_ns = by_wait ? b->wait_ns : b->cpu_ns;
    return (a_ns < b_ns) - (a_ns > b_ns);
}

static bool has_callers(const struct mp_calltree *tree, uint32_t node)
{
    size_t calls = 0;
    for (; node > MP_CALL_CUT; node = mp_calltree_call(tree, node).parent)
        calls++;
    return node != MP_CALL_CUT && calls > 1;
}

/* The caller frees it. */
static char *explain(const struct mp_query *query, const struct mp_calltree *tree,
                     const GArray *tallies)
{
    uint64_t switches = 0, estimated = 0;
    bool has_stand_ins = false;
    for (guint i = 0; i < tallies->len; i++) {
        const struct mp_switch_total *tally = &g_array_index(tallies, struct mp_switch_total, i);
        switches += tally->voluntary + tally->preempted;
        estimated += tally->estimated;
        has_stand_ins |= tally->estimated > 0 && has_callers(tree, tally->node);
    }
    const char *stacks = mp_profile_text(query->profile, "switch_stacks");
    if (!stacks && tallies->len == 0)
        return g_strdup("No samples of context switches were taken; record with --sched.");
    GString *note = g_string_new("cpu is the time used before these switches, and wait the time "
                                 "off the CPU after them.");
    if (g_strcmp0(stacks, "nearest") == 0)
        g_string_append(note,
                        " Counts and times are measured for each thread, but the stacks are those "
                        "of the nearest sample before each switch. For the true ones, record "
                        "as root or with kernel.perf_event_paranoid=1.");
    else if (estimated > 0)
        g_string_append_printf(
            note, " For %s of the %s switches the stack was not copied, %s",
            mp_spell_count(estimated).text, mp_spell_count(switches).text,
            has_stand_ins
                ? "and the version that recorded this let that of a like switch stand in."
                : "so their rows have no callers, and the rows with callers do not count them.");
    if (mp_profile_loss(query->profile, "samples") > 0)
        g_string_append(note, " Switches and times around lost records are missing.");
    if (query->filters)
        g_string_append(note, " Only filters on hosts, processes and threads apply to switches.");
    return g_string_free(note, false);
}

static void give_rows(const struct mp_query *query, const struct mp_calltree *tree,
                      const GArray *tallies, size_t shown, struct mp_sink *sink)
{
    g_autofree char *note = explain(query, tree, tallies);
    struct mp_table table = {columns, COLUMNS, tallies->len - shown, note};
    g_autoptr(GPtrArray) names = g_ptr_array_new(), abridged = g_ptr_array_new();
    struct frames frames = {.names = names};
    sink->begin(sink, &table);
    for (size_t i = 0; i < shown; i++) {
        const struct mp_switch_total *tally = &g_array_index(tallies, struct mp_switch_total, i);
        list_frames(tree, tally->node, &frames);
        abridge(&frames, abridged);
        add_row(sink, tally, &frames, abridged);
    }
    sink->end(sink);
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    if (!mp_query_count(query, err))
        return false;
    struct mp_calltree *tree = mp_calltree_new(query->profile);
    g_autoptr(GArray) tallies = mp_switches_tally(query, tree, err);
    if (tallies) {
        g_array_sort_with_data(tallies, compare_times, (void *)options);
        give_rows(query, tree, tallies, mp_view_limit(options, tallies->len), sink);
    }
    mp_calltree_free(tree);
    return tallies != NULL;
}

const struct mp_view mp_sched_view = {
    .name = "sched",
    .summary = "where threads left the CPU; needs --sched; --sort cpu or wait",
    .render = render,
    .orders = orders,
};
