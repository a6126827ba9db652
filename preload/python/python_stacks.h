/* python_stacks.h: gives the calling thread's Python stack a small id, and tells the collector
 * about each call and each code object once. Each ring writer has its own cache, which only its
 * thread uses. The functions take a writer that the caller has entered, and need
 * mp_cpython.is_readable. They return an mp_script_stack or the id of a call. */
#pragma once

#include "python/cpython.h"

#include <ucontext.h>

enum mp_code_owner { MP_CODE_LIBRARY, MP_CODE_IMPORTER, MP_CODE_USER };

struct mp_known_code {
    const char *code;
    uint32_t epoch; /* tells it from earlier code at its address */
    uint8_t owner;
    bool was_sent;
};

struct mp_python_frame {
    uint32_t code; /* an index in codes */
    int32_t offset;
    uint64_t key;
};

/* The result of a walk, by a hash of the words that it depended on. */
struct mp_recent_walk {
    uint64_t fingerprint;
    uint32_t id;
};

enum { MP_RECENT_WALKS_LOG = 9 };

/* Starts zeroed. An id is an index in one of the two hash tables. */
struct mp_python_cache {
    uint32_t code_count, call_count;
    uint8_t walk_lengths[1 << MP_RECENT_WALKS_LOG]; /* in frames, by the innermost instruction */
    struct mp_recent_walk recent[1 << MP_RECENT_WALKS_LOG];
    struct mp_python_frame frames[MP_MAX_SCRIPT_FRAMES];
    struct mp_known_code codes[MP_MAX_SCRIPT_CODES];
    uint64_t calls[MP_MAX_SCRIPT_CALLS]; /* the hash of the whole stack; 0 for none */
};

void mp_python_cache_clear(struct mp_python_cache *cache);

/* For a block from pymalloc, whose caller holds the GIL. */
uint32_t mp_python_stack_of_object(struct mp_ring_writer *writer);
/* For any other allocation, in any thread. */
uint32_t mp_python_stack_of_block(struct mp_ring_writer *writer, size_t size);
/* For a signal handler: writes the stack of the sample that was taken with these registers. */
void mp_python_record_sample(struct mp_ring_writer *writer, const ucontext_t *context);

/* Call before a code object's memory is released. */
void mp_python_forget_code(void *code);
