#include <criterion/criterion.h>
#include <glib.h>

#include "record/track/block_tree.h"

enum { MAPS = 3, MANY = 200000 };

#define BASE UINT64_C(0x7f0000000000)

/* A map beside its naive model, an unsorted array. */
struct pair {
    struct mp_block_tree *map;
    GArray *model;
};

static uint64_t end_of(const struct mp_live_block *block)
{
    return block->start + MAX(block->size, 1);
}

static bool same_block(const struct mp_live_block *a, const struct mp_live_block *b)
{
    return a->start == b->start && a->size == b->size && a->allocated_ns == b->allocated_ns &&
           a->site == b->site && a->thread == b->thread && a->row == b->row;
}

static struct mp_live_block *model_find(const GArray *model, uint64_t address)
{
    for (unsigned i = 0; i < model->len; i++) {
        struct mp_live_block *block = &g_array_index(model, struct mp_live_block, i);
        if (block->start <= address && address < end_of(block))
            return block;
    }
    return NULL;
}

/* What the map is allowed to remove, and the model that follows it. */
struct removal {
    GArray *model;
    uint64_t start, end, below_size;
};

static bool is_due(const struct removal *removal, const struct mp_live_block *block)
{
    return block->start < removal->end && end_of(block) > removal->start &&
           block->size < removal->below_size;
}

static void follow_removal(void *context, const struct mp_live_block *block)
{
    struct removal *removal = context;
    struct mp_live_block *expected = model_find(removal->model, block->start);
    cr_assert(expected && same_block(expected, block) && is_due(removal, block));
    g_array_remove_index_fast(removal->model,
                              expected - (struct mp_live_block *)removal->model->data);
}

static void assert_none_left(const struct removal *removal)
{
    bool left = false;
    for (unsigned i = 0; i < removal->model->len; i++)
        left |= is_due(removal, &g_array_index(removal->model, struct mp_live_block, i));
    cr_assert_not(left);
}

static void check_add(struct pair *pair, GRand *random, uint64_t start, uint64_t size)
{
    struct mp_live_block block = {
        start, size, (uint64_t)g_rand_int(random) << 20, g_rand_int(random), g_rand_int(random), 0};
    struct removal removal = {pair->model, start, end_of(&block), UINT64_MAX};
    mp_block_tree_add(pair->map, &block, follow_removal, &removal);
    assert_none_left(&removal);
    g_array_append_val(pair->model, block);
}

static void check_remove(struct pair *pair, uint64_t start)
{
    struct removal removal = {pair->model, start, start + 1, UINT64_MAX};
    struct mp_live_block removed, *expected = model_find(pair->model, start);
    bool found = mp_block_tree_remove(pair->map, start, &removed);
    cr_assert_eq(found, expected && expected->start == start);
    if (found)
        follow_removal(&removal, &removed);
}

static void check_find_and_set_row(struct pair *pair, uint64_t address, uint32_t row)
{
    struct mp_live_block found, *expected = model_find(pair->model, address);
    cr_assert_eq(mp_block_tree_find(pair->map, address, &found), expected != NULL);
    if (!expected)
        return;
    cr_assert(same_block(&found, expected));
    mp_block_tree_set_row(pair->map, found.start, row);
    expected->row = row;
}

static void check_remove_range(struct pair *pair, uint64_t start, uint64_t end)
{
    struct removal removal = {pair->model, start, end, UINT64_MAX};
    mp_block_tree_remove_range(pair->map, start, end, follow_removal, &removal);
    assert_none_left(&removal);
}

static void check_remove_smaller(struct pair *pair, uint64_t size)
{
    struct removal removal = {pair->model, 0, UINT64_MAX, size};
    mp_block_tree_remove_smaller(pair->map, size, follow_removal, &removal);
    assert_none_left(&removal);
}

static void check_and_close(struct pair *pair)
{
    check_remove_range(pair, 0, UINT64_MAX);
    mp_block_tree_close(pair->map);
    g_array_unref(pair->model);
}

static void random_step(struct pair *pair, GRand *random, uint64_t unit)
{
    uint64_t address = BASE + unit * (uint64_t)g_rand_int_range(random, 0, 300000);
    uint64_t size = unit * (uint64_t)g_rand_int_range(random, 0, 24);
    uint64_t known = address;
    if (pair->model->len > 0)
        known =
            g_array_index(pair->model, struct mp_live_block, g_rand_int(random) % pair->model->len)
                .start;
    int choice = g_rand_int_range(random, 0, 4000);
    if (choice < 2000)
        check_add(pair, random, choice < 200 ? known : address, size);
    else if (choice < 2010)
        for (uint64_t i = 0; i < 150; i++)
            check_add(pair, random, address + 2 * i * unit, unit);
    else if (choice < 2800)
        check_remove(pair, choice < 2600 ? known : address);
    else if (choice < 3995)
        check_find_and_set_row(pair, known + size - unit, g_rand_int(random));
    else if (choice < 3997)
        check_add(pair, random, address, size * 2000);
    else if (choice < 3999)
        check_remove_range(pair, address, address + 1 + size * 2000);
    else
        check_remove_smaller(pair, size / 2);
}

static void run_random_sequence(uint32_t seed, uint64_t unit)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct pair pairs[MAPS];
    for (int i = 0; i < MAPS; i++)
        pairs[i] =
            (struct pair){mp_block_tree_open(), g_array_new(0, 0, sizeof(struct mp_live_block))};
    for (int step = 1; step <= 20000; step++) {
        random_step(&pairs[g_rand_int(random) % MAPS], random, unit);
        if (step % 500 == 0) {
            unsigned parent = g_rand_int(random) % MAPS, child = (parent + 1) % MAPS;
            check_and_close(&pairs[child]);
            pairs[child].map = mp_block_tree_fork(pairs[parent].map);
            pairs[child].model = g_array_copy(pairs[parent].model);
        }
    }
    for (int i = 0; i < MAPS; i++)
        check_and_close(&pairs[i]);
    cr_assert_eq(mp_blocks_total_bytes(), 0);
}

Test(block_tree, unaligned_blocks_and_forks_agree_with_a_naive_model)
{
    run_random_sequence(1, 1);
}

Test(block_tree, aligned_blocks_and_forks_agree_with_a_naive_model)
{
    run_random_sequence(2, 8);
}

Test(block_tree, gigabyte_blocks_and_forks_agree_with_a_naive_model)
{
    run_random_sequence(3, UINT64_C(1) << 28);
}

static void add(struct mp_block_tree *map, uint64_t start, uint64_t size)
{
    mp_block_tree_add(map, &(struct mp_live_block){.start = start, .size = size}, NULL, NULL);
}

/* Strides of 1 and MANY - 1 ascend and descend; any other that is prime to MANY scatters. */
static struct mp_block_tree *fill(uint64_t size, uint64_t stride)
{
    struct mp_block_tree *map = mp_block_tree_open();
    for (uint64_t i = 0; i < MANY; i++)
        add(map, BASE + i * stride % MANY * size, size);
    return map;
}

static void assert_compact(size_t live)
{
    size_t bytes = mp_blocks_total_bytes();
    cr_assert_leq(bytes, 64 * live + 4096, "%zu bytes for %zu blocks", bytes, live);
}

Test(block_tree, a_block_costs_at_most_64_bytes_in_any_order_and_as_blocks_go)
{
    const uint64_t strides[] = {1, MANY - 1, 7919, 123607};
    for (size_t order = 0; order < G_N_ELEMENTS(strides); order++) {
        uint64_t size = order % 2 ? 16 : 4096;
        struct mp_block_tree *map = fill(size, strides[order]);
        size_t missing = 0;
        for (uint64_t i = 0; i < MANY; i++) {
            if (i % 5000 == 0)
                assert_compact(MANY - i);
            missing += !mp_block_tree_remove(map, BASE + i * 104729 % MANY * size, NULL);
        }
        cr_assert_eq(missing, 0);
        assert_compact(0);
        mp_block_tree_close(map);
    }
}

Test(block_tree, removing_the_small_blocks_gives_back_their_storage)
{
    struct mp_block_tree *map = fill(16, 1);
    for (uint64_t i = 0; i < MANY; i += 1000)
        add(map, BASE + i * 16, 32);
    mp_block_tree_remove_smaller(map, 32, NULL, NULL);
    assert_compact(MANY / 1000);
    struct mp_live_block found;
    cr_assert(mp_block_tree_find(map, BASE + 16000 + 31, &found));
    mp_block_tree_close(map);
}

Test(block_tree, a_fork_copies_only_what_changes)
{
    struct mp_block_tree *parent = fill(16, 1);
    size_t alone = mp_blocks_total_bytes();
    struct mp_block_tree *child = mp_block_tree_fork(parent);
    struct mp_live_block found;
    cr_assert(mp_block_tree_remove(child, BASE, &found));
    cr_assert(mp_block_tree_find(parent, BASE, &found));
    cr_assert_lt(mp_blocks_total_bytes(), alone + alone / 50);
    mp_block_tree_close(parent);
    mp_block_tree_close(child);
}

Test(block_tree, the_ends_of_the_address_space_are_safe)
{
    struct mp_block_tree *map = mp_block_tree_open();
    struct mp_live_block found;
    add(map, 0, 0);
    add(map, UINT64_MAX - 8, 8);
    add(map, UINT64_MAX, 0);
    add(map, 16, UINT64_MAX);
    cr_assert(mp_block_tree_find(map, 0, &found));
    cr_assert_not(mp_block_tree_find(map, 1, &found));
    cr_assert_not(mp_block_tree_find(map, 16, &found));
    cr_assert(mp_block_tree_find(map, UINT64_MAX - 1, &found));
    cr_assert_not(mp_block_tree_find(map, UINT64_MAX, &found));
    cr_assert_not(mp_block_tree_remove(map, UINT64_MAX, &found));
    mp_block_tree_close(map);
}
