/* tracker.h: follows processes through time and charges each sample to what lay at its address.
 * Feed each process its events in time order. Use everything here from one thread. */
#pragma once

#include "record/source/source.h"
#include "record/write/writer.h"
#include "util/procfs.h"

struct mp_tracker;
struct mp_tracked_process; /* one program image: fork and exec each start a new one */
struct mp_tracked_thread;  /* owned by its process */

/* Borrows the writer and the plan, and writes the plan's source, rate and notes into the header.
 * max_memory_bytes is the collector's limit, or 0. */
struct mp_tracker *mp_tracker_open(struct mp_writer *writer, const struct mp_plan *plan,
                                   uint64_t max_memory_bytes);
/* Hands changed totals and counts to the writer, and frees idle modules. Call about each second. */
void mp_tracker_flush(struct mp_tracker *tracker);
/* Samples that are left out of the capture: memprof's own work, and system time. */
void mp_tracker_count_own_samples(struct mp_tracker *tracker, uint64_t count);
void mp_tracker_count_kernel_sample(struct mp_tracker *tracker);
void mp_tracker_restart_counts(struct mp_tracker *tracker);
/* To save memory, follows only heap blocks of at least this size from now on. */
void mp_tracker_drop_small_blocks(struct mp_tracker *tracker, uint64_t min_block_bytes);
/* End every process first. */
void mp_tracker_close(struct mp_tracker *tracker);

struct mp_process_origin {
    int32_t pid;
    uint32_t parent_id, generation;
    const char *name, *command; /* command may be NULL */
    uint64_t time_ns;
    struct mp_credentials owner;
    /* The process takes over the descriptors. NULL for a recording, whose files are then found by
     * path and trusted only if their build id or inode matches that in the mp_map. */
    const struct mp_process_handles *handles;
};

/* What a forked child starts with: a copy of its parent's address space and heap. */
struct mp_inheritance;
struct mp_inheritance *mp_inheritance_new(struct mp_tracked_process *parent);
void mp_inheritance_discard(struct mp_inheritance *inheritance);

/* Consumes inheritance, which is NULL for an empty address space. */
struct mp_tracked_process *mp_process_begin(struct mp_tracker *tracker,
                                            const struct mp_process_origin *origin,
                                            struct mp_inheritance *inheritance);
/* Frees the process and its threads. */
void mp_process_end(struct mp_tracked_process *process, uint64_t time_ns);

/* The living thread with this id, which begins now if there is none. parent_tid may be 0. */
struct mp_tracked_thread *mp_process_thread(struct mp_tracked_process *process, int32_t tid,
                                            int32_t parent_tid, uint64_t time_ns);
/* Renaming the main thread renames the process too. */
void mp_thread_rename(struct mp_tracked_thread *thread, const char *name);
/* Frees the thread. */
void mp_thread_end(struct mp_tracked_thread *thread, uint64_t time_ns);

/* A mapping as the kernel describes it. */
void mp_process_map(struct mp_tracked_process *process, const struct mp_map *map);
/* record is an MP_PERF_SAMPLE from an event in the role MP_ROLE_SAMPLER or MP_ROLE_FAULTS. A
 * sample without registers takes its stack from the callchain, or else from its IP alone. Kernel
 * samples are kept, and charged to the region "[kernel]" where their address is the kernel's. */
void mp_thread_sample(struct mp_tracked_thread *thread, enum mp_event_role role,
                      const struct mp_perf_record *record);
/* For a record for which mp_is_about_switches holds. While paused, nothing is counted. */
void mp_thread_switch(struct mp_tracked_thread *thread, uint32_t role,
                      const struct mp_perf_record *record, bool is_paused);
