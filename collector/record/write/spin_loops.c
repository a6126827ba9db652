#include "record/write/spin_loops.h"

static void free_spin(void *pointer)
{
    struct mp_spin *spin = pointer;
    g_hash_table_unref(spin->inside);
    g_hash_table_unref(spin->after_pause);
    g_array_unref(spin->location_ids);
    g_free(spin);
}

GHashTable *mp_spin_loops_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_spin);
}

static struct mp_spin *spin_for(GHashTable *spins, uint32_t module_id, uint64_t lowest_address)
{
    g_autofree char *key = g_strdup_printf("%u %jx", module_id, (uintmax_t)lowest_address);
    struct mp_spin *spin = g_hash_table_lookup(spins, key);
    if (!spin) {
        spin = g_new(struct mp_spin, 1);
        *spin = (struct mp_spin){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                                 g_array_new(FALSE, FALSE, sizeof(uint32_t)), .waits = true};
        g_hash_table_insert(spins, g_steal_pointer(&key), spin);
    }
    return spin;
}

struct mp_spin *mp_spin_loops_join(GHashTable *spins, uint32_t module_id, uint32_t location_id,
                                   const struct mp_mapped_instruction *site)
{
    struct mp_mapped_instruction loop[MP_DATA_FLOW_SHORT_LOOP];
    size_t length = mp_data_flow_loop(site, loop, G_N_ELEMENTS(loop));
    uint64_t lowest = site->instruction->address;
    for (size_t i = 0; i < length; i++)
        lowest = MIN(lowest, loop[i].instruction->address);
    struct mp_spin *spin = spin_for(spins, module_id, lowest);
    g_array_append_val(spin->location_ids, location_id);
    for (size_t i = 0; i < length; i++) {
        const struct mp_instruction *at = loop[i].instruction;
        if (!at->locked) /* a thread that tries to take the lock has stopped waiting */
            g_hash_table_add(spin->inside, GSIZE_TO_POINTER(at->address));
        if (at->pauses)
            g_hash_table_add(spin->after_pause, GSIZE_TO_POINTER(mp_instruction_end(at)));
    }
    return spin;
}

void mp_spin_vote(struct mp_spin *spin, uint64_t address, const struct mp_access *access)
{
    if (access->resolution == MP_RESOLUTION_COMPUTE &&
        g_hash_table_contains(spin->after_pause, GSIZE_TO_POINTER(address))) {
        spin->rounds++;
    } else if (access->has_lookahead) {
        bool stays =
            g_hash_table_contains(spin->inside, GSIZE_TO_POINTER(address + access->lookahead));
        spin->rounds += stays;
        spin->exits += !stays;
    }
}

void mp_spin_loops_review(GHashTable *spins, GArray *changed)
{
    g_autoptr(GList) loops = g_hash_table_get_values(spins);
    for (const GList *loop = loops; loop; loop = loop->next) {
        struct mp_spin *spin = loop->data;
        bool waits = spin->rounds >= spin->exits;
        if (waits != spin->waits)
            g_array_append_vals(changed, spin->location_ids->data, spin->location_ids->len);
        spin->waits = waits;
    }
}
