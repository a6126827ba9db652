/* own_maps.h: reads this process's list of mappings, on little stack. For any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_maps_line {
    uintptr_t start, end;
    uint64_t offset;
    uint64_t file; /* stands for the inode; 0 for anonymous memory */
};

/* Goes up the addresses while visit returns true. False if the list cannot be opened. */
bool mp_own_maps_visit(bool (*visit)(const struct mp_maps_line *line, void *context),
                       void *context);
