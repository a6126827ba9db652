/* view_sharing.c: contended cache lines. Programs get a row for each line, with lists that have an
 * entry for each side; people get a row for each side. */
#include "report/analysis/left_out.h"
#include "report/analysis/sharing.h"
#include "report/view/ranking.h"
#include "util/units.h"

#include <inttypes.h>

enum { MOST_SIDES_SHOWN = 6 };

enum {
    PERCENT,
    SAMPLES,
    VERDICT,
    TID,
    ACCESS,
    FIELD,
    SOURCE,
    OBJECT,
    TYPE,
    ADDRESS,
    HITM,
    THREAD_COUNT,
    BETWEEN_PROCESSES,
    THREADS,
    ACCESSES,
    FIELDS,
    SOURCES,
    OBJECTS,
    COLUMNS,
    FIRST_LIST = THREADS
};

static const struct mp_column columns[COLUMNS] = {
    [PERCENT] = {"percent", "share", MP_CELL_PERCENT},
    [SAMPLES] = {"samples", NULL, MP_CELL_COUNT},
    [VERDICT] = {"verdict", "sharing", MP_CELL_TEXT},
    [TID] = {NULL, "tid", MP_CELL_ID},
    [ACCESS] = {NULL, "access", MP_CELL_TEXT},
    [FIELD] = {NULL, "field", MP_CELL_TEXT},
    [SOURCE] = {NULL, "code", MP_CELL_SYMBOL},
    [OBJECT] = {"object", "object", MP_CELL_SYMBOL},
    [TYPE] = {"type", NULL, MP_CELL_SYMBOL},
    [ADDRESS] = {"address", NULL, MP_CELL_ADDRESS},
    [HITM] = {"hitm", NULL, MP_CELL_COUNT},
    [THREAD_COUNT] = {"thread_count", NULL, MP_CELL_COUNT},
    [BETWEEN_PROCESSES] = {"between_processes", NULL, MP_CELL_FLAG},
    [THREADS] = {"threads", NULL, MP_CELL_SYMBOLS},
    [ACCESSES] = {"accesses", NULL, MP_CELL_SYMBOLS},
    [FIELDS] = {"fields", NULL, MP_CELL_SYMBOLS},
    [SOURCES] = {"sources", NULL, MP_CELL_SYMBOLS},
    [OBJECTS] = {"objects", NULL, MP_CELL_SYMBOLS},
};

static const struct mp_line_user *side_of(const struct mp_shared_line *line, size_t index)
{
    return &g_array_index(line->users, struct mp_line_user, index);
}

static const char *access_of(const struct mp_shared_line *line, const struct mp_line_user *side)
{
    if (line->verdict == MP_VERDICT_WAITING)
        return "spins";
    return side->locked ? "atomic" : side->weight.stores ? "writes" : "reads";
}

static char *spell_field(const struct mp_line_user *side)
{
    if (side->field)
        return g_strdup(side->field);
    return side->offset >= 0 ? g_strdup_printf("+%" PRId64, side->offset) : g_strdup("");
}

static char *spell_source(const struct mp_frame *frame)
{
    if (!frame->file)
        return g_strdup(frame->function->name);
    g_autofree char *file = g_path_get_basename(frame->file);
    return g_strdup_printf("%s (%s:%u)", frame->function->name, file, frame->line);
}

static void describe_line(const struct mp_query *query, const struct mp_shared_line *line,
                          struct mp_cell *cells)
{
    const struct mp_line_user *top = side_of(line, 0);
    cells[PERCENT] = mp_cell_real_if(true, mp_weight_percent(query, &line->weight));
    cells[SAMPLES] = mp_cell_number(line->weight.samples);
    cells[VERDICT] = mp_cell_text(mp_verdict_name(line->verdict));
    cells[OBJECT] = mp_cell_text(top->site ? top->site->name : "(address not sampled)");
    cells[TYPE] = mp_cell_text(top->type ? top->type->name : NULL);
    cells[ADDRESS] = mp_cell_number_if(top->site, top->address / MP_LINE_BYTES * MP_LINE_BYTES);
    cells[HITM] = mp_cell_number_if(query->kind == MP_SAMPLES_ACCESSES, line->hitms);
    cells[THREAD_COUNT] = mp_cell_number(line->thread_count);
    cells[BETWEEN_PROCESSES] = mp_cell_number(line->between_processes);
}

static void give_lists(const struct mp_shared_line *line, struct mp_cell *cells,
                       struct mp_sink *sink)
{
    GPtrArray *lists[COLUMNS];
    for (int column = FIRST_LIST; column < COLUMNS; column++) {
        lists[column] = g_ptr_array_new_with_free_func(g_free);
        cells[column] = mp_cell_list(lists[column]);
    }
    for (size_t i = 0; i < line->users->len; i++) {
        const struct mp_line_user *side = side_of(line, i);
        g_ptr_array_add(lists[THREADS], g_strdup_printf("%d", side->thread->tid));
        g_ptr_array_add(lists[ACCESSES], g_strdup(access_of(line, side)));
        g_ptr_array_add(lists[FIELDS], spell_field(side));
        g_ptr_array_add(lists[SOURCES], spell_source(side->frame));
        g_ptr_array_add(lists[OBJECTS], g_strdup(side->site ? side->site->name : ""));
    }
    sink->row(sink, cells);
    for (int column = FIRST_LIST; column < COLUMNS; column++)
        g_ptr_array_unref(lists[column]);
}

static void give_sides(const struct mp_shared_line *line, struct mp_cell *cells,
                       struct mp_sink *sink)
{
    size_t shown = MIN(line->users->len, MOST_SIDES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct mp_line_user *side = side_of(line, i);
        g_autofree char *field = spell_field(side), *source = spell_source(side->frame);
        cells[TID] = mp_cell_number(side->thread->tid);
        cells[ACCESS] = mp_cell_text(access_of(line, side));
        cells[FIELD] = mp_cell_text(field);
        cells[SOURCE] = mp_cell_text(source);
        if (side->site && (i == 0 || line->between_blocks)) {
            cells[OBJECT] = mp_cell_text(side->site->name);
            cells[OBJECT].aside = side->field ? side->type->name : NULL;
        }
        sink->row(sink, cells);
        memset(cells, 0, COLUMNS * sizeof *cells);
    }
    if (shown < line->users->len) {
        g_autofree char *rest = g_strdup_printf("and %zu more, %u threads in all",
                                                line->users->len - shown, line->thread_count);
        cells[SOURCE] = mp_cell_text(rest);
        sink->row(sink, cells);
    }
}

static void write_note(GString *note, const struct mp_query *query,
                       const struct mp_sharing *sharing)
{
    const char *why_empty = mp_ranking_why_no_samples(query);
    if (!why_empty && query->kind == MP_SAMPLES_FAULTS)
        why_empty = "Page faults cannot show contention; record with another source.";
    if (why_empty) {
        g_string_append(note, why_empty);
        return;
    }
    bool saw_all = !sharing->left_out && !query->totals.unsampled && !query->lost_samples &&
                   query->totals.selected == query->totals.recorded;
    if (sharing->lines->len == 0)
        g_string_append(note, !saw_all || sharing->undecided
                                  ? "No verdict, but contention is not ruled out."
                                  : "No cache line was sampled in use by two threads at once, "
                                    "with one writing.");
    if (sharing->undecided)
        g_string_append_printf(note,
                               "%sLines that one thread wrote and another used, but not provably "
                               "at the same time: %s.",
                               note->len ? " " : "", mp_spell_count(sharing->undecided).text);
    mp_left_out_append(note, query, sharing->left_out);
}

static bool render(struct mp_query *query, const struct mp_view_options *options,
                   struct mp_sink *sink, struct mp_error *err)
{
    const struct mp_sharing *sharing = mp_sharing_of(query, err);
    if (!sharing)
        return false;
    size_t count = sharing->lines->len, shown = mp_view_limit(options, count);
    g_autoptr(GString) note = g_string_new(NULL);
    write_note(note, query, sharing);
    struct mp_table table = {columns, COLUMNS, count - shown, note->len ? note->str : NULL};
    sink->begin(sink, &table);
    for (size_t i = 0; i < shown; i++) {
        const struct mp_shared_line *line =
            &g_array_index(sharing->lines, struct mp_shared_line, i);
        struct mp_cell cells[COLUMNS] = {0};
        describe_line(query, line, cells);
        if (sink->for_people)
            give_sides(line, cells, sink);
        else
            give_lists(line, cells, sink);
    }
    sink->end(sink);
    return true;
}

const struct mp_view mp_sharing_view = {
    .name = "sharing",
    .summary = "cache lines that threads contend for: false and true sharing, and spin-waits",
    .render = render,
};
