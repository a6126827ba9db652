// Per-dimension means of row-major vectors, one dimension at a time. 36 MiB: less than some caches
// claim to hold.
// build: -O2 -g
// expect: large stride on make_vectors
#include <stdio.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline, noipa))
enum { ROWS = 12000, DIMS = 780 };

NAMED float *make_vectors(void)
{
    float *v = malloc(sizeof(float) * ROWS * DIMS);
    for (long i = 0; i < (long)ROWS * DIMS; i++)
        v[i] = i % 7;
    return v;
}

NAMED void add_up(const float *v, float *sums, int fixed)
{
    if (fixed)
        for (long r = 0; r < ROWS; r++)
            for (long d = 0; d < DIMS; d++)
                sums[d] += v[r * DIMS + d];
    else
        for (long d = 0; d < DIMS; d++)
            for (long r = 0; r < ROWS; r++)
                sums[d] += v[r * DIMS + d];
}

int main(int argc, char **argv)
{
    static float sums[DIMS];
    float *v = make_vectors();
    for (int pass = 0; pass < 40; pass++)
        add_up(v, sums, argc > 1);
    printf("%.0f\n", sums[3]);
}
