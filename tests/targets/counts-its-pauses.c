// Reads a large table at random for two seconds, and prints the percentage of that time for which
// it was held up. That shows a cost of 1% through far more noise than a run's length can.
// build: -O2 -g
#include "../awkward/witness.h"

enum { READS = 1500, PAUSE_FACTOR = 3 };

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
    const volatile uint64_t *words = make_witness();
    int64_t start = now_ns(), last = start, paused = 0, usual = 1000000;
    for (uint64_t state = 1; last - start < work_ns(2000);) {
        for (int i = 0; i < READS; i++)
            (void)words[((state = state * 6364136223846793005U + 1) >> 33) % WITNESS_WORDS];
        int64_t took = now_ns() - last;
        paused += took > PAUSE_FACTOR * usual ? took - usual : 0;
        usual += took > usual ? usual / 64 : -usual / 64; // settles on the median
        last += took;
    }
    printf("%.3f\n", 100.0 * (double)paused / (double)(last - start));
    return 0;
}
