/* view_advice.c: what to change. Programs get a row for each finding, and people paragraphs. */
#include "report/advice/advice.h"
#include "report/view/listing.h"

#include <string.h>

enum { PARAGRAPH_WIDTH = 64, NAMED_OTHERS = 2 };

#define COLUMN_LIST(COLUMN)                                                                        \
    COLUMN(GAIN, "gain_percent", "saves up to", MP_CELL_PERCENT)                                   \
    COLUMN(PERCENT, "percent", NULL, MP_CELL_PERCENT)                                              \
    COLUMN(SAMPLES, "samples", NULL, MP_CELL_COUNT)                                                \
    COLUMN(KIND, "finding", "finding", MP_CELL_TEXT)                                               \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)                                             \
    COLUMN(OTHERS, "other_objects", NULL, MP_CELL_SYMBOLS)                                         \
    COLUMN(CODE, "code", "code", MP_CELL_SYMBOL)                                                   \
    COLUMN(PATH, "file", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(LINE, "line", NULL, MP_CELL_ID)                                                         \
    COLUMN(EVIDENCE, "evidence", "evidence", MP_CELL_TEXT)                                         \
    COLUMN(CHANGE, "change", "change", MP_CELL_TEXT)                                               \
    COLUMN(SETTING, "setting", "without an edit", MP_CELL_TEXT)                                    \
    COLUMN(TRY, "try", NULL, MP_CELL_TEXT)                                                         \
    COLUMN(VARIABLE, "variable", NULL, MP_CELL_TEXT)                                               \
    COLUMN(TYPE, "type", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

enum { SHARE, LABEL, TEXT, PROSE_COLUMNS };
static const struct mp_column prose_columns[PROSE_COLUMNS] = {
    [SHARE] = {NULL, "up to", MP_CELL_PERCENT},
    [LABEL] = {NULL, "", MP_CELL_TEXT},
    [TEXT] = {NULL, "finding", MP_CELL_SYMBOL},
};

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_finding *finding = row->item;
    cells[GAIN] = mp_cell_real_if(true, finding->gain_percent);
    cells[PERCENT] = mp_cell_real_if(true, finding->percent);
    cells[SAMPLES] = mp_cell_number(finding->samples);
    cells[KIND] = mp_cell_text(mp_finding_kind_name(finding->kind));
    cells[OBJECT] = mp_cell_text(finding->site->name);
    cells[VARIABLE] = mp_cell_text(finding->site->variable);
    cells[TYPE] = mp_cell_text(finding->site->type);
    cells[OTHERS] = mp_cell_list(finding->other_sites);
    cells[CODE] = mp_cell_text(finding->code);
    cells[PATH] = mp_cell_text(finding->frame->file);
    cells[LINE] = mp_cell_number_if(finding->frame->line, finding->frame->line);
    cells[EVIDENCE] = mp_cell_text(finding->evidence);
    cells[CHANGE] = mp_cell_text(finding->change);
    cells[SETTING] = mp_cell_text(finding->setting);
    /* The HTML report holds these rows, and must not give away the command's arguments. */
    g_autofree char *command = mp_change_command(finding->changes, NULL);
    if (finding->changes)
        cells[TRY] = mp_row_text(row, "%s", command);
}

static void add_paragraph(struct mp_row *row, struct mp_cell *cells, const char *label,
                          const char *text)
{
    for (; *text; label = NULL) {
        size_t length = strcspn(text, " ");
        while (text[length] && length + 1 + strcspn(text + length + 1, " ") <= PARAGRAPH_WIDTH)
            length += 1 + strcspn(text + length + 1, " ");
        mp_row_next(row);
        cells[LABEL] = mp_cell_text(label);
        cells[TEXT] = mp_row_text(row, "%.*s", (int)length, text);
        text += length + (text[length] == ' ');
    }
}

static void describe_in_prose(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_finding *finding = row->item;
    cells[SHARE] = mp_cell_real_if(true, finding->gain_percent);
    cells[TEXT] = mp_cell_text(mp_finding_kind_name(finding->kind));
    mp_row_next(row);
    cells[LABEL] = mp_cell_text("in");
    cells[TEXT] = mp_site_cell(finding->site);
    guint others = finding->other_sites->len;
    for (guint i = 0; i < MIN(others, NAMED_OTHERS + 1); i++) {
        mp_row_next(row);
        cells[LABEL] = mp_cell_text(i == 0 ? "and" : NULL);
        cells[TEXT] = i == NAMED_OTHERS && others > i + 1
                          ? mp_row_text(row, "%u more", others - i)
                          : mp_cell_text(finding->other_sites->pdata[i]);
    }
    mp_row_next(row);
    cells[LABEL] = mp_cell_text("at");
    cells[TEXT] = mp_cell_text(finding->code);
    add_paragraph(row, cells, "why", finding->evidence);
    add_paragraph(row, cells, "fix", finding->change);
    if (finding->setting) {
        g_autofree char *text =
            g_strconcat("without an edit, run it with ", finding->setting, NULL);
        add_paragraph(row, cells, "or", text);
    }
    if (finding->changes) {
        g_autofree char *command = mp_change_command(finding->changes, row->query->profile);
        mp_row_next(row);
        cells[LABEL] = mp_cell_text("try");
        cells[TEXT] = mp_row_text(row, "%s", command);
    }
}

static bool render(const struct mp_view_request *request)
{
    const struct mp_advice *advice = mp_advice_of(request->query, request->err);
    if (!advice)
        return false;
    g_autofree char *note =
        advice->why_none
            ? g_strdup_printf("No advice: %s.", advice->why_none)
            : g_strdup("Each figure is the most that the fix can save of the CPU time.");
    struct mp_listing rows = {columns, COLUMNS, advice->findings, describe, .note = note};
    struct mp_listing prose = {prose_columns, PROSE_COLUMNS, advice->findings, describe_in_prose,
                               .note = note};
    return mp_listing_render(request->sink->for_people ? &prose : &rows, request);
}

const struct mp_view mp_advice_view = {
    .name = "advice",
    .summary = "what to change, with the evidence and the most that it can save",
    .render = render,
    .further_fields = MP_EVERY_FIELD,
};
