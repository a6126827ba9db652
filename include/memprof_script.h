/* memprof_script.h: the records that describe the stacks of a script, and what both sides take for
 * library code. Only CPython is read so far.
 *
 * A stack is a call, which refers to its caller and to its code. Ids belong to a ring, and may be
 * defined again. */
#pragma once

#include "memprof_records.h"

#include <stdbool.h>
#include <string.h>

enum {
    MP_MAX_SCRIPT_CODES = 1 << 12,
    MP_MAX_SCRIPT_CALLS = 1 << 14,
    MP_MAX_SCRIPT_FRAMES = 128,
    MP_MAX_LINE_TABLE_BYTES = 48 << 10,
    /* The argument of an allocation or a mapping has the script's stack above the native one. */
    MP_SCRIPT_STACK_SHIFT = 16,
};
_Static_assert((int)MP_MAX_SCRIPT_CALLS <= (int)MP_SHORT_RELEASE, "a short record holds any id");
/* In such an argument: there is no native stack. */
#define MP_SCRIPT_STACK_ALONE (UINT32_C(1) << 31)

/* The ids that need no definition. */
enum mp_script_stack {
    MP_SCRIPT_NONE,      /* not known; as a caller, the stack was cut */
    MP_SCRIPT_OUTSIDE,   /* the interpreter runs no code; as a caller, the stack is whole */
    MP_SCRIPT_EXITING,   /* it is shutting down */
    MP_SCRIPT_IMPORTING, /* it is loading a library */
    MP_SCRIPT_FIRST_CALL,
};

enum mp_interpreter_kind { MP_INTERPRETER_CPYTHON };
enum mp_interpreter_support {
    MP_INTERPRETER_READABLE,
    MP_INTERPRETER_UNKNOWN_VERSION,
    MP_INTERPRETER_FREE_THREADED,
    MP_INTERPRETER_UNKNOWN_BUILD,
    MP_INTERPRETER_RESTARTED, /* follows a record that said readable */
};

/* The argument is an mp_interpreter_kind. */
struct mp_record_interpreter {
    struct mp_record header;
    uint32_t support, minor_version;
    uint64_t type_of_types;            /* its address */
    uint64_t reader_start, reader_end; /* the library's code that asks it for stacks */
    char version[];
};

/* Characters of one, two or four bytes each. */
struct mp_script_text {
    uint16_t length, character_bytes;
};

/* The argument is the code's id. */
struct mp_record_script_code {
    struct mp_record header;
    int32_t first_line;
    uint32_t line_table_bytes; /* 0 for a table that is too long */
    struct mp_script_text function, file;
    uint8_t bytes[]; /* the function, the file and the line table */
};

/* The argument is the call's id. */
struct mp_record_script_call {
    struct mp_record header;
    uint16_t caller, code;
    int32_t offset; /* of the instruction, in bytes; negative before the first */
};

static inline bool mp_python_is_import_machinery(const char *file)
{
    return strncmp(file, "<frozen importlib", strlen("<frozen importlib")) == 0;
}

static inline bool mp_python_is_in_package_folder(const char *path)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

/* The standard library, installed packages, and code that they generate. */
static inline bool mp_python_is_library_file(const char *file)
{
    if (file[0] == '<')
        return !strstr(file, "stdin") && !strstr(file, "python-input");
    return mp_python_is_in_package_folder(file) || strstr(file, "/lib/python3") ||
           strstr(file, "/lib64/python3");
}

/* Pairs a sample with the MP_RECORD_SCRIPT_SAMPLE that its signal handler wrote. */
static inline uint64_t mp_registers_digest(const struct mp_registers *registers)
{
    uint64_t digest = 0;
    for (int number = 0; number <= MP_PC; number++)
        digest = (digest << 27 | digest >> 37) * 0x9e3779b97f4a7c15U + registers->value[number];
    return digest;
}
