/* tracked_process.h: the state behind tracker.h, for this folder and record/merge/. */
#pragma once

#include "binary/decode/resolve.h"
#include "binary/symbol/kallsyms.h"
#include "memprof_shared_memory.h"
#include "memprof_trace.h"
#include "record/track/address_space.h"
#include "record/track/jit_runtime.h"
#include "record/track/live_heap.h"
#include "record/track/page_nodes.h"
#include "record/track/script_runtime.h"

enum { MP_SHAPE_SLOT_BITS = 14, MP_PLAIN_CALL_BITS = 16 };

struct mp_tracker {
    struct mp_writer *writer;
    const struct mp_plan *plan;
    struct mp_modules modules;
    struct mp_page_nodes *page_nodes;
    GHashTable *page_size_schedules; /* by object id; a module's data is one object at this stage */
    uint64_t page_sizes_paused_until_ns;
    struct mp_kernel_names *kernel_names; /* NULL unless the plan sees the running kernel */
    GQueue processes;
    GHashTable *switch_totals; /* since the last flush */
    uint64_t own_samples, kernel_samples;
    uint64_t min_block_bytes;
    bool counts_changed;
    uint8_t samples_at[1 << MP_SHAPE_SLOT_BITS];   /* by a hash of the instruction; they wrap */
    uint64_t plain_calls[1 << MP_PLAIN_CALL_BITS]; /* for tail_calls.c */
                                                   /* For traces.c. */
    struct mp_latency_curve curve;
    GHashTable *costs; /* struct mp_instruction_cost, by the GBytes of the instruction */
    uint64_t samples, max_memory_bytes;
    bool was_calibrated;
    /* Regions that belong to no address space. */
    struct mp_mapped_region *kernel, *unmapped, *allocator;
};

/* A thread's scheduling state. Starts zeroed. */
struct mp_schedule {
    enum { MP_NOT_YET_SEEN, MP_ON_CPU, MP_OFF_CPU, MP_SWITCHES_LOST } state;
    uint64_t since_ns;
    uint32_t sampled_stack_id; /* of its latest sample of any source since it last blocked */
    uint32_t waiting_stack_id; /* where it last left the CPU; 0 if that was not counted */
    bool is_paused;
    /* What is known of the switch whose record comes next; 0 for nothing. */
    uint64_t ip;
    uint32_t stack_id;
};

struct mp_tracked_thread {
    struct mp_tracked_process *process;
    struct mp_thread_row row;
    char name[16];
    uint64_t thread_pointer;
    struct mp_mapped_region *stack, *tls; /* its entries in thread_areas, or NULL */
    uint64_t stack_start, tls_start;
    bool areas_searched;
    struct mp_schedule schedule;
    GQueue script_stacks; /* for the samples to come */
};

/* Which blocks and spans cannot be trusted, because the library had to drop records. */
struct mp_lost_records {
    /* Blocks allocated up to blocks_before_ns are in doubt. If shared_memory is not NULL, its drop
     * filter narrows them down to those whose release may have been dropped. */
    const struct mp_shared_memory *shared_memory;
    uint64_t blocks_before_ns;
    uint64_t mappings_before_ns;
    uint64_t inherited_before_ns; /* everything up to this time, from the parent's losses */
    bool any_dropped;
};

struct mp_inheritance {
    struct mp_address_space space;
    struct mp_live_heap heap;
    uint64_t lost_before_ns;
    struct mp_tracked_process *watched; /* the parent, until its fork has returned */
};

struct mp_tracked_process {
    struct mp_tracker *tracker;
    GList link; /* in tracker->processes */
    struct mp_process_row row;
    char name[16];
    char *command;
    struct mp_credentials owner;
    struct mp_process_handles handles;
    GHashTable *threads; /* by tid */
    struct mp_address_space space;
    struct mp_ranges *thread_areas;
    struct mp_live_heap heap;
    struct mp_lost_records lost;
    struct mp_jit jit;
    struct mp_script_runtime script;
    GSList *pending_forks; /* of mp_inheritance */
    uint64_t library_start, library_end;
    enum mp_untimed untimed; /* MP_UNTIMED_COUNT unless the library has given up timing loads */
    uint64_t samples, untimed_samples;
    struct mp_line_history *line_history; /* NULL before its first trace */
};

/* Whether the address is in libmemprof.so's code or data. */
static inline bool mp_process_is_library(const struct mp_tracked_process *process, uint64_t address)
{
    return address >= process->library_start && address < process->library_end;
}

/* NULL if there is none. */
struct mp_tracked_thread *mp_process_find_thread(const struct mp_tracked_process *process,
                                                 int32_t tid);
/* Until the fork has returned, a release in another thread may or may not have reached the child.
 * While an inheritance is watched, such releases are applied to it too. */
void mp_inheritance_watch(struct mp_inheritance *inheritance, struct mp_tracked_process *parent);
void mp_inheritance_unwatch(struct mp_inheritance *inheritance);

struct mp_place mp_process_place(struct mp_tracked_process *process, uint64_t address);
/* Stores a stack of run-time addresses, without the library's frames. If there were any, sets
 * *through_library, which may be NULL. */
uint32_t mp_process_stack(struct mp_tracked_process *process, const uint64_t *addresses,
                          size_t count, bool complete, bool *through_library);
/* Reads the live process, unless that could block or have effects. */
bool mp_process_read_later(void *process, uint64_t address, void *buffer, size_t size);
/* Stores the stack of a sample that is not an access, such as a context switch. */
uint32_t mp_thread_stack(struct mp_tracked_thread *thread, const struct mp_perf_sample *sample);
/* Names a thread's stack or thread-local storage. NULL for an empty range. */
struct mp_mapped_region *mp_thread_add_area(const struct mp_tracked_thread *thread,
                                            enum mp_memory_kind kind, uint64_t start, uint64_t end);
/* Without the library: looks in the live process for the thread's pointer and its areas. */
void mp_thread_find_areas(struct mp_tracked_thread *thread, uint64_t stack_pointer);
/* Makes an inexact access unknown if its witness contradicts it, given the live heap blocks. One
 * without an offset takes the address of a witness in its block. */
void mp_check_against_witness(struct mp_blocks *blocks, struct mp_resolved *resolved);
/* Fills in the region and object at the sample's address and time; and its block, unless it is an
 * access in a trace, which has no stack. */
void mp_thread_find_object(struct mp_tracked_thread *thread, bool in_allocator,
                           struct mp_sample_row *sample);
/* The same, and the node. */
void mp_thread_attribute(struct mp_tracked_thread *thread, bool in_allocator,
                         struct mp_sample_row *sample);
/* Takes each sample with an address, once it has been attributed. */
void mp_page_sizes_note(struct mp_tracked_process *process, const struct mp_sample_row *sample);

/* Writes which allocator the process has loaded. Call it once: at this many samples, by when the
 * loader has done its work, or else at the process's end. */
enum { MP_SAMPLES_BEFORE_ALLOCATOR = 16 };
void mp_allocator_describe(struct mp_tracked_process *process);

/* Judges a trace, and writes its rows. False if the record is damaged. */
bool mp_thread_trace(struct mp_tracked_thread *thread, const struct mp_record_trace *record,
                     uint64_t time_ns);
/* Takes each sample of the main source, to notice a process that sends no traces. */
void mp_traces_note_sample(struct mp_tracked_process *process);

/* Counts the time slice or the wait that the thread is in when it ends. */
void mp_switch_counts_end_thread(struct mp_tracked_thread *thread, uint64_t time_ns);
void mp_switch_counts_flush(struct mp_tracker *tracker);
