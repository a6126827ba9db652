// A large temporary is allocated and freed in every round, so the kernel supplies and clears its
// pages each time.
// build: -O2 -g -fno-optimize-sibling-calls
// expect: fresh pages on make_temporary
// try: keep-pages
#include <stdio.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline, noipa))
enum { WORDS = 5 << 20 };

NAMED long *make_temporary(void)
{
    return malloc(sizeof(long) * WORDS);
}

NAMED long use(long *words, long round)
{
    for (long i = 0; i < WORDS; i++)
        words[i] = i * round;
    return words[WORDS / 2];
}

int main(int argc, char **argv)
{
    long check = 0, *kept = argc > 1 ? make_temporary() : NULL;
    for (long round = 0; round < 40; round++) {
        long *words = kept ? kept : make_temporary();
        check += use(words, round);
        if (!kept)
            free(words);
    }
    printf("%ld\n", check);
}
