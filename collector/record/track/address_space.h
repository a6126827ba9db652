/* address_space.h: one address space as the kernel sees it: its regions, and the modules loaded in
 * it. Private to the tracker and its thread. */
#pragma once

#include "language/language.h"
#include "record/track/modules.h"
#include "util/ranges.h"

struct mp_mapped_region {
    enum mp_memory_kind kind;
    char *name;
    uint64_t bytes;
    bool executable;
    /* For a shared mapping: a number that identifies the memory, and where its offset 0 lies. */
    uint64_t memory, origin;
    uint32_t id, object_id; /* in the capture; 0 until it is sampled */
};

struct mp_loaded_module {
    struct mp_mapped_module *module;
    uint64_t bias;
    uint64_t start, end, code_start, code_end;
    struct mp_mapped_region *bss; /* stands for the anonymous part, which holds .bss */
    bool is_executable;           /* the program itself, not a library */
};

struct mp_address_space {
    struct mp_ranges *regions, *loaded_modules;
    struct mp_modules *modules;
    /* Both borrowed from the process. */
    const struct mp_process_handles *handles;
    const struct mp_credentials *owner;
    uint64_t first_break; /* 0 where not known */
    int64_t next_resync_us;
    struct mp_language_notes notes;
    /* The regions of run times' heaps that samples fell in. NULL until there is one. */
    struct mp_ranges *sampled_heap;
    uint64_t sampled_heap_bytes;
};

/* A reference-counted box, for ranges opened with mp_region_clear. Takes over name. */
struct mp_mapped_region *mp_region_new(enum mp_memory_kind kind, char *name, uint64_t bytes);
void mp_region_clear(void *region);
void mp_region_release(struct mp_mapped_region *region);
enum mp_memory_kind mp_region_kind_of(const struct mp_map *map);
uint32_t mp_region_id(struct mp_mapped_region *region, struct mp_writer *writer);
/* The object that gets the region's samples when no block or symbol does. */
uint32_t mp_region_object_id(struct mp_mapped_region *region, struct mp_writer *writer);

/* Copies parent, or starts empty if that is NULL. The caller sets the remaining fields. */
void mp_address_space_init(struct mp_address_space *space, const struct mp_address_space *parent);
void mp_address_space_clear(struct mp_address_space *space);

void mp_address_space_map(struct mp_address_space *space, const struct mp_map *map);
void mp_address_space_unmap(struct mp_address_space *space, uint64_t start, uint64_t end);
/* Maps a piece of a region at [start, end). The piece may have been unmapped already. */
void mp_address_space_move_region(struct mp_address_space *space, const struct mp_range *piece,
                                  uint64_t start, uint64_t end);
/* A copy of the loaded modules that overlap [start, end), not clipped. The caller owns it. */
struct mp_ranges *mp_address_space_copy_loaded(const struct mp_address_space *space, uint64_t start,
                                               uint64_t end);
/* Applies the next lines of a complete listing in the format of /proc/PID/maps. *covered_to starts
 * at 0 and tracks how far the listing has got. Addresses that it skips are unmapped. */
void mp_address_space_read_listing(struct mp_address_space *space, const char *text,
                                   uint64_t *covered_to);
/* Fills gaps from the live process, unless that was done a moment ago. */
void mp_address_space_resync(struct mp_address_space *space);

/* Reads the live process, unless a device or the kernel provides the memory. */
bool mp_address_space_read(const struct mp_address_space *space, uint64_t address, void *buffer,
                           size_t size);

/* Both resync if they find nothing, and return NULL if that does not help. */
struct mp_mapped_region *mp_address_space_region(struct mp_address_space *space, uint64_t address);
struct mp_loaded_module *mp_address_space_code(struct mp_address_space *space, uint64_t address);
/* The module whose own data lies at address, or NULL. */
struct mp_loaded_module *mp_address_space_data(const struct mp_address_space *space,
                                               uint64_t address,
                                               const struct mp_mapped_region *region);
struct mp_loaded_module *mp_address_space_executable(const struct mp_address_space *space);
