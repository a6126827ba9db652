#include "record/track/tracked_process.h"

#include "record/write/late_names.h"
#include "util/clock.h"

enum {
    COMPARED_BYTES = 32,
    CHECK_GAP_US = 100 * 1000,
    CHECK_COST_FACTOR = 50,
    MAX_ADDRESSES = 1 << 20,
    HINT_SAMPLES = 20,
    HINT_PERCENT = 5,
};

struct unnamed_address {
    uint64_t replaced_ns; /* when the code was last seen to have been replaced */
    uint8_t version;      /* how often that was */
    bool has_bytes;
    uint8_t bytes[COMPARED_BYTES];
};

static struct mp_place place_of(struct mp_tracked_process *process, uint64_t address,
                                unsigned version)
{
    struct mp_unnamed_code *code = &process->jit.unnamed;
    if (!code->module_id)
        code->module_id = mp_writer_module(process->tracker->writer, MP_GENERATED_MODULE, NULL, -1,
                                           &process->owner);
    return (struct mp_place){code->module_id,
                             mp_late_key((struct mp_late_code){address, process->row.id, version})};
}

struct mp_place mp_unnamed_code_place(struct mp_tracked_process *process, uint64_t address)
{
    struct mp_unnamed_code *code = &process->jit.unnamed;
    if (!code->by_address && !process->jit.perf_map)
        code->by_address = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    /* A run time that keeps its map up to date has left this code out for good. */
    if (!code->by_address)
        return place_of(process, address, MP_LATE_NEVER);
    struct unnamed_address *entry =
        g_hash_table_lookup(code->by_address, GSIZE_TO_POINTER(address));
    if (!entry && g_hash_table_size(code->by_address) < MAX_ADDRESSES) {
        entry = g_new0(struct unnamed_address, 1);
        entry->has_bytes =
            mp_address_space_read(&process->space, address, entry->bytes, sizeof entry->bytes);
        g_hash_table_insert(code->by_address, GSIZE_TO_POINTER(address), entry);
    }
    if (!entry)
        return place_of(process, address, MP_LATE_NEVER);
    /* Records come some time after their code ran. */
    return place_of(process, address, entry->version - (process->jit.now_ns < entry->replaced_ns));
}

static void check_address(void *address, void *value, void *context)
{
    struct mp_tracked_process *process = context;
    struct unnamed_address *entry = value;
    uint8_t bytes[COMPARED_BYTES];
    if (!entry->has_bytes || entry->version == MP_LATE_NEVER ||
        !mp_address_space_read(&process->space, GPOINTER_TO_SIZE(address), bytes, sizeof bytes))
        return;
    /* A run time patches calls and pointers in code that stays. */
    size_t changed = 0;
    for (size_t i = 0; i < sizeof bytes; i++)
        changed += bytes[i] != entry->bytes[i];
    memcpy(entry->bytes, bytes, sizeof bytes);
    if (changed <= sizeof bytes / 2)
        return;
    entry->replaced_ns = mp_now_ns();
    /* Storing the successor tells `memprof symbolize` too. */
    struct mp_place next = place_of(process, GPOINTER_TO_SIZE(address), ++entry->version);
    mp_writer_stack(process->tracker->writer, &next, 1, false);
}

void mp_unnamed_code_note_sample(struct mp_tracked_process *process, uint64_t ip)
{
    struct mp_unnamed_code *code = &process->jit.unnamed;
    if (!code->by_address)
        return;
    code->samples += !process->jit.perf_map && mp_is_user_address(ip) &&
                     !mp_ranges_find(process->space.loaded_modules, ip);
    int64_t start_us = g_get_monotonic_time();
    if (start_us < code->next_check_us)
        return;
    g_hash_table_foreach(code->by_address, check_address, process);
    int64_t end_us = g_get_monotonic_time();
    code->next_check_us = end_us + MAX(CHECK_GAP_US, (end_us - start_us) * CHECK_COST_FACTOR);
}

/* Returns how many addresses got a name. */
static size_t apply_map(struct mp_tracked_process *process, const struct mp_perf_map *map)
{
    size_t count = 0;
    GHashTableIter next;
    g_hash_table_iter_init(&next, process->jit.unnamed.by_address);
    for (void *key, *value; g_hash_table_iter_next(&next, &key, &value);) {
        const struct unnamed_address *entry = value;
        const struct mp_generated *function = mp_perf_map_find(map, GPOINTER_TO_SIZE(key));
        if (!function || entry->version == MP_LATE_NEVER)
            continue;
        mp_writer_name_place(process->tracker->writer,
                             place_of(process, GPOINTER_TO_SIZE(key), entry->version),
                             function->name);
        count++;
    }
    return count;
}

void mp_unnamed_code_finish(struct mp_tracked_process *process, const struct mp_perf_map *map)
{
    struct mp_unnamed_code *code = &process->jit.unnamed;
    if (!code->by_address)
        return;
    g_hash_table_foreach(code->by_address, check_address, process);
    bool was_named = map && apply_map(process, map) > 0;
    if (code->samples >= HINT_SAMPLES && code->samples * 100 >= process->samples * HINT_PERCENT) {
        g_autofree char *text =
            was_named ? mp_late_limit_warning(process->name)
                      : mp_late_missing_warning(process->name,
                                                mp_language_perf_map_hint(&process->space.notes));
        mp_writer_warn(process->tracker->writer, "%s", text);
    }
    g_clear_pointer(&code->by_address, g_hash_table_unref);
}
