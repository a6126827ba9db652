// Steers the profiler through memprof.h.

// build: -O1 -g -Iinclude
#include "scenario.h"
#include <memprof.h>

static uint64_t before_start[HAMMER_WORDS], while_started[HAMMER_WORDS], after_stop[HAMMER_WORDS];

static void start_and_stop(void)
{
    void *early_block = make_evidence();
    hammer(before_start);
    memprof_start();
    hammer(while_started);
    hammer(early_block);
    memprof_stop();
    hammer(after_stop);
}

// Each section is over long before a collector would look again.
static void start_briefly(void)
{
    enum { SECTIONS = 20, PAGE = 4096 };
    static volatile char pages_in_sections[SECTIONS][PAGE] __attribute__((aligned(PAGE)));
    for (int i = 0; i < SECTIONS; i++) {
        memprof_start();
        pages_in_sections[i][0] = 1;
        memprof_stop();
        usleep(30000);
    }
}

static void mark_phases(void)
{
    errno = EDOM;
    memprof_mark("loading");
    MUST(errno == EDOM);
    leave_evidence();
    memprof_mark("serving");
    leave_evidence();
    char endless[1000] = "";
    memprof_mark(memset(endless, 'x', sizeof endless - 1));
    memprof_mark(NULL);
}

static NAMED char *make_pool(void)
{
    char *pool = calloc(3, HAMMER_BYTES);
    MUST(pool);
    return pool;
}

static NAMED char *map_pool(void)
{
    char *volatile pool = map_bytes(3 * HAMMER_BYTES);
    return pool;
}

static void divide(char *pool, const char *name)
{
    memprof_name_range(pool + HAMMER_BYTES, HAMMER_BYTES, name);
    hammer(pool + HAMMER_BYTES);
    hammer(pool + 2 * HAMMER_BYTES);
}

static void name_ranges(void)
{
    divide(make_pool(), "block part");
    divide(map_pool(), "mapping part");
}

// Each of these names ends before anything touches its range.
static void end_names(void)
{
    void *block = make_evidence();
    memprof_name_range(block, HAMMER_BYTES, "stale: freed");
    uintptr_t address = (uintptr_t)block;
    free(block);
    MUST((uintptr_t)(block = make_evidence()) == address);
    hammer(block);

    char *pool = map_pool();
    memprof_name_range(pool, HAMMER_BYTES, "stale: removed");
    memprof_name_range(pool, HAMMER_BYTES, NULL);
    memprof_name_range(pool, 0, "stale: empty");
    memprof_name_range(pool, SIZE_MAX, "stale: wraps round");
    hammer(pool);

    memprof_name_range(pool, HAMMER_BYTES, "stale: unmapped");
    MUST(munmap(pool, HAMMER_BYTES) == 0);
    MUST(mmap(pool, HAMMER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
              -1, 0) == pool);
    hammer(pool);
}

SCENARIOS({"start-and-stop", start_and_stop}, {"brief-sections", start_briefly},
          {"marks", mark_phases}, {"ranges", name_ranges}, {"ended-names", end_names})
