/* view_flow.c: the life of an object, or of a thread, in time order. The filters say which. */
#include "report/analysis/flow.h"
#include "report/query/topology.h"
#include "report/view/listing.h"
#include "util/units.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, NULL)                                                                \
    COLUMN(START, "start_ns", "from", MP_CELL_INSTANT)                                             \
    COLUMN(END, "end_ns", "to", MP_CELL_INSTANT)                                                   \
    COLUMN(EVENT, "event", "event", MP_CELL_TEXT)                                                  \
    COLUMN(BLOCKS, "blocks", NULL, MP_CELL_COUNT)                                                  \
    COLUMN(PID, "pid", NULL, MP_CELL_ID)                                                           \
    COLUMN(TID, "tid", "tid", MP_CELL_ID)                                                          \
    COLUMN(THREAD, "thread", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(NODE, "cpu_node", "node", MP_CELL_ID)                                                   \
    COLUMN(REMOTE, "remote_percent", "remote", MP_CELL_PERCENT)                                    \
    COLUMN(STORES, "stores", NULL, MP_CELL_COUNT)                                                  \
    COLUMN(FUNCTION, "function", "function", MP_CELL_SYMBOL)                                       \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    static const char *const events[] = {[MP_FLOW_ALLOCATE] = "allocate",
                                         [MP_FLOW_FIRST_TOUCH] = "first touch",
                                         [MP_FLOW_ACCESS] = "access",
                                         [MP_FLOW_RELEASE] = "release"};
    const struct mp_episode *episode = row->item;
    const struct mp_thread *thread = episode->thread;
    bool has_faults_only = row->query->kind == MP_SAMPLES_FAULTS;
    if (episode->event == (has_faults_only ? MP_FLOW_FIRST_TOUCH : MP_FLOW_ACCESS)) {
        mp_row_set_weight(row, &episode->weight.all);
        cells[REMOTE] = mp_remote_cell(&episode->weight);
        cells[STORES] = mp_cell_number(episode->weight.all.stores);
    }
    cells[START] = mp_cell_number(episode->start_ns);
    cells[END] = mp_cell_number(episode->end_ns);
    cells[EVENT] = mp_cell_text(events[episode->event]);
    if (episode->blocks > 1)
        cells[EVENT].aside = mp_row_text(row, "%s", mp_spell_count(episode->blocks).text).text;
    cells[BLOCKS] = mp_cell_number_if(episode->blocks > 0, episode->blocks);
    cells[TID] = mp_tid_cell(thread);
    if (thread) {
        cells[PID] = mp_cell_number(thread->process->pid);
        cells[THREAD] = mp_cell_text(thread->name);
    }
    cells[NODE] = mp_node_cell(episode->cpu_node);
    cells[FUNCTION] = mp_function_cell(row, episode->function);
    cells[OBJECT] = mp_compact_site_cell(row, episode->site);
}

static bool render(const struct mp_view_request *request)
{
    const struct mp_topology *topology = mp_topology_of(request->query, request->err);
    struct mp_flow flow;
    if (!topology || !mp_flow_find(request->query, request->options->top, &flow, request->err))
        return false;
    g_autoptr(GArray) episodes = flow.episodes;
    g_autofree char *note = g_strdup_printf(
        "A pause of more than %s ends a row.%s", mp_spell_duration(flow.gap_ns).text,
        flow.has_lifetimes ? ""
                           : " --object NAME follows one object from allocation to release, "
                             "and --thread one thread.");
    struct mp_listing listing = {columns,
                                 COLUMNS,
                                 episodes,
                                 describe,
                                 .note = note,
                                 .if_empty = MP_NO_OBJECTS_NOTE,
                                 .omitted = flow.omitted};
    listing.hidden_columns = (topology->node_count == 1 ? 1U << NODE | 1U << REMOTE : 0) |
                             (flow.site_count == 1 ? 1U << OBJECT : 0);
    return mp_listing_render(&listing, request);
}

const struct mp_view mp_flow_view = {
    .name = "flow",
    .summary = "who accessed an --object, or what a --thread accessed, in time order",
    .render = render,
    .further_fields = MP_EVERY_FIELD,
};
