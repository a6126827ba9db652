// A 4 MiB transposition whose rows are 4,096 bytes apart, so a column falls into a few cache sets.
// build: -O2 -g -fno-optimize-sibling-calls
// expect: cache conflict on make_matrix
#include <stdio.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline, noipa))
enum { N = 1024 };

NAMED float *make_matrix(long pitch)
{
    return calloc(N * pitch, sizeof(float));
}

NAMED void transpose(float *to, const float *from, long pitch)
{
    for (long r = 0; r < N; r++)
        for (long c = 0; c < N; c++)
            to[c * pitch + r] = from[r * pitch + c] + 1;
}

int main(int argc, char **argv)
{
    long pitch = argc > 1 ? N + 16 : N;
    float *a = make_matrix(pitch), *b = make_matrix(pitch);
    for (int pass = 0; pass < 150; pass++) {
        transpose(b, a, pitch);
        transpose(a, b, pitch);
    }
    printf("%.0f\n", a[5]);
}
