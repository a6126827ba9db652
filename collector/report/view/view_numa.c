/* view_numa.c: local and remote accesses, and what makes each object's remote. */
#include "report/analysis/left_out.h"
#include "report/analysis/placement.h"
#include "report/analysis/traffic.h"
#include "report/view/listing.h"
#include "report/view/numa_traffic.h"
#include "util/units.h"

enum { BY_OBJECT, BY_MATRIX, BY_THREAD, BY_FUNCTION, BY_REGION };
static const char *const units[] = {"object", "matrix", "thread", "function", "region", NULL};

enum {
    REMOTE = MP_LOAD_COLUMN_COUNT,
    LOCAL,
    PLACED_SAMPLES,
    PATTERN,
    PREDICTED,
    ALLOCATOR_TEXT,
    TOUCHER_TEXT,
    USER_TEXT,
    NAME,
    KIND,
    ALLOCATOR,
    TOUCHER,
    TOUCHER_FUNCTION,
    TOUCHER_NODE,
    USER,
    USER_COUNT,
    MEMORY_NODE,
    MEMORY_NODE_SHARE,
    STORES,
    PAGE_MOVES,
    COLUMNS
};

static const struct mp_column object_columns[COLUMNS] = {
    MP_LOAD_COLUMNS(NULL),
    [REMOTE] = {"remote_percent", "remote", MP_CELL_PERCENT},
    [LOCAL] = {"local_percent", NULL, MP_CELL_PERCENT},
    [PLACED_SAMPLES] = {"placed_samples", NULL, MP_CELL_COUNT},
    [PATTERN] = {"pattern", "pattern", MP_CELL_TEXT},
    [PREDICTED] = {"predicted", NULL, MP_CELL_FLAG},
    [ALLOCATOR_TEXT] = {NULL, "allocator", MP_CELL_TEXT},
    [TOUCHER_TEXT] = {NULL, "toucher", MP_CELL_TEXT},
    [USER_TEXT] = {NULL, "user", MP_CELL_TEXT},
    [NAME] = {"name", "object", MP_CELL_SYMBOL},
    [KIND] = {"kind", NULL, MP_CELL_TEXT},
    [ALLOCATOR] = {"allocated_by", NULL, MP_CELL_ID},
    [TOUCHER] = {"first_touched_by", NULL, MP_CELL_ID},
    [TOUCHER_FUNCTION] = {"first_touched_in", NULL, MP_CELL_SYMBOL},
    [TOUCHER_NODE] = {"first_touch_node", NULL, MP_CELL_ID},
    [USER] = {"used_by", NULL, MP_CELL_ID},
    [USER_COUNT] = {"threads", NULL, MP_CELL_COUNT},
    [MEMORY_NODE] = {"memory_node", NULL, MP_CELL_ID},
    [MEMORY_NODE_SHARE] = {"memory_node_percent", NULL, MP_CELL_PERCENT},
    [STORES] = {"store_percent", NULL, MP_CELL_PERCENT},
    [PAGE_MOVES] = {"page_moves", NULL, MP_CELL_COUNT},
};

static struct mp_cell actor_cell(const struct mp_listed_row *row, const struct mp_actor *actor)
{
    if (actor->thread_count > 1)
        return mp_listing_text(row, "%d +%u", actor->thread->tid, actor->thread_count - 1);
    return actor->thread ? mp_listing_text(row, "%d", actor->thread->tid) : (struct mp_cell){0};
}

static void describe_object(const struct mp_listed_row *row)
{
    const struct mp_object_placement *object = row->item;
    const struct mp_function *toucher = object->first_touched_in;
    struct mp_cell *cells = row->cells;
    mp_listing_set_load(row, &object->load);
    cells[REMOTE] = mp_listing_remote_cell(&object->load);
    cells[LOCAL] = mp_cell_real_if(cells[REMOTE].known, 100 - cells[REMOTE].real);
    cells[PLACED_SAMPLES] = mp_cell_number(object->load.placed_samples);
    cells[PATTERN] = mp_cell_text(mp_pattern_names[object->pattern]);
    cells[PREDICTED] = mp_cell_number(object->predicted);
    cells[ALLOCATOR_TEXT] = actor_cell(row, &object->allocator);
    cells[TOUCHER_TEXT] = actor_cell(row, &object->first_toucher);
    cells[USER_TEXT] = actor_cell(row, &object->user);
    cells[NAME] = mp_listing_site_cell(object->site);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(object->site->kind));
    cells[ALLOCATOR] = mp_listing_tid_cell(object->allocator.thread);
    cells[TOUCHER] = mp_listing_tid_cell(object->first_toucher.thread);
    cells[TOUCHER_FUNCTION] = mp_cell_text(toucher ? toucher->name : NULL);
    cells[TOUCHER_NODE] = mp_listing_node_cell(object->first_touch_node);
    cells[USER] = mp_listing_tid_cell(object->user.thread);
    cells[USER_COUNT] = mp_cell_number(object->user.thread_count);
    cells[MEMORY_NODE] = mp_listing_node_cell(object->memory_node);
    cells[MEMORY_NODE_SHARE] =
        mp_cell_real_if(cells[MEMORY_NODE].known, object->memory_node_percent);
    cells[STORES] = mp_cell_real_if(row->query->kind != MP_SAMPLES_FAULTS, object->store_percent);
    cells[PAGE_MOVES] = mp_cell_number(object->page_moves);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void append_totals(GString *note, const struct mp_object_samples *sightings,
                          const GArray *objects)
{
    g_autoptr(GArray) sums = mp_traffic_sum(sightings, 0);
    const struct mp_traffic *total = &g_array_index(sums, struct mp_traffic, 0);
    const struct mp_sample_sum *load = &total->load;
    if (load->local + load->remote == 0) {
        g_string_append(note, "The nodes are unknown: neither physical addresses nor move_pages "
                              "told where the sampled pages were, or the CPUs' nodes are missing.");
        return;
    }
    uint64_t moves = 0, unplaced = load->samples - load->placed_samples;
    for (guint i = 0; i < objects->len; i++)
        moves += g_array_index(objects, struct mp_object_placement, i).page_moves;
    static const char *const measures[] = {[MP_SAMPLES_TIME] = "time at memory accesses",
                                           [MP_SAMPLES_ACCESSES] = "accesses",
                                           [MP_SAMPLES_FAULTS] = "faults"};
    g_string_append_printf(
        note, "Remote: %.1f%% of the %s.", mp_sample_sum_remote_percent(load),
        mp_query_weighs_latency(sightings->query) ? "latency" : measures[sightings->query->kind]);
    if (unplaced)
        g_string_append_printf(note, " Node unknown: %s of %s samples.",
                               mp_spell_count(unplaced).text, mp_spell_count(load->samples).text);
    if (sightings->topology.node_count > 1)
        g_string_append_printf(note, " Seen: %s change%s of a thread's node, %s page move%s.",
                               mp_spell_count(total->node_changes).text,
                               plural(total->node_changes), mp_spell_count(moves).text,
                               plural(moves));
}

static void list_objects(const struct mp_object_samples *sightings, GArray *objects, GString *note,
                         const struct mp_view_options *options, struct mp_sink *sink)
{
    struct mp_column columns[COLUMNS];
    memcpy(columns, object_columns, sizeof columns);
    if (sightings->topology.node_count == 1) {
        columns[REMOTE].title = NULL;
        columns[PATTERN].title = "prediction";
        g_string_append(note, " The patterns are a prediction: what would happen if each thread "
                              "ran on a node of its own.");
    }
    if (sink->for_people)
        g_string_append(note, " The thread ids are of who mostly allocated, first touched and used "
                              "each object; +N counts the others.");
    mp_listing_render(
        &(struct mp_listing){columns, COLUMNS, objects, describe_object, .note = note->str},
        sightings->query, options, sink);
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    static const unsigned keys[] = {
        [BY_THREAD] = MP_PER_THREAD, [BY_FUNCTION] = MP_PER_FUNCTION, [BY_REGION] = MP_PER_REGION};
    const struct mp_object_samples *sightings = mp_object_samples_of(query, err);
    if (!sightings)
        return false;
    g_autoptr(GArray) objects = mp_placements_find(sightings);
    g_autoptr(GString) note = g_string_new(NULL);
    if (sightings->topology.node_count == 1)
        g_string_append(note, "The machine has one NUMA node, so nothing was remote.");
    else if (objects->len > 0)
        append_totals(note, sightings, objects);
    if (sightings->topology.node_count != 1 || options->unit == BY_OBJECT)
        mp_left_out_append(note, query, mp_left_out_unknown(query));

    if (options->unit == BY_OBJECT)
        list_objects(sightings, objects, note, options, sink);
    else if (options->unit == BY_MATRIX || options->unit == BY_THREAD)
        mp_numa_list_matrix(sightings, keys[options->unit], note->str, options, sink);
    else
        mp_numa_list_shares(sightings, keys[options->unit], note->str, options, sink);
    return true;
}

const struct mp_view mp_numa_view = {
    .name = "numa",
    .summary = "local and remote accesses; --by object, matrix, thread, function or region",
    .render = render,
    .units = units,
};
