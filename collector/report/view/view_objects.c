/* view_objects.c: the data that samples fell on, by site or by block. */
#include "report/analysis/arenas.h"
#include "report/analysis/fault_time.h"
#include "report/analysis/footprint.h"
#include "report/view/ranking.h"

#include <string.h>

/* With less, page faults get no column in text, and an object without samples gets no row. */
static const double notable_fault_percent = 1;

/* The columns from PID on are only for --by block. */
#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    MP_WAITING_COLUMNS(COLUMN)                                                                     \
    COLUMN(FAULTS, "fault_percent", "faults", MP_CELL_PERCENT)                                     \
    COLUMN(BYTES, "bytes", "size", MP_CELL_BYTES)                                                  \
    COLUMN(SMALL_PART, NULL, "touched", MP_CELL_BYTES)                                             \
    COLUMN(BLOCKS, "blocks", "blocks", MP_CELL_COUNT)                                              \
    COLUMN(ADDRESS, "address", "address", MP_CELL_ADDRESS)                                         \
    COLUMN(KIND, "kind", "kind", MP_CELL_TEXT)                                                     \
    COLUMN(NAME, "name", "object", MP_CELL_SYMBOL)                                                 \
    COLUMN(ACCESSOR, "accessed_by", "mostly accessed by", MP_CELL_SYMBOL)                          \
    COLUMN(VIA, "via", NULL, MP_CELL_TEXT)                                                         \
    COLUMN(VARIABLE, "variable", NULL, MP_CELL_TEXT)                                               \
    COLUMN(TYPE, "type", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(CALLERS, "callers", NULL, MP_CELL_SYMBOLS)                                              \
    COLUMN(STACK, "stack", NULL, MP_CELL_SYMBOLS)                                                  \
    COLUMN(SHARED_FRAMES, "shared_frames", NULL, MP_CELL_COUNT)                                    \
    COLUMN(STACKS, "stacks", NULL, MP_CELL_COUNT)                                                  \
    COLUMN(MODULE, "module", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(MAPPED_FILE, "mapped_file", NULL, MP_CELL_TEXT)                                         \
    COLUMN(BYTES_EXACT, "bytes_exact", NULL, MP_CELL_FLAG)                                         \
    COLUMN(ALLOCATIONS, "allocations", NULL, MP_CELL_COUNT)                                        \
    COLUMN(ALLOCATED_BYTES, "allocated_bytes", NULL, MP_CELL_BYTES)                                \
    COLUMN(TOUCHED, "touched_bytes", NULL, MP_CELL_BYTES)                                          \
    COLUMN(TOUCHED_IS_BOUND, "touched_is_lower_bound", NULL, MP_CELL_FLAG)                         \
    COLUMN(ARENA, "arena", NULL, MP_CELL_FLAG)                                                     \
    MP_TIMING_COLUMNS(COLUMN, NULL, NULL, NULL)                                                    \
    COLUMN(PID, "pid", NULL, MP_CELL_ID)                                                           \
    COLUMN(TID, "tid", NULL, MP_CELL_ID)                                                           \
    COLUMN(START, "start_ns", NULL, MP_CELL_INSTANT)                                               \
    COLUMN(END, "end_ns", NULL, MP_CELL_INSTANT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

struct whole_stack {
    GPtrArray *names;
    size_t shared_frames;
};

/* A site's row shows the stack of its most sampled object. */
struct site_objects {
    uint32_t *samples;                 /* for each of the profile's objects */
    const struct mp_object **heaviest; /* by site id */
    struct whole_stack *stacks;        /* for each object, once a row has needed it */
    const struct mp_fault_time *faults;
    const struct mp_timings *timings;
};

/* A key has the site's id in its low half, and the block's, if any, in its high half. Until the
 * scan is over, it has the object's id in place of the site's. */
static const struct mp_alloc_site *site_of(const struct mp_query *query,
                                           const struct mp_group_totals *group)
{
    return mp_sites_find(query->sites, (uint32_t)group->key);
}

static uint64_t key_of(const struct mp_sample *sample)
{
    if (!sample->object || !mp_access_has_address(&sample->access))
        return MP_NO_GROUP;
    return (uint64_t)sample->block_id << 32 | sample->object->id;
}

static uint64_t join_site(const struct mp_query *query, const struct mp_group_totals *part,
                          void *context)
{
    struct site_objects *members = context;
    GArray *objects = query->profile->objects;
    const struct mp_object *object = mp_id_array_find(objects, (uint32_t)part->key);
    uint32_t site_id = mp_sites_of_object(query->sites, object)->id;
    uint32_t samples = members->samples[mp_id_array_index(objects, object)] += part->samples;
    const struct mp_object **heaviest = &members->heaviest[site_id];
    if (!*heaviest || samples > members->samples[mp_id_array_index(objects, *heaviest)])
        *heaviest = object;
    return part->key - object->id + site_id;
}

static void describe_size(const struct mp_alloc_site *site, struct mp_cell *cells)
{
    const struct mp_allocations *allocations = &site->allocations;
    bool allocated = allocations->parts > 0, exact = mp_site_peak_is_exact(site);
    cells[BYTES] = allocated ? mp_cell_number(allocations->peak_bytes)
                             : mp_cell_number_if(site->bytes > 0, site->bytes);
    cells[BLOCKS] = allocated ? mp_cell_number(allocations->peak_blocks)
                              : mp_cell_number_if(site->stack_count == 0 && site->bytes > 0, 1);
    cells[BYTES].upper_bound = cells[BLOCKS].upper_bound = !exact;
    cells[BYTES_EXACT] = mp_cell_number_if(cells[BYTES].known, exact);
    cells[ALLOCATIONS] = mp_cell_number_if(allocated, allocations->calls);
    cells[ALLOCATED_BYTES] = mp_cell_number_if(allocated, allocations->bytes);
}

static void describe_stack(struct mp_row *row, const struct mp_object *object,
                           struct mp_cell *cells)
{
    const struct site_objects *members = row->context;
    if (row->for_people || !object)
        return;
    struct whole_stack *stack =
        &members->stacks[mp_id_array_index(row->query->profile->objects, object)];
    if (!stack->names) {
        stack->names = mp_query_new_list(row->query);
        stack->shared_frames = mp_sites_whole_stack(row->query->sites, object, stack->names);
    }
    cells[SHARED_FRAMES] = mp_cell_number(stack->shared_frames);
    cells[STACK] = mp_cell_list(stack->names);
}

static bool describe_footprint(struct mp_row *row, const struct mp_alloc_site *site,
                               struct mp_cell *cells)
{
    const GArray *footprints = mp_footprints_of(row->query, row->request->err);
    if (!footprints)
        return false;
    const struct mp_footprint *footprint =
        &g_array_index(footprints, struct mp_footprint, site->id);
    cells[ARENA] = mp_cell_number(footprint->arena || mp_arenas_evidence(site, NULL));
    if (footprint->touched.bytes && !(row->group->key >> 32)) {
        cells[TOUCHED] = mp_cell_number(footprint->touched.bytes);
        cells[TOUCHED_IS_BOUND] = mp_cell_number(footprint->touched.lower_bound);
        /* People are told only where it differs much from the size. */
        if (!footprint->touched.lower_bound &&
            footprint->touched.bytes < mp_footprint_limit_bytes(site) / 2)
            cells[SMALL_PART] = cells[TOUCHED];
    }
    return true;
}

static bool describe_block(struct mp_row *row, uint32_t id, struct mp_cell *cells)
{
    struct mp_block block;
    if (!mp_profile_block(row->query->profile, id, &block, row->request->err))
        return false;
    describe_stack(row, block.object, cells);
    bool found = block.object != NULL;
    cells[BYTES] = cells[ALLOCATED_BYTES] = mp_cell_number_if(found, block.bytes);
    cells[BLOCKS] = cells[ALLOCATIONS] = cells[BYTES_EXACT] = mp_cell_number(1);
    cells[ADDRESS] = mp_cell_number_if(found, block.address);
    cells[START] = mp_cell_number_if(block.start_ns > 0, block.start_ns);
    cells[END] = mp_cell_number_if(block.end_ns > 0, block.end_ns);
    if (block.thread) {
        cells[PID] = mp_cell_number(block.thread->process->pid);
        cells[TID] = mp_cell_number(block.thread->tid);
    }
    return true;
}

static struct mp_cell accessor_cell(struct mp_row *row)
{
    const struct mp_profile *profile = row->query->profile;
    uint32_t id = row->group->part_id;
    const struct mp_location *line =
        id & MP_SCRIPT_LINE_PART ? mp_id_array_find(profile->locations, id - MP_SCRIPT_LINE_PART)
                                 : NULL;
    const struct mp_frame *frame = line ? line->frames : NULL;
    if (frame && frame->file && frame->line)
        return mp_row_text(row, "%s:%u", basename(frame->file), frame->line);
    return mp_function_cell(row,
                            frame ? frame->function : mp_id_array_find(profile->functions, id));
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_alloc_site *site = site_of(row->query, row->group);
    cells[KIND] = mp_cell_text(mp_memory_kind_name(site->kind));
    cells[NAME] = mp_site_cell(site);
    cells[ACCESSOR] = accessor_cell(row);
    cells[VIA] = mp_cell_text(site->via);
    cells[VARIABLE] = mp_cell_text(site->variable);
    cells[TYPE] = mp_cell_text(site->type);
    cells[CALLERS] = mp_cell_list(site->callers);
    cells[STACK] = mp_cell_list(site->stack);
    cells[STACKS] = mp_cell_number(site->stack_count);
    cells[MODULE] = mp_cell_text(site->module);
    cells[MAPPED_FILE] = mp_cell_text(site->file);
    row->failed = !describe_footprint(row, site, cells);
    if (cells[ARENA].known && cells[ARENA].number && !(site->via && strstr(site->via, "arena")))
        cells[NAME].aside =
            site->detail ? mp_row_text(row, "arena, %s", site->detail).text : "arena";
    uint32_t block_id = row->group->key >> 32;
    if (block_id) {
        row->failed |= !describe_block(row, block_id, cells);
        return;
    }
    const struct site_objects *members = row->context;
    describe_stack(row, members->heaviest[site->id], cells);
    describe_size(site, cells);
    mp_set_timing_cells(row, cells + MISSES, mp_timing_of_site(members->timings, site));
    double faults = members->faults->is_known ? members->faults->site_percents[site->id] : -1;
    cells[FAULTS] =
        mp_cell_real_if(faults >= (row->for_people ? notable_fault_percent : 0), faults);
}

/* The kernel may do nearly all the work on an object, which then has no sample of its own. */
static void add_faulted_sites(struct mp_query *query, GArray *groups, void *context)
{
    const struct site_objects *members = context;
    for (uint32_t id = 1; members->faults->is_known && id <= mp_sites_count(query->sites); id++) {
        if (!members->heaviest[id] && members->faults->site_percents[id] >= notable_fault_percent)
            g_array_append_vals(groups, &(struct mp_group_totals){.key = id}, 1);
    }
}

static bool render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    bool by_block = request->options->by_block;
    uint32_t fields = MP_NEED(STACK) | (by_block ? MP_NEED(BLOCK) : 0);
    g_autofree uint32_t *samples = g_new0(uint32_t, query->profile->objects->len);
    g_autofree const struct mp_object **heaviest =
        g_new0(const struct mp_object *, mp_sites_count(query->sites) + 1);
    g_autofree struct whole_stack *stacks =
        g_new0(struct whole_stack, query->profile->objects->len);
    mp_query_keep(query, mp_waiting_fields(query) | mp_group_fields(query));
    if (!mp_footprints_start(query, request->err) || !mp_waiting_of(query, request->err))
        return false;
    struct site_objects members = {samples, heaviest, stacks, mp_fault_time_of(query, request->err),
                                   mp_timings_of(query, request->err)};
    if (!members.faults)
        return false;
    struct mp_ranking ranking = {
        .grouping = {fields, key_of, .part = MP_PART_ACCESSOR, join_site, &members},
        .listing = {columns, by_block ? COLUMNS : PID, .describe = describe,
                    .if_empty =
                        "No sample fell on an object; --view functions shows where the time went."},
        .orders = mp_waiting_first,
        .subject = by_block ? MP_WAITING_OF_BLOCK : MP_WAITING_OF_DATA,
        .add_groups = by_block ? NULL : add_faulted_sites,
        .hides_samples = true,
    };
    return mp_ranking_render(&ranking, request);
}

const struct mp_view mp_objects_view = {
    .name = "objects",
    .summary = "allocation sites, globals, stacks and files; --sort waiting or time",
    .render = render,
    .orders = mp_waiting_first,
};
