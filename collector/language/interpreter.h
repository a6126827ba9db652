/* interpreter.h: how to make sense of what the library reads from an interpreter in the target; see
 * memprof_script.h. All that it sends is untrusted. May be called from any thread. */
#pragma once

#include "memprof_script.h"

#include <glib.h>

/* A function of a script, or its top level. */
struct mp_script_code {
    char *function, *file; /* UTF-8 */
    GArray *lines;         /* struct mp_script_line, by end; empty for code that is no one's */
};
struct mp_script_line {
    uint32_t end_offset, line; /* the line is 0 where not known */
};

/* Reads the live process, some milliseconds after the sample. */
struct mp_memory_reader {
    bool (*read)(void *context, uint64_t address, void *buffer, size_t bytes);
    void *context;
};

struct mp_interpreter {
    /* Whether an executable or a library is the interpreter itself. */
    bool (*is_module)(const char *path);
    /* Why objects and stacks lack the script's lines. found is NULL if the library found none. The
     * caller frees the result. */
    char *(*explain)(const struct mp_record_interpreter *found);
    /* The record's bytes have been checked against its length. */
    struct mp_script_code (*read_code)(const struct mp_record_interpreter *found,
                                       const struct mp_record_script_code *record);
    /* The type of the object in a block, which the caller frees; NULL if none can be read. */
    char *(*read_type)(const struct mp_record_interpreter *found,
                       const struct mp_memory_reader *memory, uint64_t start, uint64_t bytes);
    /* What the blocks are that a native module allocates; a string literal, or NULL. */
    const char *(*block_type)(const char *module_path);
    /* By mp_script_stack: the objects that no line allocates, and the frames that stand for none.
     */
    const char *object_names[MP_SCRIPT_FIRST_CALL], *frame_names[MP_SCRIPT_FIRST_CALL];
};

#define MP_NUMPY_BUFFER "numpy buffer"
extern const struct mp_interpreter mp_interpreter_cpython;
