#include "report/query/scan.h"

#include "capture/reader.h"
#include "capture/schema.h"
#include "report/query/sample_store.h"

#include <inttypes.h>

enum { SAMPLES_PER_PROGRESS = 1 << 16 };

/* In the order of enum mp_field. */
static const char *const column_names[MP_FIELD_COUNT] = {
    "time_ns",
    "thread_id",
    "cpu",
    "ip",
    "stack_id",
    "resolution",
    "reason",
    "address",
    "region_id",
    "object_id",
    "block_id",
    "offset",
    "size",
    "direction",
    "locked",
    "base_register",
    "displacement",
    "latency",
    "level",
    "tlb",
    "snoop",
    "remote",
    "physical_address",
    (MP_PAGE_NODE_SQL),
};

const char *const mp_resolution_names[MP_RESOLUTION_COUNT] = {"exact", "object", "estimated",
                                                              "compute", "unknown"};

enum mp_locality mp_sample_locality(const struct mp_profile *profile,
                                    const struct mp_sample *sample)
{
    int32_t cpu_node = mp_profile_cpu_node(profile, sample->cpu);
    if (cpu_node >= 0 && sample->page_node >= 0)
        return cpu_node == sample->page_node ? MP_LOCALITY_LOCAL : MP_LOCALITY_REMOTE;
    if (sample->access.remote)
        return MP_LOCALITY_REMOTE;
    /* A hit in a cache says nothing of where the memory is. */
    return sample->access.level == MP_LEVEL_DRAM ? MP_LOCALITY_LOCAL : MP_LOCALITY_UNKNOWN;
}

struct pass {
    const struct mp_profile *profile;
    const struct mp_scan *scan;
    mp_sample_visitor *visit;
    void *context;
    uint32_t visited_fields;
    struct mp_sample blank;
    uint64_t done, total, visited;
    struct mp_column_batch batch;
    /* What is read from the capture. */
    uint32_t read_fields;
    enum mp_field field_of_column[MP_FIELD_COUNT];
    int column_count;
    struct mp_column_cache *filling; /* may be NULL */
    bool stopped;
};

/* Codes index arrays, so one from a damaged or newer capture must not pass the limit. */
static uint8_t code_or(int64_t value, int limit, uint8_t fallback)
{
    return value >= 0 && value < limit ? (uint8_t)value : fallback;
}

static void set_field(const struct mp_profile *profile, struct mp_sample *sample,
                      enum mp_field field, int64_t value)
{
    struct mp_access *access = &sample->access;
    /* clang-format off */
    switch (field) {
    case MP_FIELD_TIME:   sample->time_ns = value; break;
    case MP_FIELD_THREAD: sample->thread = mp_profile_thread(profile, value); break;
    case MP_FIELD_CPU:    sample->cpu = (int32_t)value; break;
    case MP_FIELD_IP:     sample->ip = value; break;
    case MP_FIELD_STACK:  sample->stack = mp_profile_stack(profile, value); break;
    case MP_FIELD_REGION: sample->region = mp_catalog_find(profile->regions, value); break;
    case MP_FIELD_OBJECT: sample->object = mp_catalog_find(profile->objects, value); break;
    case MP_FIELD_BLOCK:  sample->block_id = value; break;
    case MP_FIELD_OFFSET: sample->offset = value; break;
    case MP_FIELD_PAGE_NODE: sample->page_node = (int32_t)value; break;
    case MP_FIELD_RESOLUTION:
        access->resolution = code_or(value, MP_RESOLUTION_COUNT, MP_RESOLUTION_UNKNOWN); break;
    case MP_FIELD_REASON:    access->reason = code_or(value, MP_REASON_COUNT, 0); break;
    case MP_FIELD_ADDRESS:   access->address = value; sample->has_address = true; break;
    case MP_FIELD_SIZE:      access->size_bytes = value; break;
    case MP_FIELD_DIRECTION: access->direction = code_or(value, 2 * MP_DIRECTION_STORE, 0); break;
    case MP_FIELD_LOCKED:    access->locked = value; break;
    case MP_FIELD_LATENCY:   access->latency_cycles = value; access->has_latency = true; break;
    case MP_FIELD_LEVEL:     access->level = code_or(value, MP_LEVEL_COUNT, 0); break;
    case MP_FIELD_TLB:       access->tlb = code_or(value, MP_TLB_COUNT, 0); break;
    case MP_FIELD_SNOOP:     access->snoop = code_or(value, MP_SNOOP_COUNT, 0); break;
    case MP_FIELD_REMOTE:    access->remote = value; break;
    case MP_FIELD_BASE_REGISTER:    access->base_register = (int8_t)value; break;
    case MP_FIELD_DISPLACEMENT:     access->displacement = value; break;
    case MP_FIELD_PHYSICAL_ADDRESS: access->physical_address = value; break;
    case MP_FIELD_COUNT: break;
    }
    /* clang-format on */
}

static bool visit_sample(struct pass *pass, const struct mp_sample *sample)
{
    const struct mp_progress_hook *progress = &pass->scan->progress;
    if (++pass->done % SAMPLES_PER_PROGRESS == 0 && progress->advance)
        progress->advance(progress->context, pass->done, pass->total);
    const struct mp_filter *filter = pass->scan->filter;
    if (filter && !filter->accepts(sample, filter->context))
        return true;
    return pass->visit(sample, pass->context) && ++pass->visited != pass->scan->limit;
}

/* Stacks are too many for the cache. Looking up a batch of them lets the misses overlap. */
static void visit_batch(struct pass *pass)
{
    struct mp_sample samples[MP_COLUMN_BATCH_SAMPLES];
    size_t count = pass->batch.count;
    for (size_t i = 0; i < count; i++)
        samples[i] = pass->blank;
    for (uint32_t fields = pass->visited_fields; fields && count > 0; fields &= fields - 1) {
        enum mp_field field = __builtin_ctz(fields);
        const struct mp_column_part *part = &pass->batch.columns[field];
        for (uint64_t rest = part->known; rest; rest &= rest - 1) {
            int i = __builtin_ctzll(rest);
            set_field(pass->profile, &samples[i], field, part->values[i]);
        }
    }
    for (size_t i = 0; pass->visited_fields & MP_NEED(STACK) && i < count; i++)
        __builtin_prefetch(mp_location_outermost(samples[i].stack->location));
    for (size_t i = 0; i < count && !pass->stopped; i++)
        pass->stopped = !visit_sample(pass, &samples[i]);
}

static void finish_batch(struct pass *pass)
{
    if (pass->filling)
        mp_column_cache_add(pass->filling, pass->read_fields, &pass->batch);
    visit_batch(pass);
    pass->batch.count = 0;
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++)
        pass->batch.columns[field].known = 0;
}

static bool take_values(sqlite3_value **values, void *context)
{
    struct pass *pass = context;
    size_t row = pass->batch.count++;
    for (int column = 0; column < pass->column_count; column++) {
        if (sqlite3_value_type(values[column]) != SQLITE_INTEGER)
            continue;
        struct mp_column_part *part = &pass->batch.columns[pass->field_of_column[column]];
        part->values[row] = sqlite3_value_int64(values[column]);
        part->known |= UINT64_C(1) << row;
    }
    if (pass->batch.count == MP_COLUMN_BATCH_SAMPLES)
        finish_batch(pass);
    return !pass->stopped;
}

static bool take_row(sqlite3_stmt *row, void *context)
{
    sqlite3_value *values[MP_FIELD_COUNT] = {0};
    for (int column = 0; column < ((struct pass *)context)->column_count; column++)
        values[column] = sqlite3_column_value(row, column);
    return take_values(values, context);
}

static bool read_rows(struct pass *pass, const char *columns, const char *table,
                      struct mp_error *err)
{
    const struct mp_scan *scan = pass->scan;
    if (!scan->sort_by_time)
        return mp_reader_sweep(pass->profile->reader, columns, table, take_values, pass, err);
    /* A limit spares most of the sort. */
    g_autofree char *sql =
        g_strdup_printf("SELECT %s FROM %s ORDER BY time_ns LIMIT %" PRId64, columns, table,
                        scan->limit > 0 && !scan->filter ? (int64_t)scan->limit : -1);
    return mp_reader_each(pass->profile->reader, sql, take_row, pass, err);
}

static bool take_total(sqlite3_stmt *row, void *context)
{
    ((struct pass *)context)->total = sqlite3_column_int64(row, 0);
    return false;
}

static bool read_capture(struct pass *pass, struct mp_error *err)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    for (enum mp_field field = 0; field < MP_FIELD_COUNT; field++) {
        if (pass->read_fields & UINT32_C(1) << field) {
            g_string_append_printf(columns, "%s%s", pass->column_count ? ", " : "",
                                   column_names[field]);
            pass->field_of_column[pass->column_count++] = field;
        }
    }
    const char *table = pass->scan->first_touch ? "first_touch s" : "sample s";
    g_autofree char *count_sql = g_strconcat("SELECT max(rowid) FROM ", table, NULL);
    if (!mp_reader_each(pass->profile->reader, count_sql, take_total, pass, err) ||
        !read_rows(pass, columns->len ? columns->str : "NULL", table, err))
        return false;
    finish_batch(pass);
    return true;
}

static bool fill_shelf(struct pass *pass, struct mp_column_cache *shelf, struct mp_error *err)
{
    pass->read_fields |= shelf->wanted | shelf->fields;
    pass->filling = shelf;
    mp_column_cache_empty(shelf);
    bool read = read_capture(pass, err);
    if (read && !pass->stopped)
        shelf->fields = pass->read_fields;
    else
        mp_column_cache_empty(shelf);
    return read;
}

static void read_shelf(struct pass *pass, const struct mp_column_cache *shelf)
{
    struct mp_column_cursor cursor = {0};
    pass->total = shelf->count;
    while (!pass->stopped &&
           mp_column_cache_take(shelf, pass->visited_fields, &cursor, &pass->batch))
        visit_batch(pass);
}

bool mp_scan_run(const struct mp_profile *profile, const struct mp_scan *scan,
                 mp_sample_visitor *visit, void *context, struct mp_error *err)
{
    uint32_t fields = scan->fields | (scan->filter ? scan->filter->fields : 0);
    struct pass pass = {.profile = profile,
                        .scan = scan,
                        .visit = visit,
                        .context = context,
                        .visited_fields = fields,
                        .read_fields = fields};
    pass.blank = (struct mp_sample){
        .thread = mp_profile_thread(profile, 0),
        .stack = mp_profile_stack(profile, 0),
        .cpu = -1,
        .page_node = -1,
        .offset = -1,
        .access = {.resolution = MP_RESOLUTION_UNKNOWN, .base_register = MP_NO_REGISTER},
    };
    struct mp_column_cache *shelf = scan->shelf;
    if (!shelf || !shelf->wanted || scan->sort_by_time)
        return read_capture(&pass, err);
    if (!shelf->fields || fields & ~shelf->fields)
        return fill_shelf(&pass, shelf, err);
    read_shelf(&pass, shelf);
    return true;
}
