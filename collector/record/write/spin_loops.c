#include "record/write/spin_loops.h"

#include "record/write/pair_ids.h"

struct mp_spin {
    GHashTable *inside, *after_pause; /* sets of link addresses */
    GArray *location_ids;
    uint64_t rounds, exits;
    bool waits;
};

struct mp_spin_loops {
    struct mp_pair_ids keys; /* a module, and the lowest address of a loop */
    GPtrArray *loops;        /* by the id of the key, less one */
};

static void free_spin(void *pointer)
{
    struct mp_spin *spin = pointer;
    g_hash_table_unref(spin->inside);
    g_hash_table_unref(spin->after_pause);
    g_array_unref(spin->location_ids);
    g_free(spin);
}

struct mp_spin_loops *mp_spin_loops_new(void)
{
    struct mp_spin_loops *spins = g_new0(struct mp_spin_loops, 1);
    spins->loops = g_ptr_array_new_with_free_func(free_spin);
    return spins;
}

void mp_spin_loops_free(struct mp_spin_loops *spins)
{
    mp_pair_ids_free(&spins->keys);
    g_ptr_array_unref(spins->loops);
    g_free(spins);
}

static struct mp_spin *spin_for(struct mp_spin_loops *spins, uint32_t module_id, uint64_t lowest)
{
    bool is_new;
    uint32_t id = mp_pair_ids_intern(&spins->keys, module_id, lowest, &is_new);
    if (is_new) {
        struct mp_spin *spin = g_new(struct mp_spin, 1);
        *spin = (struct mp_spin){g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL),
                                 g_array_new(FALSE, FALSE, sizeof(uint32_t)), .waits = true};
        g_ptr_array_add(spins->loops, spin);
    }
    return spins->loops->pdata[id - 1];
}

struct mp_spin *mp_spin_loops_join(struct mp_spin_loops *spins, uint32_t module_id,
                                   uint32_t location_id, const struct mp_mapped_instruction *site)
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

bool mp_spin_waits(const struct mp_spin *spin)
{
    return spin->waits;
}

void mp_spin_loops_review(struct mp_spin_loops *spins, GArray *changed)
{
    for (size_t i = 0; i < spins->loops->len; i++) {
        struct mp_spin *spin = spins->loops->pdata[i];
        bool waits = spin->rounds >= spin->exits;
        if (waits != spin->waits)
            g_array_append_vals(changed, spin->location_ids->data, spin->location_ids->len);
        spin->waits = waits;
    }
}
