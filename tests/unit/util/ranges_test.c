#include <criterion/criterion.h>
#include <glib.h>

#include "util/ranges.h"

enum { MAPS = 3, ADDRESSES = 300 };

/* A map beside its naive model: the number of the value at each address, or 0 in a gap. */
struct pair {
    struct mp_ranges *map;
    int model[ADDRESSES];
};

struct walk {
    uint64_t reached;
    int seen[ADDRESSES];
};

static int live_values;

static int *new_value(int number)
{
    live_values++;
    return g_rc_box_dup(sizeof number, &number);
}

static void clear_value(void *value)
{
    cr_assert_gt(*(int *)value, 0);
    live_values--;
}

static void note_part(struct walk *walk, const struct mp_range *part)
{
    cr_assert(walk->reached <= part->start && part->start < part->end && part->end <= ADDRESSES);
    for (walk->reached = part->start; walk->reached < part->end; walk->reached++)
        walk->seen[walk->reached] = *(int *)part->value;
}

static void check(const struct pair *pair, uint64_t start, uint64_t end)
{
    struct walk walk = {0};
    for (struct mp_range part = {.end = start}; mp_ranges_next(pair->map, &part, end);)
        note_part(&walk, &part);
    int wrong = 0;
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mp_range *range = mp_ranges_find(pair->map, address);
        wrong += (range ? *(int *)range->value : 0) != pair->model[address];
        wrong += walk.seen[address] != (start <= address && address < end) * pair->model[address];
    }
    cr_assert_eq(wrong, 0);
}

/* Number 0 erases. */
static void change(struct pair *pair, uint64_t start, uint64_t end, int number)
{
    for (uint64_t address = start; address < end; address++)
        pair->model[address] = number;
    if (number == 0) {
        mp_ranges_erase(pair->map, start, end);
        return;
    }
    int *value = new_value(number);
    mp_ranges_set(pair->map, start, end, value);
    g_rc_box_release_full(value, clear_value);
}

Test(ranges, splits_and_forks_agree_with_a_naive_model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct pair pairs[MAPS];
    for (int i = 0; i < MAPS; i++)
        pairs[i] = (struct pair){.map = mp_ranges_open(clear_value)};
    for (int step = 1; step <= 5000; step++) {
        struct pair *pair = &pairs[g_rand_int(random) % MAPS];
        int start = g_rand_int_range(random, 5, ADDRESSES - 40);
        change(pair, start, start + g_rand_int_range(random, -5, 40), step % 3 ? step : 0);
        check(pair, g_rand_int(random) % ADDRESSES, g_rand_int(random) % ADDRESSES);
        if (step % 100 == 0) {
            struct pair child = *pair, *replaced = &pairs[g_rand_int(random) % MAPS];
            child.map = mp_ranges_fork(pair->map);
            mp_ranges_close(replaced->map);
            *replaced = child;
        }
    }
    for (int i = 0; i < MAPS; i++)
        mp_ranges_close(pairs[i].map);
    cr_assert_eq(live_values, 0);
}

Test(ranges, a_borrowed_value_can_replace_its_own_range)
{
    struct pair pair = {.map = mp_ranges_open(clear_value)};
    change(&pair, 10, 20, 7);
    mp_ranges_set(pair.map, 0, UINT64_MAX, mp_ranges_find(pair.map, 10)->value);
    cr_assert_eq(live_values, 1);
    cr_assert_eq(*(int *)mp_ranges_find(pair.map, UINT64_MAX - 1)->value, 7);
    cr_assert_null(mp_ranges_find(pair.map, UINT64_MAX));
    mp_ranges_close(pair.map);
}
