/* interpreter.h: how to make sense of what the library reads from an interpreter in the target; see
 * memprof_script.h. All that it sends is untrusted. May be called from any thread. */
#pragma once

#include "memprof_script.h"

#include <glib.h>

/* A function of a script, or its top level. */
struct mp_script_code {
    uint32_t last_line;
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

/* A finding of the advice, whose object or whose access is a script's. */
struct mp_script_finding {
    const char *name;
    const char *type, *via; /* of its site; either may be NULL */
    uint64_t mean_block_bytes;
    bool is_scripts_own; /* a line of the script allocated the object */
};
struct mp_script_fix {
    const char *change;   /* a string literal; NULL if the general one holds */
    bool malloc_matters;  /* the settings of malloc have an effect on the object */
    bool is_out_of_reach; /* of any edit to the script */
};

struct mp_interpreter {
    enum mp_interpreter_kind kind;
    /* Whether an executable or a library is the interpreter itself. */
    bool (*is_module)(const char *path);
    /* Why objects and stacks lack the script's lines. found is NULL if the library found none. The
     * caller frees the result. */
    char *(*explain)(const struct mp_record_interpreter *found);
    /* The record's bytes have been checked against its length. */
    struct mp_script_code (*read_code)(const struct mp_record_interpreter *found,
                                       const struct mp_record_script_code *record);
    /* Another file name for a thread's outermost frame, which the caller frees; or NULL. */
    char *(*first_file)(const struct mp_script_code *code, uint32_t line);
    /* The type of the object in a block, which the caller frees; NULL if none can be read. */
    char *(*read_type)(const struct mp_record_interpreter *found,
                       const struct mp_memory_reader *memory, uint64_t start, uint64_t bytes);
    /* What the blocks are that a native module allocates; a string literal, or NULL. */
    const char *(*block_type)(const char *module_path);
    struct mp_script_fix (*fix)(const struct mp_script_finding *finding);
    /* By mp_script_stack: the objects that no line allocates, and the frames that stand for none.
     */
    const char *object_names[MP_SCRIPT_FIRST_CALL], *frame_names[MP_SCRIPT_FIRST_CALL];
    const char *call_stack_name;
};

/* NULL for an unknown kind. */
const struct mp_interpreter *mp_language_interpreter(enum mp_interpreter_kind kind);
