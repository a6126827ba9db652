/* view_source.c: the program's own hot lines with their text, or else its instructions. */
#include "report/view/annotated_code.h"
#include "report/view/hot_code.h"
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

struct source_view {
    /* For people, the ranking writes to this sink, which prints the code instead of a table. */
    struct mp_sink sink;
    const struct mp_view_request *request;
    GArray *hot; /* struct mp_hot_place */
    double unsampled_percent;
};

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct mp_sink *real = ((struct source_view *)sink)->request->sink;
    real->begin(real, table);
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
    struct mp_hot_place hot = mp_hot_code_place(
        row->context, row->group, mp_sorts_by_waiting(mp_time_first, row->request->options));
    if (row->request->sink->begin == begin) {
        g_array_append_val(((struct source_view *)row->request->sink)->hot, hot);
        return;
    }
    cells[MEMORY] = mp_memory_cell(row);
    cells[OBJECT] = mp_main_object_cell(row);
    mp_set_timing_cells(row, cells + MISSES, row->group->evidence);
    describe_place(row, hot.place, cells);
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
    mp_annotated_code_print(&terminal, view->request->query->profile, view->hot);
    if (view->hot->len > 0)
        fputc('\n', terminal.out);
    if (view->unsampled_percent > 0)
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, MP_UNSAMPLED_NAME " (%.1f%%)",
                        view->unsampled_percent);
    real->end(real);
}

static bool render(const struct mp_view_request *request)
{
    struct mp_hot_code *code = mp_hot_code_new(request->query);
    g_autoptr(GArray) hot = g_array_new(false, false, sizeof(struct mp_hot_place));
    struct source_view view = {
        .sink = {begin, add_row, end, .for_people = true}, .request = request, .hot = hot};
    struct mp_ranking ranking = {
        .grouping = mp_hot_code_grouping(code),
        .listing = {columns, COLUMNS, .describe = describe},
        .orders = mp_time_first,
    };
    struct mp_view_request ranked = *request;
    ranked.sink = request->sink->out ? &view.sink : request->sink;
    bool rendered = mp_ranking_render(&ranking, &ranked);
    mp_hot_code_free(code);
    return rendered;
}

const struct mp_view mp_source_view = {
    .name = "source",
    .summary = "the hot lines in their context, or else the instructions",
    .render = render,
    .orders = mp_time_first,
    .shows_code = true,
};
