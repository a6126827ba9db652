/* view_sharing.c: contended cache lines. Programs get a row for each line, with lists that have an
 * entry for each user; people get a row for each user. */
#include "report/analysis/sharing.h"
#include "report/view/listing.h"
#include "util/units.h"

#include <inttypes.h>

enum { MOST_USERS_SHOWN = 6 };

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_WEIGHT_COLUMNS(COLUMN, NULL)                                                                \
    COLUMN(VERDICT, "verdict", "sharing", MP_CELL_TEXT)                                            \
    COLUMN(TID, NULL, "tid", MP_CELL_ID)                                                           \
    COLUMN(ACCESS, NULL, "access", MP_CELL_TEXT)                                                   \
    COLUMN(FIELD, NULL, "field", MP_CELL_TEXT)                                                     \
    COLUMN(SOURCE, NULL, "code", MP_CELL_SYMBOL)                                                   \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)                                             \
    COLUMN(TYPE, "type", NULL, MP_CELL_SYMBOL)                                                     \
    COLUMN(ADDRESS, "address", NULL, MP_CELL_ADDRESS)                                              \
    COLUMN(HITM, "hitm", NULL, MP_CELL_COUNT)                                                      \
    COLUMN(THREAD_COUNT, "thread_count", NULL, MP_CELL_COUNT)                                      \
    COLUMN(BETWEEN_PROCESSES, "between_processes", NULL, MP_CELL_FLAG)                             \
    COLUMN(THREADS, "threads", NULL, MP_CELL_SYMBOLS)                                              \
    COLUMN(ACCESSES, "accesses", NULL, MP_CELL_SYMBOLS)                                            \
    COLUMN(FIELDS, "fields", NULL, MP_CELL_SYMBOLS)                                                \
    COLUMN(SOURCES, "sources", NULL, MP_CELL_SYMBOLS)                                              \
    COLUMN(OBJECTS, "objects", NULL, MP_CELL_SYMBOLS)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static const char *access_of(const struct mp_shared_line *line, const struct mp_line_user *user)
{
    if (line->verdict == MP_VERDICT_WAITING)
        return "spins";
    return user->locked ? "atomic" : user->weight.stores ? "writes" : "reads";
}

static struct mp_cell field_cell(struct mp_row *row, const struct mp_line_user *user)
{
    if (user->field)
        return mp_cell_text(user->field);
    return user->offset >= 0 ? mp_row_text(row, "+%" PRId64, user->offset) : mp_cell_text("");
}

static struct mp_cell source_cell(struct mp_row *row, const struct mp_frame *frame)
{
    if (!frame->file)
        return mp_function_cell(row, frame->function);
    g_autofree char *file = g_path_get_basename(frame->file);
    return mp_row_text(row, "%s (%s:%u)", frame->function->name, file, frame->line);
}

static void describe_users_as_lists(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_shared_line *line = row->item;
    GPtrArray *lists[COLUMNS];
    for (int column = THREADS; column <= OBJECTS; column++) {
        lists[column] = mp_row_list(row);
        cells[column] = mp_cell_list(lists[column]);
    }
    for (size_t i = 0; i < line->users->len; i++) {
        const struct mp_line_user *user = mp_line_user_at(line, i);
        g_ptr_array_add(lists[THREADS], (char *)mp_row_text(row, "%d", user->thread->tid).text);
        g_ptr_array_add(lists[ACCESSES], (char *)access_of(line, user));
        g_ptr_array_add(lists[FIELDS], (char *)field_cell(row, user).text);
        g_ptr_array_add(lists[SOURCES], (char *)source_cell(row, user->frame).text);
        g_ptr_array_add(lists[OBJECTS], (char *)(user->site ? user->site->name : ""));
    }
}

static void describe_users_as_rows(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_shared_line *line = row->item;
    size_t shown = MIN(line->users->len, MOST_USERS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct mp_line_user *user = mp_line_user_at(line, i);
        cells[TID] = mp_cell_number(user->thread->tid);
        cells[ACCESS] = mp_cell_text(access_of(line, user));
        cells[FIELD] = field_cell(row, user);
        cells[SOURCE] = source_cell(row, user->frame);
        if (user->site && (i == 0 || line->between_blocks)) {
            cells[OBJECT] = mp_compact_site_cell(row, user->site);
            cells[OBJECT].aside = user->field ? user->type->name : NULL;
        }
        if (i + 1 < line->users->len)
            mp_row_next(row);
    }
    if (shown < line->users->len)
        cells[SOURCE] = mp_row_text(row, "and %zu more, %u threads in all",
                                    line->users->len - shown, line->thread_count);
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_shared_line *line = row->item;
    const struct mp_line_user *top = mp_line_user_at(line, 0);
    mp_row_set_weight(row, &line->weight);
    cells[VERDICT] = mp_cell_text(mp_verdict_names[line->verdict]);
    cells[OBJECT] = mp_cell_text(top->site ? top->site->name : "(address not sampled)");
    cells[TYPE] = mp_cell_text(top->type ? top->type->name : NULL);
    cells[ADDRESS] = mp_cell_number_if(top->site, top->address / MP_LINE_BYTES * MP_LINE_BYTES);
    cells[HITM] = mp_cell_number_if(row->query->kind == MP_SAMPLES_ACCESSES, line->hitms);
    cells[THREAD_COUNT] = mp_cell_number(line->thread_count);
    cells[BETWEEN_PROCESSES] = mp_cell_number(line->between_processes);
    (row->for_people ? describe_users_as_rows : describe_users_as_lists)(row, cells);
}

static void write_note(GString *note, const struct mp_query *query,
                       const struct mp_sharing *sharing)
{
    if (query->kind == MP_SAMPLES_FAULTS) {
        g_string_append(note, "Page faults cannot show contention; record with another source.");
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
    mp_note_left_out(note, query, sharing->left_out);
}

static bool render(const struct mp_view_request *request)
{
    const struct mp_sharing *sharing = mp_sharing_of(request->query, request->err);
    if (!sharing)
        return false;
    g_autoptr(GString) note = g_string_new(NULL);
    write_note(note, request->query, sharing);
    struct mp_listing listing = {columns, COLUMNS, sharing->lines, describe,
                                 .note = note->len ? note->str : NULL};
    return mp_listing_render(&listing, request);
}

const struct mp_view mp_sharing_view = {
    .name = "sharing",
    .summary = "cache lines that threads contend for: false and true sharing, and spin-waits",
    .render = render,
};
