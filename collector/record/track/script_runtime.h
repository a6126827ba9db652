/* script_runtime.h: puts a script's frames in the place of its interpreter's, from the records of
 * memprof_script.h. Private to the tracker and its thread. */
#pragma once

#include "language/interpreter.h"
#include "record/track/tracker.h"

struct mp_script_call;

/* For a process. Starts zeroed. */
struct mp_script_runtime {
    const struct mp_interpreter *interpreter; /* NULL until the library has found one */
    struct mp_record_interpreter *found;
    GHashTable *calls; /* a set of struct mp_script_call, which live as long as the process */
    struct mp_number_map *heap_sites; /* plus one, by a call's number and a native stack's id */
    GHashTable *native_types;         /* by object id: see mp_interpreter.block_type */
    GQueue read_types;                /* for script_types.c */
    uint32_t unread_samples;          /* in an interpreter that cannot be read */
};

/* What the ids of one ring stand for. Starts zeroed. */
struct mp_script_ids {
    GArray *codes, *calls;
};
void mp_script_ids_clear(struct mp_script_ids *ids);

/* Takes any record of memprof_script.h, from the ring of that thread. False for garbage. */
bool mp_script_record(struct mp_tracked_process *process, int32_t tid, struct mp_script_ids *ids,
                      const struct mp_record *record);

struct mp_native_stack {
    const uint64_t *addresses; /* run-time ones, innermost first */
    size_t count;
    uint32_t id; /* in the capture */
};

/* The site in the live heap for memory that was allocated with both stacks; native is NULL for a
 * block from the interpreter's own allocator. MP_NO_SITE if the native stack says more alone. */
uint32_t mp_script_site(struct mp_tracked_process *process, const struct mp_script_ids *ids,
                        uint32_t script_id, const struct mp_native_stack *native,
                        enum mp_memory_kind kind, const char *name);
/* Whether a sample's stack shows the interpreter at work for the library. */
bool mp_script_is_own_work(const struct mp_tracked_process *process, const uint64_t *addresses,
                           size_t count);
/* Stores a sample's stack with the script's frames in it. 0 if those are not known. */
uint32_t mp_script_sample_stack(struct mp_tracked_thread *thread,
                                const struct mp_registers *registers, const uint64_t *addresses,
                                size_t count, bool *through_library);
/* Takes each sample of the main source, once it has been attributed. */
void mp_script_note_sample(struct mp_tracked_process *process, const struct mp_sample_row *sample);

void mp_script_thread_end(struct mp_tracked_thread *thread);
void mp_script_process_end(struct mp_tracked_process *process);
