// A hash table with linear probing. Its inner loop looks like a sweep, but seldom takes a step.
// build: -Os -g
// expect: random access on make_slots
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NAMED __attribute__((noinline, noipa))
enum { SLOTS = 1 << 24, KEYS = 1 << 20, LOOKUPS = 8 << 20, HUGE_PAGE_BYTES = 2 << 20 };

NAMED uint64_t *make_slots(int advice)
{
    uint64_t *slots = aligned_alloc(HUGE_PAGE_BYTES, sizeof *slots * SLOTS);
    madvise(slots, sizeof *slots * SLOTS, advice);
    memset(slots, 0, sizeof *slots * SLOTS);
    return slots;
}

NAMED uint64_t *find(uint64_t *slots, uint64_t key)
{
    uint64_t at = key * 0x9e3779b97f4a7c15 >> 40;
    while (slots[at] != key && slots[at] != 0)
        at = (at + 1) % SLOTS;
    return &slots[at];
}

int main(int argc, char **argv)
{
    uint64_t *slots = make_slots(argc > 1 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE), key = 1;
    for (uint64_t i = 1; i <= KEYS; i++)
        *find(slots, i) = i;
    for (uint64_t i = 0; i < LOOKUPS; i++)
        key = (*find(slots, key) * 31 + i) % KEYS + 1;
    printf("%lu\n", key);
}
