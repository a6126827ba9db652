/* view_advice.c: what to change. A finding is one row, which a terminal gets as wrapped paragraphs.
 */
#include "report/advice/advice.h"
#include "report/view/listing.h"
#include "report/view/ranking.h"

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

static void give_row(const struct mp_finding *finding, struct mp_sink *sink)
{
    sink->row(sink, (struct mp_cell[COLUMNS]){
                        [PERCENT] = mp_cell_real_if(true, finding->percent),
                        [SAMPLES] = mp_cell_number(finding->samples),
                        [KIND] = mp_cell_text(finding->kind),
                        [OBJECT] = mp_cell_text(finding->site->name),
                        [CODE] = mp_cell_text(finding->code),
                        [EVIDENCE] = mp_cell_text(finding->evidence),
                        [CHANGE] = mp_cell_text(finding->change),
                    });
}

static void give_line(const char *label, const char *text, struct mp_sink *sink)
{
    sink->row(sink, (struct mp_cell[PROSE_COLUMNS]){
                        [LABEL] = mp_cell_text(label), [TEXT] = mp_cell_text(text)});
}

static void give_paragraph(const char *label, const char *text, struct mp_sink *sink)
{
    for (; *text; label = NULL) {
        size_t length = strcspn(text, " ");
        while (text[length] && length + 1 + strcspn(text + length + 1, " ") <= PARAGRAPH_WIDTH)
            length += 1 + strcspn(text + length + 1, " ");
        g_autofree char *line = g_strndup(text, length);
        give_line(label, line, sink);
        text += length + (text[length] == ' ');
    }
}

static void give_prose(const struct mp_finding *finding, struct mp_sink *sink)
{
    sink->row(sink,
              (struct mp_cell[PROSE_COLUMNS]){[SHARE] = mp_cell_real_if(true, finding->percent),
                                              [TEXT] = mp_cell_text(finding->kind)});
    sink->row(sink,
              (struct mp_cell[PROSE_COLUMNS]){
                  [LABEL] = mp_cell_text("in"), [TEXT] = mp_listing_site_cell(finding->site)});
    give_line("at", finding->code, sink);
    give_paragraph("why", finding->evidence, sink);
    give_paragraph("fix", finding->change, sink);
}

static char *make_note(const struct mp_query *query, const struct mp_advice *advice)
{
    const char *why_empty = mp_ranking_why_no_samples(query);
    if (why_empty)
        return g_strdup(why_empty);
    return advice->why_none ? g_strdup_printf("No advice: %s.", advice->why_none)
                            : g_strdup("A share is what is at stake; a fix saves a part of it.");
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    struct mp_advice *advice = mp_advice_find(query, err);
    if (!advice)
        return false;
    size_t count = advice->findings->len, shown = mp_view_limit(options, count);
    g_autofree char *note = make_note(query, advice);
    struct mp_table table = {sink->for_people ? prose_columns : columns,
                             sink->for_people ? PROSE_COLUMNS : COLUMNS, count - shown, note};
    sink->begin(sink, &table);
    for (size_t i = 0; i < shown; i++) {
        const struct mp_finding *finding = &g_array_index(advice->findings, struct mp_finding, i);
        (sink->for_people ? give_prose : give_row)(finding, sink);
    }
    sink->end(sink);
    mp_advice_free(advice);
    return true;
}

const struct mp_view mp_advice_view = {
    .name = "advice",
    .summary = "what to change, with the evidence and the share of time at stake",
    .render = render,
};
