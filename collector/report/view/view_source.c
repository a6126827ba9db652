/* view_source.c: the program's own hot lines with their text, or else its instructions. */
#include "report/output/cell_text.h"
#include "report/view/annotated_code.h"
#include "report/view/ranking.h"

#include <inttypes.h>
#include <string.h>

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    MP_WAITING_COLUMNS(COLUMN)                                                                     \
    COLUMN(MEMORY, "memory_percent", NULL, MP_CELL_PERCENT)                                        \
    MP_TIMING_COLUMNS(COLUMN, NULL, NULL, NULL)                                                    \
    COLUMN(NAME, "name", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(FUNCTION, "function", NULL, MP_CELL_SYMBOL)                                             \
    COLUMN(OBJECT, "object", NULL, MP_CELL_SYMBOL)                                                 \
    COLUMN(PATH, "file", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(LINE, "line", NULL, MP_CELL_ID)                                                         \
    COLUMN(MODULE, "module", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(ADDRESS, "address", NULL, MP_CELL_ADDRESS)                                              \
    COLUMN(SOURCE, "source", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(TEXT, "text", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

struct function_sum {
    double percent;
    struct mp_waiting_sum waiting;
};

struct source_view {
    /* For people, the ranking writes to this sink, which prints the code instead of a table. */
    struct mp_sink sink;
    const struct mp_view_request *request;
    struct mp_code_files *files;
    GPtrArray *places;     /* struct mp_code_place, by the groups' key */
    GHashTable *keys;      /* by place */
    GHashTable *functions; /* struct function_sum, by function */
    GArray *hot;           /* struct mp_hot_place */
    double unsampled_percent;
};

static unsigned hash_place(const void *pointer)
{
    const struct mp_code_place *place = pointer;
    return g_direct_hash(place->frame->file) + place->frame->line * 31 +
           place->frame->function->id * 65599 + (unsigned)place->address;
}

static gboolean is_same_place(const void *left, const void *right)
{
    const struct mp_code_place *a = left, *b = right;
    return a->frame->file == b->frame->file && a->frame->line == b->frame->line &&
           a->frame->function == b->frame->function && a->address == b->address;
}

static struct mp_code_place place_of(struct source_view *view, const struct mp_stack *stack)
{
    struct mp_stack_step step = mp_sites_own_step(view->request->query->sites, stack);
    struct mp_code_place place = {step.frame, step.location,
                                  .source = mp_code_files_source(view->files, step.frame)};
    if (place.source->text)
        return place;
    const struct mp_module *module = step.frame->function->module;
    place.module = mp_code_files_module(view->files, module);
    /* In [generated] and the like, a capture's addresses are made up from the names. */
    if (module && module->path[0] == '[' && strcmp(module->path, "[vdso]") != 0)
        return place;
    /* A caller's address is the last byte of its call. */
    place.address = step.location == stack->location
                        ? step.location->address
                        : mp_module_file_instruction(place.module, step.location->address);
    return place;
}

static void add_to_function(struct source_view *view, const struct mp_function *function,
                            const struct mp_group_totals *part)
{
    struct function_sum *sum = g_hash_table_lookup(view->functions, function);
    if (!sum) {
        sum = g_new0(struct function_sum, 1);
        g_hash_table_insert(view->functions, (void *)function, sum);
    }
    sum->percent += mp_group_percent(view->request->query, part);
    mp_waiting_sum_add(&sum->waiting, &part->waiting);
}

static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->stack->id;
}

static uint64_t join_place(const struct mp_query *query, const struct mp_group_totals *part,
                           void *context)
{
    struct source_view *view = context;
    struct mp_code_place place =
        place_of(view, mp_profile_stack(query->profile, (int64_t)part->key));
    add_to_function(view, place.frame->function, part);
    void *key;
    if (!g_hash_table_lookup_extended(view->keys, &place, NULL, &key)) {
        void *kept = g_memdup2(&place, sizeof place);
        key = GUINT_TO_POINTER(view->places->len);
        g_ptr_array_add(view->places, kept);
        g_hash_table_insert(view->keys, kept, key);
    }
    return GPOINTER_TO_UINT(key);
}

static char *make_remark(const struct mp_cell *cells)
{
    GString *remark = g_string_new(NULL);
    if (cells[OBJECT].known) {
        g_autofree char *brief = mp_symbol_shorten(cells[OBJECT].text);
        g_string_append(remark, brief ? brief : cells[OBJECT].text);
    }
    mp_aside_append(remark, "", cells[PATTERN_TEXT].text);
    return g_string_free(remark, false);
}

static void keep_for_people(struct source_view *view, const struct mp_code_place *place,
                            const struct mp_cell *cells)
{
    const struct function_sum *sum = g_hash_table_lookup(view->functions, place->frame->function);
    bool by_waiting = mp_sorts_by_waiting(mp_time_first, view->request->options);
    struct mp_hot_place hot = {
        place,          cells[SHARE],
        cells[WAITING], make_remark(cells),
        sum->percent,   by_waiting ? mp_waiting_sum_rank(&sum->waiting) : sum->percent};
    g_array_append_val(view->hot, hot);
}

static void describe_place(struct mp_row *row, const struct mp_code_place *place,
                           struct mp_cell *cells)
{
    static const char *const states[] = {[MP_SOURCE_SHOWN] = "shown",
                                         [MP_SOURCE_MISSING] = "missing",
                                         [MP_SOURCE_CHANGED] = "changed",
                                         [MP_SOURCE_NONE] = "none"};
    const struct mp_frame *frame = place->frame;
    const struct mp_module *module = frame->function->module;
    const struct mp_source_text *source = place->source->text;
    g_autofree char *text = source ? mp_source_text_line(source, frame->line)
                                   : mp_module_file_disassemble(place->module, place->address);
    if (source)
        cells[NAME] = mp_row_text(row, "%s:%u", basename(frame->file), frame->line);
    else if (place->address)
        cells[NAME] = mp_row_text(row, "%s%s0x%" PRIx64, module ? module->name : "",
                                  module ? "+" : "", place->address);
    else
        cells[NAME] = mp_cell_text(frame->function->name);
    cells[FUNCTION] = mp_cell_text(frame->function->name);
    cells[PATH] = mp_cell_text(frame->file);
    cells[LINE] = mp_cell_number_if(place->source->state != MP_SOURCE_NONE, frame->line);
    cells[MODULE] = mp_cell_text(module ? module->path : NULL);
    cells[ADDRESS] = mp_cell_number_if(place->address, place->address);
    cells[SOURCE] = mp_cell_text(states[place->source->state]);
    if (text)
        cells[TEXT] = mp_row_text(row, "%s", text);
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    struct source_view *view = row->context;
    const struct mp_code_place *place = view->places->pdata[row->group->key];
    cells[MEMORY] = mp_memory_cell(row);
    cells[OBJECT] = mp_main_object_cell(row);
    mp_set_timing_cells(row, cells + MISSES, row->group->evidence);
    if (row->request->sink == &view->sink)
        keep_for_people(view, place, cells);
    else
        describe_place(row, place, cells);
}

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct mp_sink *real = ((struct source_view *)sink)->request->sink;
    real->begin(real, table);
}

/* describe has kept every row but the ranking's own. */
static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    if (cells[SAMPLES].number == 0)
        ((struct source_view *)sink)->unsampled_percent = cells[SHARE].real;
}

static void end(struct mp_sink *sink)
{
    struct source_view *view = (struct source_view *)sink;
    struct mp_sink *real = view->request->sink;
    struct mp_terminal terminal = mp_terminal_detect(real->out);
    mp_annotated_code_print(&terminal, view->hot);
    if (view->hot->len > 0)
        fputc('\n', terminal.out);
    if (view->unsampled_percent > 0)
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, MP_UNSAMPLED_NAME " (%.1f%%)",
                        view->unsampled_percent);
    real->end(real);
}

static void clear_hot(void *hot)
{
    g_free(((struct mp_hot_place *)hot)->remark);
}

static bool render(const struct mp_view_request *request)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) keys = g_hash_table_new(hash_place, is_same_place);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) hot = g_array_new(false, false, sizeof(struct mp_hot_place));
    g_array_set_clear_func(hot, clear_hot);
    struct source_view view = {.sink = {begin, add_row, end, .for_people = true},
                               .request = request,
                               .files = mp_code_files_new(request->query->profile),
                               .places = places,
                               .keys = keys,
                               .functions = functions,
                               .hot = hot};
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK), key_of, .rekey = join_place, .context = &view},
        .listing = {columns, COLUMNS, .describe = describe},
        .orders = mp_time_first,
    };
    struct mp_view_request ranked = *request;
    ranked.sink = request->sink->out ? &view.sink : request->sink;
    bool rendered = mp_ranking_render(&ranking, &ranked);
    mp_code_files_free(view.files);
    return rendered;
}

const struct mp_view mp_source_view = {
    .name = "source",
    .summary = "the hot lines in their context, or else the instructions",
    .render = render,
    .orders = mp_time_first,
    .shows_code = true,
};
