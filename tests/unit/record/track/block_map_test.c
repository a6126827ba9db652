#include <criterion/criterion.h>
#include <glib.h>

#include "record/track/block_map.h"

enum { POOLS = 200, POOL_BYTES = 3 << 17, SLOTS = 12, MANY = 200000 };

#define BASE UINT64_C(0x7f0000000000)

/* A map beside its model: pools with blocks of one size each, some too large for the grid. */
struct modelled_map {
    struct mp_blocks *map;
    struct mp_live_block blocks[POOLS][SLOTS]; /* start is 0 for none */
};

static uint64_t size_in(size_t pool)
{
    return pool * 37 % 1100;
}

static uint64_t stride_in(size_t pool)
{
    return (size_in(pool) + 16) & ~15;
}

static void assert_same(const struct mp_live_block *a, const struct mp_live_block *b)
{
    cr_assert(a->start == b->start && a->size == b->size && a->allocated_ns == b->allocated_ns &&
              a->site == b->site && a->thread == b->thread && a->row == b->row);
}

static void forget(void *context, const struct mp_live_block *block)
{
    size_t pool = (block->start - BASE) / POOL_BYTES;
    size_t slot = ((block->start - BASE) % POOL_BYTES - 3072) / stride_in(pool);
    struct mp_live_block *expected = &((struct modelled_map *)context)->blocks[pool][slot];
    assert_same(block, expected);
    expected->start = 0;
}

static void remove_smaller(struct modelled_map *model, uint64_t size)
{
    mp_blocks_remove_smaller(model->map, size, forget, model);
    for (size_t pool = 0; pool < POOLS; pool++) {
        for (size_t slot = 0; size_in(pool) < size && slot < SLOTS; slot++)
            cr_assert_eq(model->blocks[pool][slot].start, 0);
    }
}

static void take_step(struct modelled_map *model, GRand *random)
{
    size_t pool = g_rand_int(random) % POOLS, slot = g_rand_int(random) % SLOTS;
    uint64_t start = BASE + pool * POOL_BYTES + 3072 + slot * stride_in(pool);
    struct mp_live_block *expected = &model->blocks[pool][slot], found;
    int choice = g_rand_int_range(random, 0, 4000);
    if (choice < 1500) {
        struct mp_live_block block = {
            start, size_in(pool), g_rand_int(random), g_rand_int(random), g_rand_int(random) % 1000,
            0};
        mp_blocks_prefetch(model->map, &start, 1);
        mp_blocks_add(model->map, &block, forget, model);
        cr_assert_eq(expected->start, 0);
        *expected = block;
    } else if (choice < 3000) {
        cr_assert_not(mp_blocks_remove(model->map, start + 8, &found));
        if (mp_blocks_remove(model->map, start, &found))
            forget(model, &found);
        cr_assert_eq(expected->start, 0);
    } else if (choice < 3999) {
        uint64_t offset = g_rand_int(random) % stride_in(pool);
        bool is_held = expected->start && offset < MAX(expected->size, 1);
        cr_assert_eq(mp_blocks_find(model->map, start + offset, &found), is_held);
        if (is_held)
            assert_same(&found, expected);
        mp_blocks_mark_sampled(model->map, start);
        expected->row = 1;
    } else {
        remove_smaller(model, size_in(pool));
    }
}

Test(blocks, blocks_and_forks_agree_with_a_naive_model)
{
    static struct modelled_map models[2];
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    models[0].map = mp_blocks_open();
    for (int step = 0; step < 60000; step++) {
        if (step % 10000 == 0) {
            mp_blocks_close(models[1].map);
            models[1] = models[0];
            models[1].map = mp_blocks_fork(models[0].map);
        }
        take_step(&models[step % 2], random);
    }
    for (int i = 0; i < 2; i++) {
        remove_smaller(&models[i], UINT64_MAX);
        mp_blocks_close(models[i].map);
    }
    cr_assert_eq(mp_blocks_total_bytes(), 0);
}

static void add(struct mp_blocks *map, uint64_t start, uint64_t size, uint64_t time_ns)
{
    mp_blocks_add(map, &(struct mp_live_block){start, size, .allocated_ns = time_ns}, NULL, NULL);
}

Test(blocks, small_blocks_cost_little_share_it_with_forks_and_give_it_back)
{
    /* A page of the smallest holds one more than the grid can. */
    const uint64_t sizes[] = {16, 32, 48, 112, 256};
    struct mp_live_block found;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        struct mp_blocks *map = mp_blocks_open();
        for (uint64_t block = 0; block < MANY; block++)
            add(map, BASE + block * sizes[i], sizes[i], 1);
        size_t alone = mp_blocks_total_bytes();
        cr_assert_leq(alone, 56 * MANY);
        struct mp_blocks *child = mp_blocks_fork(map);
        cr_assert(mp_blocks_remove(child, BASE, &found));
        cr_assert_lt(mp_blocks_total_bytes(), alone + alone / 20);
        mp_blocks_close(child);
        for (uint64_t block = 0; block < MANY; block++)
            cr_assert(mp_blocks_remove(map, BASE + block * sizes[i], &found));
        cr_assert_leq(mp_blocks_total_bytes(), 1 << 20);
        mp_blocks_close(map);
    }
}

Test(blocks, a_block_hides_older_ones_of_any_size)
{
    const uint64_t sizes[] = {1000, 100, 5000, 500, 48};
    struct mp_blocks *map = mp_blocks_open();
    for (uint64_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        struct mp_live_block found;
        add(map, BASE - sizes[i] / 32 * 16, sizes[i], i + 1);
        cr_assert(mp_blocks_find(map, BASE, &found));
        cr_assert_eq(found.size, sizes[i]);
    }
    mp_blocks_close(map);
}
