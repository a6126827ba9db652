// build: -O2 -g
/* needs-no-advice MODE: programs that look like a fault with a known fix, and are not. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

enum { RECORDS = 1 << 19, RECORD_WORDS = 32, NODES = 60, SMALL_BLOCKS = 1 << 19 };

struct record {
    uint64_t a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p;
};
struct node {
    struct node *next;
    uint64_t words[RECORD_WORDS - 1];
};

static volatile uint64_t result;

/* Only the first field of each cache line stalls, but all are used. */
static APART void use_whole_structs(void)
{
    static struct record *records;
    if (!records)
        records = memset(malloc(RECORDS * sizeof *records), 1, RECORDS * sizeof *records);
    for (size_t step = 0; step < RECORDS; step++) {
        const volatile struct record *r = &records[step * 1021 % RECORDS];
        result = r->a + r->b + r->c + r->d + r->e + r->f + r->g + r->h + r->i + r->j + r->k + r->l +
                 r->m + r->n + r->o + r->p;
    }
}

static APART struct node *make_ring(int count)
{
    struct node *first = calloc(1, sizeof *first), *last = first;
    for (int i = 1; i < count; i++)
        last = last->next = calloc(1, sizeof *first);
    return last->next = first;
}

static APART void chase_in_cache(void)
{
    static const struct node *volatile node;
    const struct node *at = node ? node : make_ring(NODES);
    for (int i = 0; i < 20000 * NODES; i++)
        at = at->next;
    node = at;
}

/* The blocks do not fit in the cache, but the time goes to working on each once it is there. */
static APART void dwell_on_blocks(void)
{
    static const struct node *node;
    node = node ? node : make_ring(SMALL_BLOCKS);
    for (int visit = 0; visit < 1000; visit++, node = node->next) {
        uint64_t at = 0;
        for (uint64_t i = 0; i < 500; i++)
            at = ((const volatile uint64_t *)node->words)[(at + i) % 16];
    }
}

/* The rows are chosen at random, but each is read from end to end, a word at a time. */
static APART void sum_random_rows(void)
{
    enum { ROWS = 1 << 13, ROW_WORDS = 1 << 12 };
    static uint64_t *rows, dice;
    if (!rows)
        rows = memset(malloc(sizeof *rows * ROWS * ROW_WORDS), 1, sizeof *rows * ROWS * ROW_WORDS);
    for (int visit = 0; visit < 1000; visit++) {
        dice = dice * 6364136223846793005U + 1;
        const volatile uint64_t *row = rows + (dice >> 32) % ROWS * ROW_WORDS;
        for (int i = 0; i < ROW_WORDS; i++)
            (void)row[i];
    }
}

/* A column walk, in a matrix that stays in L1. */
static APART void walk_small_columns(void)
{
    enum { SIDE = 70 };
    static volatile int matrix[SIDE][SIDE];
    for (int i = 0; i < 100 * SIDE; i++)
        for (int row = 0; row < SIDE; row++)
            matrix[row][i % SIDE]++;
}

/* A column walk in which the work on each element hides its miss. */
static APART void work_on_columns(void)
{
    enum { ROWS = 8000, COLUMNS = 250 };
    static uint64_t *matrix, column;
    if (!matrix)
        matrix =
            memset(malloc(sizeof *matrix * ROWS * COLUMNS), 1, sizeof *matrix * ROWS * COLUMNS);
    column = (column + 1) % COLUMNS;
    for (long row = 0; row < ROWS; row++) {
        uint64_t value = matrix[row * COLUMNS + column];
        for (uint64_t i = 1; i < 1000; i++)
            value = value * value + i;
        result = value;
    }
}

static APART void use_all_of_a_fill(void)
{
    enum { WORDS = 2048 };
    static uint64_t words[WORDS];
    for (int round = 0; round < 1000; round++) {
        memset(words, (int)result, sizeof words);
        uint64_t sum = 0;
        for (int i = 0; i < WORDS; i++)
            sum += words[i];
        result = sum;
    }
}

/* The loads of this use get few samples, since the arithmetic takes the time. */
static APART void compute_on_a_fill(void)
{
    typedef uint32_t lanes __attribute__((vector_size(16)));
    enum { VECTORS = 1500 };
    static lanes vectors[VECTORS];
    for (int round = 0; round < 1000; round++) {
        memset(vectors, (int)result, sizeof vectors);
        lanes mixed = {0};
        for (int i = 0; i < VECTORS; i++)
            mixed ^= (vectors[i] >> 3) + (vectors[i] << 2);
        result = mixed[0] + mixed[1] + mixed[2] + mixed[3];
    }
}

/* Stores of a constant, but each loop leaps by a step of its own. */
static APART void sieve(void)
{
    enum { SEGMENT = 24000, MOST_STEP = 150 };
    static unsigned char is_prime[SEGMENT];
    memset(is_prime, 1, sizeof is_prime);
    for (long step = 2; step < MOST_STEP; step++)
        for (long i = step; i < SEGMENT; i += step)
            is_prime[i] = 0;
    result = is_prime[result % SEGMENT];
}

/* Atomic increments and decrements, but nothing is ever released. */
static APART void keep_a_gauge(void)
{
    static atomic_long in_flight;
    for (int i = 0; i < 100000; i++) {
        atomic_fetch_add(&in_flight, 1);
        atomic_fetch_sub(&in_flight, 1);
    }
}

static APART void compute(void)
{
    uint64_t value = result;
    for (uint64_t i = 1; i < 1000000; i++)
        value = value * value / i + 3;
    result = value;
}

static APART void call_kernel(void)
{
    static char bytes[1 << 12];
    int fd = open("/dev/urandom", O_RDONLY);
    result = read(fd, bytes, sizeof bytes);
    close(fd);
    for (int i = 0; i < 2000; i++)
        result += i;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } modes[] = {{"whole", use_whole_structs},
                 {"cached", chase_in_cache},
                 {"dwell", dwell_on_blocks},
                 {"rows", sum_random_rows},
                 {"compute", compute},
                 {"kernel", call_kernel},
                 {"small-columns", walk_small_columns},
                 {"worked-columns", work_on_columns},
                 {"used-fill", use_all_of_a_fill},
                 {"computed-fill", compute_on_a_fill},
                 {"sieve", sieve},
                 {"gauge", keep_a_gauge}};
    for (size_t i = 0; argc == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        while (clock() < CLOCKS_PER_SEC)
            modes[i].step();
        return 0;
    }
    return 2;
}
