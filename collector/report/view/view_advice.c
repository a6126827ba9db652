/* view_advice.c: what to change. Programs get a row for each finding, and people paragraphs. */
#include "report/advice/advice.h"
#include "report/view/listing.h"

#include <string.h>

enum { PARAGRAPH_WIDTH = 64 };

enum { PERCENT, SAMPLES, KIND, OBJECT, CODE, EVIDENCE, CHANGE, COLUMNS };
static const struct mp_column columns[COLUMNS] = {
    [PERCENT] = {"percent", "at stake", MP_CELL_PERCENT},
    [SAMPLES] = {"samples", NULL, MP_CELL_COUNT},
    [KIND] = {"finding", "finding", MP_CELL_TEXT},
    [OBJECT] = {"object", "object", MP_CELL_SYMBOL},
    [CODE] = {"code", "code", MP_CELL_SYMBOL},
    [EVIDENCE] = {"evidence", "evidence", MP_CELL_TEXT},
    [CHANGE] = {"change", "change", MP_CELL_TEXT},
};

enum { SHARE, LABEL, TEXT, PROSE_COLUMNS };
static const struct mp_column prose_columns[PROSE_COLUMNS] = {
    [SHARE] = {NULL, "share", MP_CELL_PERCENT},
    [LABEL] = {NULL, "", MP_CELL_TEXT},
    [TEXT] = {NULL, "finding", MP_CELL_SYMBOL},
};

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_finding *finding = row->item;
    cells[PERCENT] = mp_cell_real_if(true, finding->percent);
    cells[SAMPLES] = mp_cell_number(finding->samples);
    cells[KIND] = mp_cell_text(mp_finding_kind_name(finding->kind));
    cells[OBJECT] = mp_cell_text(finding->site->name);
    cells[CODE] = mp_cell_text(finding->code);
    cells[EVIDENCE] = mp_cell_text(finding->evidence);
    cells[CHANGE] = mp_cell_text(finding->change);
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
    cells[SHARE] = mp_cell_real_if(true, finding->percent);
    cells[TEXT] = mp_cell_text(mp_finding_kind_name(finding->kind));
    mp_row_next(row);
    cells[LABEL] = mp_cell_text("in");
    cells[TEXT] = mp_site_cell(finding->site);
    mp_row_next(row);
    cells[LABEL] = mp_cell_text("at");
    cells[TEXT] = mp_cell_text(finding->code);
    add_paragraph(row, cells, "why", finding->evidence);
    add_paragraph(row, cells, "fix", finding->change);
}

static bool render(const struct mp_view_request *request)
{
    const struct mp_advice *advice = mp_advice_of(request->query, request->err);
    if (!advice)
        return false;
    g_autofree char *note =
        advice->why_none ? g_strdup_printf("No advice: %s.", advice->why_none)
                         : g_strdup("A share is what is at stake; a fix saves a part of it.");
    struct mp_listing rows = {columns, COLUMNS, advice->findings, describe, .note = note};
    struct mp_listing prose = {prose_columns, PROSE_COLUMNS, advice->findings, describe_in_prose,
                               .note = note};
    return mp_listing_render(request->sink->for_people ? &prose : &rows, request);
}

const struct mp_view mp_advice_view = {
    .name = "advice",
    .summary = "what to change, with the evidence and the share of time at stake",
    .render = render,
};
