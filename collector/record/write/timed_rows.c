#include "record/write/timed_rows.h"

#include <math.h>

struct summed_row {
    struct mp_timed_row row;
    uint64_t object_id, offset, last_ns;
    uint32_t location_id, traces;
};

struct mp_timed_rows {
    GHashTable *locations; /* ids, by struct mp_place */
    GHashTable *sums;      /* a set of struct summed_row */
};

static guint hash_place(const void *pointer)
{
    const struct mp_place *place = pointer;
    return place->module_id * 65599 + (guint)place->address;
}

static gboolean is_same_place(const void *left, const void *right)
{
    const struct mp_place *a = left, *b = right;
    return a->module_id == b->module_id && a->address == b->address;
}

/* A row that dominates its trace keeps its own time, so that filters by time stay sharp. */
static uint64_t time_key(const struct summed_row *sum)
{
    return sum->row.is_dominant && sum->location_id ? sum->row.access.time_ns : 0;
}

static guint hash_sum(const void *pointer)
{
    const struct summed_row *sum = pointer;
    return ((sum->location_id * 1021 + (guint)sum->object_id) * 61 + sum->row.access.thread_id) *
               31 +
           mp_timed_row_class(&sum->row) + (guint)time_key(sum);
}

static gboolean is_same_sum(const void *left, const void *right)
{
    const struct summed_row *a = left, *b = right;
    return a->location_id == b->location_id && a->object_id == b->object_id &&
           a->row.access.thread_id == b->row.access.thread_id && time_key(a) == time_key(b) &&
           mp_timed_row_class(&a->row) == mp_timed_row_class(&b->row);
}

struct mp_timed_rows *mp_timed_rows_new(void)
{
    struct mp_timed_rows *timed = g_new(struct mp_timed_rows, 1);
    timed->locations = g_hash_table_new_full(hash_place, is_same_place, g_free, NULL);
    timed->sums = g_hash_table_new_full(hash_sum, is_same_sum, g_free, NULL);
    return timed;
}

void mp_timed_rows_free(struct mp_timed_rows *timed)
{
    g_hash_table_unref(timed->locations);
    g_hash_table_unref(timed->sums);
    g_free(timed);
}

/* 0 if the place has not been sampled. */
static uint32_t location_at(const struct mp_timed_rows *timed, struct mp_place place)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(timed->locations, &place));
}

void mp_timed_rows_note_sampled(struct mp_timed_rows *timed, struct mp_place place,
                                uint32_t location_id)
{
    if (!location_at(timed, place))
        g_hash_table_insert(timed->locations, g_memdup2(&place, sizeof place),
                            GUINT_TO_POINTER(location_id));
}

void mp_timed_rows_add(struct mp_timed_rows *timed, const struct mp_timed_row *row,
                       uint64_t object_id, uint64_t offset)
{
    struct summed_row added = {
        *row, object_id, offset, row->access.time_ns, location_at(timed, row->place), 1};
    struct summed_row *sum = g_hash_table_lookup(timed->sums, &added);
    if (!sum) {
        g_hash_table_add(timed->sums, g_memdup2(&added, sizeof added));
        return;
    }
    sum->traces += sum->last_ns != added.last_ns;
    sum->last_ns = added.last_ns;
    mp_timed_row_add(&sum->row, row);
}

static gboolean write_sum(void *key, void *value G_GNUC_UNUSED, void *rows)
{
    const struct summed_row *sum = key;
    const struct mp_timed_row *row = &sum->row;
    enum mp_access_pattern pattern = sum->location_id ? row->pattern : MP_ACCESS_UNKNOWN;
    mp_rows_add(rows, MP_ROW_TIMED_ACCESS, row->access.time_ns, row->access.thread_id,
                mp_cell_nonzero(sum->location_id), sum->object_id, row->access.access.address,
                sum->offset, sum->traces, row->accesses, row->access.access.level,
                llround(row->cycles / row->accesses), llround(row->busy_ns),
                llround(row->waiting_ns), llround(row->queued_ns), mp_cell_nonzero(pattern),
                mp_cell_if(pattern == MP_ACCESS_STRIDE, row->stride), row->used_bytes,
                row->conflicts, mp_cell_nonzero(row->walk_lines));
    return TRUE;
}

void mp_timed_rows_flush(struct mp_timed_rows *timed, struct mp_rows *rows)
{
    g_hash_table_foreach_remove(timed->sums, write_sum, rows);
}
