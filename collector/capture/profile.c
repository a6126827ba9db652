#include "capture/profile.h"

#include "capture/column_reader.h"
#include "util/search.h"

#include <string.h>

enum { BLOCK_COLUMN_COUNT = 7 }; /* in MP_BLOCK_COLUMNS */

static const struct mp_fact *find_fact(const GArray *facts, const char *key)
{
    for (size_t i = 0; i < facts->len; i++) {
        const struct mp_fact *fact = &g_array_index(facts, struct mp_fact, i);
        if (strcmp(fact->key, key) == 0)
            return fact;
    }
    return NULL;
}

const struct mp_fact *mp_profile_fact(const struct mp_profile *profile, const char *key)
{
    return find_fact(profile->facts, key);
}

const char *mp_profile_text(const struct mp_profile *profile, const char *key)
{
    const struct mp_fact *fact = find_fact(profile->facts, key);
    return fact ? fact->text : NULL;
}

int64_t mp_profile_number(const struct mp_profile *profile, const char *key, int64_t fallback)
{
    const struct mp_fact *fact = find_fact(profile->facts, key);
    return fact && fact->is_number ? fact->number : fallback;
}

double mp_profile_cpu_ns(const struct mp_profile *profile)
{
    int64_t user_ns = mp_profile_number(profile, "user_ns", -1);
    int64_t system_ns = mp_profile_number(profile, "system_ns", -1);
    return user_ns >= 0 && system_ns >= 0 ? (double)user_ns + (double)system_ns : 0;
}

uint64_t mp_profile_loss(const struct mp_profile *profile, enum mp_loss kind)
{
    const struct mp_fact *fact = find_fact(profile->losses, mp_loss_name(kind));
    return fact ? fact->number : 0;
}

const char *mp_profile_term(const struct mp_profile *profile, enum mp_term term, uint8_t code)
{
    if (code == 0)
        return NULL;
    return profile->terms[term][code] ? profile->terms[term][code] : "?";
}

int32_t mp_profile_cpu_node(const struct mp_profile *profile, int32_t cpu)
{
    const GArray *nodes = profile->cpu_nodes;
    return cpu >= 0 && (size_t)cpu < nodes->len ? g_array_index(nodes, int32_t, cpu) : -1;
}

static bool is_mark_by(const void *marks, size_t index, const void *key)
{
    const struct mp_mark *mark = (const struct mp_mark *)marks + index, *moment = key;
    return mark->process_id != moment->process_id ? mark->process_id < moment->process_id
                                                  : mark->time_ns <= moment->time_ns;
}

const struct mp_mark *mp_profile_phase(const struct mp_profile *profile,
                                       const struct mp_process *process, uint64_t time_ns)
{
    const struct mp_mark *marks = (const void *)profile->marks->data;
    size_t low = mp_count_before(marks, profile->marks->len, is_mark_by,
                                 &(struct mp_mark){.process_id = process->id, .time_ns = time_ns});
    return low > 0 && marks[low - 1].process_id == process->id ? &marks[low - 1] : NULL;
}

static struct mp_block make_block(const struct mp_profile *profile, const int64_t *values)
{
    return (struct mp_block){
        .id = (uint32_t)values[0],
        .object = MP_ID_ARRAY_FIND(profile->objects, struct mp_object, values[1]),
        .thread = MP_ID_ARRAY_FIND(profile->threads, struct mp_thread, values[2]),
        .address = values[3],
        .bytes = values[4],
        .start_ns = values[5],
        .end_ns = values[6],
    };
}

bool mp_profile_block(const struct mp_profile *profile, uint32_t id, struct mp_block *block,
                      struct mp_error *err)
{
    sqlite3_stmt *row = profile->block_query;
    sqlite3_reset(row);
    sqlite3_bind_int64(row, 1, id);
    int code = sqlite3_step(row);
    *block = (struct mp_block){0};
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE || mp_reader_fail(profile->reader, err);
    int64_t values[BLOCK_COLUMN_COUNT];
    for (int i = 0; i < BLOCK_COLUMN_COUNT; i++)
        values[i] = sqlite3_column_int64(row, i);
    *block = make_block(profile, values);
    return true;
}

struct block_loading {
    const struct mp_profile *profile;
    GArray *blocks;
};

static bool add_blocks(const struct mp_column_batch *batch, void *context)
{
    const struct block_loading *loading = context;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t values[BLOCK_COLUMN_COUNT];
        for (int i = 0; i < BLOCK_COLUMN_COUNT; i++)
            values[i] = batch->values[i][row];
        struct mp_block *block = mp_id_array_add(loading->blocks, values[0]);
        if (block)
            *block = make_block(loading->profile, values);
    }
    return true;
}

GArray *mp_profile_load_blocks(const struct mp_profile *profile, struct mp_error *err)
{
    g_autoptr(GArray) blocks = mp_id_array_new(sizeof(struct mp_block));
    g_auto(GStrv) names = g_strsplit(MP_BLOCK_COLUMNS, ", ", 0);
    struct mp_column_request request = {"block", (const char *const *)names,
                                        (1 << BLOCK_COLUMN_COUNT) - 1, add_blocks,
                                        &(struct block_loading){profile, blocks}};
    return mp_columns_read(profile->reader, &request, err) ? g_steal_pointer(&blocks) : NULL;
}

void mp_allocations_add(struct mp_allocations *sum, const struct mp_allocations *part)
{
    sum->calls += part->calls;
    sum->bytes += part->bytes;
    sum->peak_bytes += part->peak_bytes;
    sum->peak_blocks += part->peak_blocks;
    sum->live_bytes += part->live_bytes;
    sum->live_blocks += part->live_blocks;
    sum->parts += part->parts;
}
