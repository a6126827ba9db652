/* replay.h: applies the hook records from one ring to a tracked process. The records are untrusted.
 * Use from the tracker's thread. */
#pragma once

#include "memprof_records.h"
#include "record/track/removal.h"
#include "util/clock.h"

struct mp_defined_stack {
    uint32_t stack_id;          /* 0 if it was never defined */
    uint32_t heap_site;         /* found on first use; a kept stack has its own */
    struct mp_kept_stack *kept; /* may be NULL */
};

struct mp_replay {
    struct mp_tracked_process *process;
    int32_t tid;
    uint32_t thread_id;
    GArray *stacks;
    struct mp_script_ids script_ids;
    /* What the latest realloc and munmap removed. An allocator may unmap within a realloc. */
    struct mp_removal resizing, unmapping;
    uint64_t listed_to, short_base;
};

void mp_replay_init(struct mp_replay *replay, struct mp_tracked_process *process);
void mp_replay_clear(struct mp_replay *replay);

/* Whether a record is long enough for its type, with terminated text. True for unknown types. */
bool mp_record_is_whole(const struct mp_record *record);

/* NULL for an undefined one. */
static inline struct mp_defined_stack *mp_replay_stack(const struct mp_replay *replay,
                                                       const struct mp_record *record)
{
    uint32_t id = record->argument % MP_MAX_STACK_IDS;
    if (id >= replay->stacks->len)
        return NULL;
    struct mp_defined_stack *stack = &g_array_index(replay->stacks, struct mp_defined_stack, id);
    return stack->stack_id ? stack : NULL;
}

/* The site of an MP_RECORD_ALLOC; MP_NO_SITE for an undefined stack. Try the next one first. */
uint32_t mp_replay_find_site(struct mp_replay *replay, const struct mp_record *record,
                             uint64_t time_ns);

/* The same if that takes no work; else MP_NO_SITE. It holds until a record that changes sites. Any
 * thread may call these two while the tracker waits. */
static inline uint32_t mp_replay_known_site(const struct mp_replay *replay,
                                            const struct mp_record *record)
{
    const struct mp_defined_stack *stack = mp_replay_stack(replay, record);
    return stack && !(record->argument & MP_SCRIPT_STACK_ALONE) ? stack->heap_site : MP_NO_SITE;
}

static inline bool mp_replay_changes_sites(const struct mp_replay *replay,
                                           const struct mp_record *record)
{
    return record->type == MP_RECORD_THREAD ||
           (record->type == MP_RECORD_STACK && mp_replay_stack(replay, record));
}

static inline bool mp_record_is_allocation(const struct mp_record *record)
{
    return record->type == MP_RECORD_ALLOC &&
           record->words == sizeof(struct mp_record_range) / sizeof(uint64_t);
}

/* A release that nothing will undo: a realloc's new block shows that. room is what may be read. */
static inline bool mp_record_is_final_release(const struct mp_record *record, size_t room)
{
    const struct mp_record_value *release = (const void *)record;
    const struct mp_record_range *next = (const void *)(release + 1);
    return record->words == sizeof *release / sizeof(uint64_t) &&
           (G_LIKELY(record->type == MP_RECORD_FREE) ||
            (record->type == MP_RECORD_REALLOC && room >= sizeof *release + sizeof *next &&
             mp_record_is_allocation(&next->header) && next->address));
}

/* Applies unchecked records while they are allocations and final releases, up to until_ns, and
 * raises *last_ns to their times. Returns their size, which may be 0. */
size_t mp_replay_blocks(struct mp_replay *replay, const uint8_t *records, size_t bytes,
                        const struct mp_clock *clock, uint64_t until_ns, uint64_t *last_ns);

/* Prefetches for the first few of these unchecked records. Returns their size, which is not 0. */
size_t mp_replay_prefetch(const struct mp_replay *replay, const uint8_t *records, size_t bytes);

/* These two take one record, whose length has been checked. False for an undefined stack. */
bool mp_replay_allocation(struct mp_replay *replay, const struct mp_record_range *record,
                          uint64_t time_ns);
void mp_replay_release(struct mp_replay *replay, const struct mp_record_value *record,
                       uint64_t time_ns);

/* Applies records up to the first that is not short. Returns their number; 0 for garbage. */
size_t mp_replay_short_records(struct mp_replay *replay, const struct mp_short_record *records,
                               size_t most, uint64_t time_ns);

/* Every other record about memory or threads; ignores the rest. False for garbage. */
bool mp_replay_record(struct mp_replay *replay, const struct mp_record *record, uint64_t time_ns);
void mp_replay_sample(struct mp_replay *replay, const struct mp_record_sample *record,
                      uint64_t time_ns);
