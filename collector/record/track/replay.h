/* replay.h: applies the hook records from one ring to a tracked process. The records are untrusted.
 * Use from the tracker's thread. */
#pragma once

#include "memprof_records.h"
#include "record/track/removal.h"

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

/* The site of an MP_RECORD_ALLOC if that takes no work; else MP_NO_SITE. It holds until a record
 * that changes sites. Any thread may call these two while the tracker waits. */
uint32_t mp_replay_known_site(const struct mp_replay *replay, const struct mp_record *record);
bool mp_replay_changes_sites(const struct mp_replay *replay, const struct mp_record *record);

/* Prefetches for the first few of these unchecked records. Returns their size, which is not 0. */
size_t mp_replay_prefetch(const struct mp_replay *replay, const uint8_t *records, size_t bytes);

/* These two are the hot path; the length has been checked. False for an undefined stack. */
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
