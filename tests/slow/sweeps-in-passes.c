// Three loops each go through all of 256 MiB. The twin runs them on one piece at a time.
// build: -O3 -g -fno-optimize-sibling-calls
// expect: streaming on make_samples
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMED __attribute__((noinline, noipa))
enum { COUNT = 64 << 20, PIECE = 4096, ROUNDS = 12 };

NAMED unsigned *make_samples(void)
{
    return memset(malloc(sizeof(unsigned) * COUNT), 1, sizeof(unsigned) * COUNT);
}

#define PASS(name, operator)                                                                       \
    NAMED void name(unsigned *samples, long count)                                                 \
    {                                                                                              \
        _Pragma("GCC unroll 4") for (long i = 0; i < count; i++) samples[i] operator;              \
    }
PASS(raise_all, += 3)
PASS(flip_all, ^= 5)
PASS(halve_all, >>= 1)

int main(int argc, char **argv)
{
    unsigned *samples = make_samples();
    long piece = argc > 1 ? PIECE : COUNT;
    for (long start = 0; start < COUNT; start += piece)
        for (int round = 0; round < ROUNDS; round++) {
            raise_all(samples + start, piece);
            flip_all(samples + start, piece);
            halve_all(samples + start, piece);
        }
    printf("%u\n", samples[7]);
}
