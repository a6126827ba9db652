/* profile.h: a capture loaded into memory: everything except its samples and blocks. Use from one
 * thread at a time.
 *
 * The profile owns all that it points to. Its strings are valid UTF-8, but come from the profiled
 * program and may hold any character. A pointer is NULL only where a comment says so: a dangling
 * reference, as in a damaged capture, gets a placeholder named "?". */
#pragma once

#include "capture/enum_names.h"
#include "util/error.h"
#include "util/id_array.h"

struct mp_process {
    uint32_t id, generation;
    int32_t pid;
    const char *name;
    const char *host; /* may be NULL; equal names are equal pointers */
};

struct mp_thread {
    uint32_t id;
    int32_t tid;
    const struct mp_process *process;
    const char *name;
};

struct mp_module {
    uint32_t id;
    const char *path, *name; /* name is the path's last part */
    const char *build_id;    /* may be NULL */
    int64_t modified_ns;     /* the file's mtime at recording, since 1970; 0 where not known */
    bool has_symbols, has_lines;
    bool is_script; /* see MP_SCRIPT_MODULE */
    bool is_interpreter;
};

struct mp_function {
    uint32_t id;
    const struct mp_module *module; /* may be NULL */
    const char *name;
    const char *file; /* of its own code, if that is all in one; may be NULL */
    bool named, has_several_files;
};

/* What becomes of a call's memory: see allocating_call in schema.sql. The strings may be NULL. */
struct mp_allocating_call {
    const char *receiver, *owner, *type;
    uint64_t type_bytes;
    bool builds_owner, made_type, returns;
};

static inline const char *mp_call_variable(const struct mp_allocating_call *call)
{
    return call->owner ? call->owner : call->receiver;
}

struct mp_frame {
    const struct mp_function *function;
    const char *file; /* may be NULL */
    uint32_t line;
    const struct mp_allocating_call *call; /* may be NULL */
};

struct mp_location {
    uint32_t id;
    uint32_t frame_count;          /* at least 1 */
    const struct mp_frame *frames; /* innermost first; all but the last are inlined */
    uint64_t address;
};

struct mp_stack {
    uint32_t id;
    bool complete;                 /* it reaches the thread's first frame */
    bool in_script;                /* this frame or a caller is a script's */
    const struct mp_stack *caller; /* NULL at the outermost frame */
    const struct mp_location *location;
};

struct mp_region {
    uint32_t id;
    enum mp_memory_kind kind;
    const char *name;
    uint64_t bytes; /* 0 where not known */
};

/* Sums over processes. Their peaks need not have come at the same time. */
struct mp_allocations {
    uint64_t calls, bytes, peak_bytes, peak_blocks, live_bytes, live_blocks;
    uint32_t parts; /* how many separately measured peaks were added up */
};

struct mp_object {
    uint32_t id;
    enum mp_memory_kind kind;
    const char *name;               /* may be NULL */
    const struct mp_stack *stack;   /* may be NULL */
    const struct mp_module *module; /* may be NULL */
    uint64_t address;               /* of a global: its link address */
    uint64_t bytes;                 /* 0 where not known */
    struct mp_allocations allocations;
};

/* Sampled blocks whose type was read from the running program. */
struct mp_typed_blocks {
    const struct mp_object *object;
    const char *type; /* equal names are equal pointers */
    uint32_t count;
};

#define MP_BLOCK_COLUMNS "id, object_id, thread_id, address, bytes, start_ns, end_ns"
struct mp_block {
    uint32_t id;
    const struct mp_thread *thread; /* may be NULL */
    const struct mp_object *object; /* may be NULL */
    uint64_t address, bytes;
    uint64_t start_ns, end_ns; /* 0 where not known, or never released */
};

/* The beginning of a phase. */
struct mp_mark {
    uint32_t process_id;
    uint64_t time_ns;
    const char *name;
};

/* A row of the meta or loss table. */
struct mp_fact {
    const char *key, *text;
    int64_t number;
    bool is_number;
};

enum mp_term {
    MP_TERM_REASON,
    MP_TERM_DIRECTION,
    MP_TERM_LEVEL,
    MP_TERM_TLB,
    MP_TERM_SNOOP,
    MP_TERM_PATTERN,
    MP_TERM_COUNT
};

struct mp_profile {
    GArray *facts, *losses; /* of struct mp_fact */
    GPtrArray *warnings;
    GArray *processes, *threads, *modules, *functions, *locations, *stacks, *regions, *objects;
    GArray *marks; /* by process, then time */
    GArray *typed_blocks;
    GArray *cpu_nodes; /* of int32_t, by CPU */
    bool has_several_hosts;

    /* Private to capture/. */
    struct mp_reader *reader;
    struct sqlite3_stmt *block_query;
    GArray *frames;
    GPtrArray *calls;
    GStringChunk *strings;
    const char *terms[MP_TERM_COUNT][UINT8_MAX + 1];
};

struct mp_profile *mp_profile_open(const char *path, struct mp_error *err);
/* Takes over the reader. NULL if that is. merged says that captures were merged into its database.
 */
struct mp_profile *mp_profile_read(struct mp_reader *reader, bool merged, struct mp_error *err);
void mp_profile_close(struct mp_profile *profile); /* accepts NULL */

/* These two return NULL where the capture does not say. */
const struct mp_fact *mp_profile_fact(const struct mp_profile *profile, const char *key);
const char *mp_profile_text(const struct mp_profile *profile, const char *key);
/* Returns the fallback if the key is missing or its value is not a number. */
int64_t mp_profile_number(const struct mp_profile *profile, const char *key, int64_t fallback);
/* User and system time together; 0 unless both are known. The kernel divides the time by where its
 * ticks fell, so either part may be 0. */
double mp_profile_cpu_ns(const struct mp_profile *profile);
uint64_t mp_profile_loss(const struct mp_profile *profile, enum mp_loss kind);
/* The capture's name for an enum value of access.h; NULL for 0, which means "not known". */
const char *mp_profile_term(const struct mp_profile *profile, enum mp_term term, uint8_t code);

/* -1 where not known. */
int32_t mp_profile_cpu_node(const struct mp_profile *profile, int32_t cpu);
/* The process's last mark up to that time; NULL before its first. */
const struct mp_mark *mp_profile_phase(const struct mp_profile *profile,
                                       const struct mp_process *process, uint64_t time_ns);

/* These two return a placeholder for an id that does not exist. */
const struct mp_thread *mp_profile_thread(const struct mp_profile *profile, int64_t id);
const struct mp_stack *mp_profile_stack(const struct mp_profile *profile, int64_t id);
/* Blocks are too many to load for every report, so this reads one from the capture. */
bool mp_profile_block(const struct mp_profile *profile, uint32_t id, struct mp_block *block,
                      struct mp_error *err);
/* Loads all blocks into an id array, which the caller owns. NULL on failure. */
GArray *mp_profile_load_blocks(const struct mp_profile *profile, struct mp_error *err);

typedef void mp_allocation_visitor(const struct mp_object *object, const struct mp_process *process,
                                   const struct mp_allocations *part, void *context);
/* Reads the parts of each object's totals: one part for each process. */
bool mp_profile_each_allocation(const struct mp_profile *profile, mp_allocation_visitor *visit,
                                void *context, struct mp_error *err);

/* For tables that run parallel to the profile's, after a first slot for the placeholder. */
static inline size_t mp_stack_slot(const struct mp_profile *profile, const struct mp_stack *stack)
{
    return stack->id ? stack - (const struct mp_stack *)profile->stacks->data + 1 : 0;
}

static inline size_t mp_thread_slot(const struct mp_profile *profile,
                                    const struct mp_thread *thread)
{
    return thread->id ? thread - (const struct mp_thread *)profile->threads->data + 1 : 0;
}

static inline size_t mp_location_slot(const struct mp_profile *profile,
                                      const struct mp_location *location)
{
    return location->id ? location - (const struct mp_location *)profile->locations->data + 1 : 0;
}

/* The function that holds the instruction, whatever was inlined into it. */
static inline const struct mp_frame *mp_location_outermost(const struct mp_location *location)
{
    return &location->frames[location->frame_count - 1];
}

static inline bool mp_function_is_script(const struct mp_function *function)
{
    return function->module && function->module->is_script;
}

void mp_allocations_add(struct mp_allocations *sum, const struct mp_allocations *part);

static inline bool mp_allocations_peak_is_exact(const struct mp_allocations *allocations)
{
    return allocations->parts <= 1 || allocations->live_bytes == allocations->peak_bytes;
}
