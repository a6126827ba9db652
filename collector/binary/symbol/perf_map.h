/* perf_map.h: the names that a runtime gives its generated code, as lines of "START SIZE name" in
 * a file that it keeps adding to. The file is untrusted. The caller owns an mp_perf_map. Use from
 * one thread at a time.
 *
 * Lines have no time stamps. We know only that a line was written between two updates, so a name
 * is given only if it was right for that whole interval. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The module of generated code in a capture, and the one function of all that has no name. */
#define MP_GENERATED_MODULE "[generated]"
#define MP_GENERATED_CODE "[generated code]"

struct mp_perf_map;

struct mp_generated {
    uint64_t start, end;
    uint64_t update; /* the number of the update that last read its line */
    char name[];
};

struct mp_perf_map *mp_perf_map_open(int fd);    /* takes over fd */
void mp_perf_map_close(struct mp_perf_map *map); /* accepts NULL */
/* Opens and reads a file that is finished, so that its last line needs no end. */
struct mp_perf_map *mp_perf_map_read_whole(int fd);
bool mp_perf_map_is_empty(const struct mp_perf_map *map);

/* Reads the whole lines that have been added. Each replaces the entries that it overlaps, and a
 * file that was rewritten replaces all. */
void mp_perf_map_update(struct mp_perf_map *map);
/* Whether the file was deleted, so that another may have taken its place. */
bool mp_perf_map_is_unlinked(const struct mp_perf_map *map);
/* Takes over fd, for the next update to read instead. */
void mp_perf_map_switch_file(struct mp_perf_map *map, int fd);
/* Drops the entries that overlap [start, end) and were surely written before before_us. That is a
 * real time, within the interval of the latest update or before the first update. */
void mp_perf_map_forget(struct mp_perf_map *map, uint64_t start, uint64_t end, int64_t before_us);

/* Whether the latest update removed an entry that covered the address. */
bool mp_perf_map_was_replaced(const struct mp_perf_map *map, uint64_t address);
/* Borrowed until the next change. NULL if no entry covers the address, or it was replaced. */
const struct mp_generated *mp_perf_map_find(const struct mp_perf_map *map, uint64_t address);
/* Changes whenever an address loses its name, or gets one back after a replacement. */
uint64_t mp_perf_map_generation(const struct mp_perf_map *map);
/* The number of the first line that was skipped as malformed; 0 if there is none. */
uint64_t mp_perf_map_first_bad_line(const struct mp_perf_map *map);
