/* view_sched.c: the stacks at which threads left the CPU. */
#include "report/query/switch_totals.h"
#include "report/view/listing.h"
#include "util/units.h"

#include <string.h>

enum { BY_CPU, BY_WAIT };
static const char *const orders[] = {[BY_CPU] = "cpu", [BY_WAIT] = "wait", NULL};

#define COLUMN_LIST(COLUMN)                                                                        \
    COLUMN(ID, "id", "id", MP_CELL_TEXT)                                                           \
    COLUMN(CPU, NULL, "cpu ms", MP_CELL_MEAN)                                                      \
    COLUMN(WAIT, NULL, "wait ms", MP_CELL_MEAN)                                                    \
    COLUMN(SWITCHES, "switches", "switches", MP_CELL_COUNT)                                        \
    COLUMN(VOLUNTARY, "voluntary", NULL, MP_CELL_COUNT)                                            \
    COLUMN(PREEMPTED, "preempted", "preempted", MP_CELL_COUNT)                                     \
    COLUMN(ESTIMATED, "estimated", NULL, MP_CELL_COUNT)                                            \
    COLUMN(CPU_NS, "cpu_ns", NULL, MP_CELL_COUNT)                                                  \
    COLUMN(WAIT_NS, "wait_ns", NULL, MP_CELL_COUNT)                                                \
    COLUMN(THREAD, "thread", "thread", MP_CELL_TEXT)                                               \
    COLUMN(PID, "pid", NULL, MP_CELL_ID)                                                           \
    COLUMN(TID, "tid", NULL, MP_CELL_ID)                                                           \
    COLUMN(THREADS, "threads", NULL, MP_CELL_COUNT)                                                \
    COLUMN(CALLERS, NULL, "stack", MP_CELL_SYMBOLS)                                                \
    COLUMN(STACK, "stack", NULL, MP_CELL_SYMBOLS)                                                  \
    COLUMN(KERNEL_FRAMES, "kernel_frames", NULL, MP_CELL_COUNT)                                    \
    COLUMN(TRUNCATED, "truncated", NULL, MP_CELL_FLAG)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static size_t count_kernel_frames(const struct mp_calltree *tree, uint32_t node)
{
    size_t count = 0;
    for (; node > MP_CALL_CUT; node = mp_calltree_call(tree, node).parent) {
        const struct mp_module *module = mp_calltree_call(tree, node).function->module;
        count += module && strcmp(module->path, "[kernel]") == 0;
    }
    return count;
}

static bool is_start_up(const char *function)
{
    return g_str_has_prefix(function, "__libc_start_") || strcmp(function, "start_thread") == 0;
}

/* Every kernel stack starts in the scheduler and ends in the same entry code, which would push the
 * program's frames off the screen. People get the kernel function that asked to wait, and nothing
 * of the C library's start-up. */
static void abridge(const GPtrArray *names, size_t kernel, GPtrArray *shown)
{
    size_t first = 0;
    while (first + 1 < kernel && strstr(names->pdata[first], "schedule"))
        first++;
    bool has_user_part = names->len > kernel;

    for (size_t i = first; i < names->len; i++) {
        if (i > kernel && is_start_up(names->pdata[i]))
            break;
        if (i == first || i >= kernel || !has_user_part)
            g_ptr_array_add(shown, names->pdata[i]);
    }
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_switch_total *total = row->item;
    const struct mp_thread *thread = total->main_thread;
    GPtrArray *names = mp_row_list(row), *abridged = mp_row_list(row);
    size_t kernel_frames = count_kernel_frames(row->context, total->node);
    cells[TRUNCATED] = mp_cell_number(mp_calltree_names(row->context, total->node, names));
    abridge(names, kernel_frames, abridged);
    cells[ID] = mp_row_text(row, "%08x", (uint32_t)(total->id ^ total->id >> 32));
    cells[CPU] = mp_cell_real_if(true, (double)total->cpu_ns / 1e6);
    cells[WAIT] = mp_cell_real_if(true, (double)total->wait_ns / 1e6);
    cells[SWITCHES] = mp_cell_number(total->voluntary + total->preempted);
    cells[VOLUNTARY] = mp_cell_number(total->voluntary);
    cells[PREEMPTED] = mp_cell_number(total->preempted);
    cells[ESTIMATED] = mp_cell_number(total->estimated);
    cells[CPU_NS] = mp_cell_number(total->cpu_ns);
    cells[WAIT_NS] = mp_cell_number(total->wait_ns);
    cells[THREAD] = row->for_people && total->threads > 1
                        ? mp_row_text(row, "%s +%u", thread->name, total->threads - 1)
                        : mp_cell_text(thread->name);
    cells[PID] = mp_cell_number(thread->process->pid);
    cells[TID] = mp_cell_number(thread->tid);
    cells[THREADS] = mp_cell_number(total->threads);
    cells[CALLERS] = mp_cell_list(abridged);
    cells[STACK] = mp_cell_list(names);
    cells[KERNEL_FRAMES] = mp_cell_number(kernel_frames);
}

static int compare_times(const void *left, const void *right, void *options)
{
    const struct mp_switch_total *a = left, *b = right;
    bool by_wait = ((const struct mp_view_options *)options)->order == BY_WAIT;
    uint64_t a_ns = by_wait ? a->wait_ns : a->cpu_ns, b_ns = by_wait ? b->wait_ns : b->cpu_ns;
    return MP_COMPARE(b_ns, a_ns);
}

static bool has_callers(const struct mp_calltree *tree, uint32_t node)
{
    size_t calls = 0;
    for (; node > MP_CALL_CUT; node = mp_calltree_call(tree, node).parent)
        calls++;
    return node != MP_CALL_CUT && calls > 1;
}

/* The caller frees it. */
static char *make_note(const struct mp_query *query, const struct mp_calltree *tree,
                       const GArray *totals)
{
    uint64_t switches = 0, estimated = 0;
    bool has_stand_ins = false;
    for (guint i = 0; i < totals->len; i++) {
        const struct mp_switch_total *total = &g_array_index(totals, struct mp_switch_total, i);
        switches += total->voluntary + total->preempted;
        estimated += total->estimated;
        has_stand_ins |= total->estimated > 0 && has_callers(tree, total->node);
    }
    const char *stacks = mp_profile_text(query->profile, "switch_stacks");
    if (!stacks && totals->len == 0)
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
    if (mp_profile_loss(query->profile, MP_LOSS_SAMPLES) > 0)
        g_string_append(note, " Switches and times around lost records are missing.");
    if (query->filters)
        g_string_append(note, " Only filters on hosts, processes and threads apply to switches.");
    return g_string_free(note, false);
}

static bool render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    if (!mp_query_count(query, request->err))
        return false;
    struct mp_calltree *tree = mp_calltree_new(query->profile);
    g_autoptr(GArray) totals = mp_switch_totals_load(query, tree, request->err);
    if (totals) {
        g_array_sort_with_data(totals, compare_times, (void *)request->options);
        g_autofree char *note = make_note(query, tree, totals);
        mp_listing_render(&(struct mp_listing){columns, COLUMNS, totals, describe, tree,
                                               .note = note, .needs_no_samples = true},
                          request);
    }
    mp_calltree_free(tree);
    return totals != NULL;
}

const struct mp_view mp_sched_view = {
    .name = "sched",
    .summary = "where threads left the CPU; needs --sched; --sort cpu or wait",
    .render = render,
    .orders = orders,
};
