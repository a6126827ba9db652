// Moves mappings, and asks for resizes and releases that fail.

// build: -O1 -g -fno-builtin -Iinclude
#include "scenario.h"
#include <memprof.h>
#include <sys/shm.h>
#include <sys/syscall.h>

static volatile size_t too_much = (size_t)1 << 62;

static NAMED char *map_at(void *address, size_t bytes, int flags)
{
    char *memory = mmap(address, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

// The first half has a name of its own.
static void hammer_around(char *memory, void (*fail)(char *))
{
    memprof_name_range(memory, HAMMER_BYTES, "named half");
    hammer(memory);
    hammer(memory + HAMMER_BYTES);
    fail(memory);
    memprof_mark("afterwards");
    hammer(memory);
    hammer(memory + HAMMER_BYTES);
}

static void fail_to_resize_block(char *block)
{
    MUST(!realloc(block, too_much));
    MUST(!reallocarray(block, too_much, 1));
    MUST(!reallocarray(block, too_much, too_much));
}

static void failed_realloc(void)
{
    hammer_around(malloc(2 * HAMMER_BYTES), fail_to_resize_block);
}

static void fail_to_remap(char *mapping)
{
    MUST(mremap(mapping, 2 * HAMMER_BYTES, too_much, MREMAP_MAYMOVE) == MAP_FAILED);
    MUST(mremap(mapping + 4096, HAMMER_BYTES, 4 * HAMMER_BYTES, 0) == MAP_FAILED);
    // This range holds the libraries too.
    MUST(mremap(mapping, too_much, too_much + 4096, 0) == MAP_FAILED);
}

static void failed_mremap(void)
{
    hammer_around(map_at(NULL, 2 * HAMMER_BYTES, MAP_PRIVATE), fail_to_remap);
}

// A sealed mapping cannot be unmapped. Linux has had the call since 6.10.
static void fail_to_unmap(char *mapping)
{
    enum { MSEAL = 462 };
    MUST(shmdt(mapping) != 0);
    if (syscall(MSEAL, mapping, 2 * HAMMER_BYTES, 0) != 0)
        return;
    MUST(munmap(mapping + 4096, HAMMER_BYTES) != 0);
    MUST(syscall(SYS_munmap, mapping, 2 * HAMMER_BYTES) != 0);
}

static void failed_munmap(void)
{
    hammer_around(map_at(NULL, 2 * HAMMER_BYTES, MAP_PRIVATE), fail_to_unmap);
}

static char *vacancy(size_t bytes)
{
    char *place = map_bytes(bytes);
    MUST(munmap(place, bytes) == 0);
    return place;
}

// Of four parts, the last two move. Then the last is used.
static void move_shared(void)
{
    char *whole = map_at(NULL, 4 * HAMMER_BYTES, MAP_SHARED), *place = vacancy(2 * HAMMER_BYTES);
    MUST(mremap(whole + 2 * HAMMER_BYTES, 2 * HAMMER_BYTES, 2 * HAMMER_BYTES,
                MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
    hammer(place + HAMMER_BYTES);
}

// An old size of 0 asks for a second view.
static void duplicate_shared(void)
{
    char *whole = map_at(NULL, 4 * HAMMER_BYTES, MAP_SHARED);
    char *view =
        (char *)syscall(SYS_mremap, whole + 3 * HAMMER_BYTES, 0, HAMMER_BYTES, MREMAP_MAYMOVE);
    MUST(view != MAP_FAILED);
    hammer(view);
    hammer(whole + 3 * HAMMER_BYTES);
}

static NAMED void map_second(char *address)
{
    MUST(mmap(address, HAMMER_BYTES, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == address);
}

// The kernel joins the two mappings, so that one call can move and grow them.
static void move_neighbours(void)
{
    char *first = map_at(NULL, 3 * HAMMER_BYTES, MAP_PRIVATE), *place = vacancy(4 * HAMMER_BYTES);
    map_second(first + 2 * HAMMER_BYTES);
    memprof_name_range(first + HAMMER_BYTES, HAMMER_BYTES, "named part");
    MUST(mremap(first, 3 * HAMMER_BYTES, 4 * HAMMER_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place) ==
         place);
    for (size_t part = 0; part < 4; part++)
        hammer(place + part * HAMMER_BYTES);
}

SCENARIOS({"failed-realloc", failed_realloc}, {"failed-mremap", failed_mremap},
          {"failed-munmap", failed_munmap}, {"move-shared", move_shared},
          {"duplicate-shared", duplicate_shared}, {"move-neighbours", move_neighbours})
