// Loops with calls, stores, floating point, vectors and branches, for judging `waiting_percent`.
// build: -O2 -g -fno-tree-vectorize -fno-optimize-sibling-calls -lm
//
//   waits-in-more-ways [LOOP...]         runs the loops on their real data: profile this
//   waits-in-more-ways truth [LOOP...]   also runs them on data that stays in the first-level
//   cache,
//                                        and prints the percentage of each one's time that this
//                                        saves
#include <emmintrin.h>
#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NAMED __attribute__((noinline, noipa))
enum { CACHED = 2048, LARGE = 16 << 20 }; /* words: 16 KiB and 128 MiB */

/* A small mask changes the data and not the code. */
#define LOOP(name) NAMED uint64_t name(uint64_t *words, uint64_t mask)

static inline uint64_t next(uint64_t x)
{
    return x * 6364136223846793005U + 1442695040888963407U;
}

static inline double real(const uint64_t *word)
{
    double value;
    memcpy(&value, word, sizeof value);
    return value;
}

static NAMED uint64_t mix(uint64_t x, int rounds)
{
    for (int i = 0; i < rounds; i++)
        x = next(x) ^ x >> 29;
    return x;
}

static NAMED uint64_t look_up(const uint64_t *words, uint64_t mask, uint64_t key)
{
    return words[mix(key, 2) >> 20 & mask];
}

LOOP(gather_by_calls)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < 8000000; i++)
        sum += look_up(words, mask, i);
    return sum;
}

LOOP(chain_with_work)
{
    uint64_t x = 1;
    for (long i = 0; i < 800000; i++)
        x = mix(x, 120) + words[x >> 32 & mask];
    return x;
}

LOOP(chain_then_work)
{
    uint64_t x = 1;
    for (long i = 0; i < 800000; i++)
        x = mix(x + words[x >> 32 & mask], 120);
    return x;
}

LOOP(scatter)
{
    uint64_t x = 1;
    for (long i = 0; i < 20000000; i++, x = next(x))
        words[x >> 32 & mask] = x;
    return x;
}

static NAMED void put(uint64_t *words, uint64_t mask, uint64_t key)
{
    words[mix(key, 2) >> 20 & mask] = key;
}

LOOP(scatter_by_calls)
{
    for (uint64_t i = 0; i < 10000000; i++)
        put(words, mask, i);
    return words[0];
}

LOOP(one_in_twenty)
{
    uint64_t x = 1;
    for (long i = 0; i < 30000000; i++)
        x = next(x) + words[x >> 32 & (i % 20 ? CACHED / 2 - 1 : mask)];
    return x;
}

LOOP(histogram)
{
    uint64_t x = 1;
    for (long i = 0; i < 20000000; i++)
        words[(x = next(x)) >> 32 & mask]++;
    return x;
}

LOOP(branch_on_gather)
{
    uint64_t x = 1, sum = 0;
    for (long i = 0; i < 4000000; i++) {
        x = next(x);
        if ((words[x >> 32 & mask] ^ x) >> 21 & 1)
            sum = mix(sum, 1);
    }
    return sum;
}

LOOP(branch_on_sweep)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < 3L * LARGE; i++) {
        if ((words[i & mask] ^ next(i * i)) >> 41 & 1)
            sum = mix(sum, 1);
    }
    return sum;
}

LOOP(real_gather)
{
    uint64_t x = 1;
    double sum = 0;
    for (long i = 0; i < 12000000; i++)
        sum += sqrt(real(&words[(x = next(x)) >> 32 & mask])) / (double)(i + 1);
    return (uint64_t)sum;
}

LOOP(real_library_calls)
{
    double sum = 0;
    for (uint64_t i = 0; i < LARGE; i++)
        sum += log(real(&words[i & mask])) + sin(real(&words[i & mask]));
    return (uint64_t)sum;
}

LOOP(dot_product)
{
    double sum = 0;
    for (uint64_t i = 0; i < 16L * LARGE; i++)
        sum += real(&words[i & mask]) * real(&words[(i + LARGE / 2) & mask]);
    return (uint64_t)sum;
}

LOOP(vector_sweep)
{
    __m128i a = _mm_setzero_si128(), b = a;
    for (uint64_t i = 0; i < 40L * LARGE; i += 8) {
        const __m128i *line = (const __m128i *)&words[i & mask];
        a = _mm_add_epi64(a, _mm_xor_si128(line[0], line[1]));
        b = _mm_add_epi64(b, _mm_xor_si128(line[2], line[3]));
    }
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(a, b));
}

LOOP(triad)
{
    for (uint64_t i = 0; i < 12L * LARGE; i++)
        words[i & mask] =
            words[(i + LARGE / 4 + 600) & mask] + 3 * words[(i + LARGE / 2 + 1200) & mask];
    return words[0];
}

LOOP(one_field)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < 50000000; i++)
        sum += words[i * 24 & mask];
    return sum;
}

LOOP(column_stores)
{
    for (uint64_t column = 0; column < 4000; column++)
        for (uint64_t row = 0; row < 4000; row++)
            words[(row * 4001 + column) & mask] = row;
    return words[0];
}

LOOP(copy_blocks)
{
    volatile size_t bytes = 4096;
    for (uint64_t i = 0; i < 500000; i++)
        memcpy(&words[i * 512 & mask], &words[(i * 512 + LARGE / 2 + 1024) & mask], bytes);
    return words[0];
}

LOOP(compare_keys)
{
    volatile size_t bytes = 24;
    uint64_t x = 1, sum = 0;
    for (long i = 0; i < 6000000; i++)
        sum += memcmp(&words[(x = next(x)) >> 32 & mask & ~7UL], words, bytes) > 0;
    return sum;
}

LOOP(binary_search)
{
    uint64_t x = 1, sum = 0;
    for (long i = 0; i < 400000; i++) {
        uint64_t at = 0;
        x = next(x);
        for (uint64_t half = LARGE / 2; half; half /= 2) {
            if ((words[(at + half + at / CACHED) & mask] * x) >> 63)
                at += half, sum++;
        }
    }
    return sum;
}

LOOP(prefetched_gather)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < 4000000; i++) {
        __builtin_prefetch(&words[next(next(i + 8) >> 7) >> 32 & mask]);
        sum = mix(sum + words[next(next(i) >> 7) >> 32 & mask], 40);
    }
    return sum;
}

LOOP(atomic_histogram)
{
    uint64_t x = 1;
    for (long i = 0; i < 10000000; i++)
        atomic_fetch_add((_Atomic uint64_t *)&words[(x = next(x)) >> 32 & mask], 1);
    return x;
}

LOOP(lone_atomic)
{
    for (long i = 0; i < 100000000; i++)
        atomic_fetch_add((_Atomic uint64_t *)&words[8 & mask], 1);
    return words[8];
}

static inline uint64_t chain_within(const uint64_t *words, uint64_t mask, long steps)
{
    uint64_t x = 1;
    for (long i = 0; i < steps; i++)
        x = next(x) + words[x >> 32 & mask];
    return x;
}

LOOP(chain_in_256_kib)
{
    return chain_within(words, mask & ((1 << 15) - 1), 60000000);
}

LOOP(chain_in_4_mib)
{
    return chain_within(words, mask & ((1 << 19) - 1), 20000000);
}

LOOP(gather_in_4_mib)
{
    uint64_t x = 1, sum = 0;
    for (long i = 0; i < 150000000; i++)
        sum += words[(x = next(x)) >> 32 & mask & ((1 << 19) - 1)];
    return sum;
}

LOOP(columns_in_4_mib)
{
    uint64_t sum = 0;
    for (long column = 0; column < 100000; column++)
        for (uint64_t row = 0; row < 1024; row++)
            sum += words[(row * 512 + column % 512) & mask];
    return sum;
}

LOOP(short_rows)
{
    uint64_t x = 1, sum = 0;
    for (long visit = 0; visit < 1500000; visit++) {
        const uint64_t *row = &words[(x = next(x)) >> 32 & mask & ~63UL];
        for (int i = 0; i < 64; i++)
            sum += row[i] * (uint64_t)i;
    }
    return sum;
}

/* clang-format off */
#define LOOPS(X) \
    X(gather_by_calls) X(chain_with_work) X(chain_then_work) X(scatter) X(scatter_by_calls) X(one_in_twenty) X(histogram) \
    X(branch_on_gather) X(branch_on_sweep) X(real_gather) X(real_library_calls) X(dot_product) \
    X(vector_sweep) X(triad) X(one_field) X(column_stores) X(copy_blocks) X(compare_keys) \
    X(binary_search) X(prefetched_gather) X(atomic_histogram) X(lone_atomic) X(chain_in_256_kib) \
    X(chain_in_4_mib) X(gather_in_4_mib) X(columns_in_4_mib) X(short_rows)
/* clang-format on */

static volatile uint64_t sink;

static double seconds(uint64_t (*loop)(uint64_t *, uint64_t), uint64_t *words, uint64_t mask)
{
    clock_t start = clock();
    sink = loop(words, mask);
    return (double)(clock() - start) / CLOCKS_PER_SEC;
}

/* Each word is a random number from 1 to 2, when read as a double. */
static NAMED uint64_t *fill(uint64_t *words)
{
    for (uint64_t i = 0, x = 1; i < LARGE; i++)
        words[i] = (x = next(x)) >> 12 | 0x3ffUL << 52;
    return words;
}

static int is_given(char **arguments, const char *word)
{
    while (*++arguments && strcmp(*arguments, word) != 0) {
    }
    return *arguments != NULL;
}

int main(int argc, char **argv)
{
#define ROW(loop) {#loop, loop},
    static const struct {
        const char *name;
        uint64_t (*loop)(uint64_t *, uint64_t);
    } rows[] = {LOOPS(ROW)};
    int tells_truth = is_given(argv, "truth");
    uint64_t *words = aligned_alloc(4096, 8L * LARGE);
    for (size_t r = 0; r < sizeof rows / sizeof *rows; r++) {
        if (argc > 1 + tells_truth && !is_given(argv, rows[r].name))
            continue;
        double actual = seconds(rows[r].loop, fill(words), LARGE - 1);
        double cached = tells_truth ? seconds(rows[r].loop, words, CACHED - 1) : 0;
        if (tells_truth)
            printf("%s %.0f\n", rows[r].name, cached < actual ? 100 * (1 - cached / actual) : 0);
    }
    free(words);
    return 0;
}
