// Dependent look-ups all over a 256 MiB table on small pages.
// build: -O2 -g -fno-optimize-sibling-calls
// expect: random access on make_table
// try: huge-pages
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NAMED __attribute__((noinline, noipa))
enum { WORDS = 32 << 20 };

NAMED uint64_t *make_table(int fixed)
{
    uint64_t *table = fixed ? aligned_alloc(2 << 20, 8L * WORDS) : malloc(8L * WORDS);
    if (fixed)
        madvise(table, 8L * WORDS, MADV_HUGEPAGE);
    return memset(table, 1, 8L * WORDS);
}

NAMED uint64_t probe(const uint64_t *table)
{
    uint64_t x = 1;
    for (long i = 0; i < 6000000; i++)
        x = x * 6364136223846793005u + table[(x >> 32) % WORDS];
    return x;
}

int main(int argc, char **argv)
{
    printf("%lu\n", probe(make_table(argc > 1)));
}
