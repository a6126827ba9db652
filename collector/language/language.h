/* language.h: what memprof knows about languages and run times other than C and C++. Each is one
 * file or folder here, and one row of MP_LANGUAGES. May be called from any thread.
 *
 * A program may mix languages, so a question goes to all of them, and each answers only for what is
 * surely its own. Function names are plain: no template arguments, parameters or suffixes. */
#pragma once

#include "binary/snapshot.h"

#include <glib.h>
#include <stdbool.h>

enum mp_runtime_part {
    MP_RUNTIME_NONE,     /* the program's own code, or another language's */
    MP_RUNTIME_LIBRARY,  /* the standard library or the run time */
    MP_RUNTIME_ALLOCATE, /* an entry point of its allocator */
    MP_RUNTIME_RELEASE,  /* one for giving a block back */
};

struct mp_container {
    const char *name; /* a string literal, such as "std::map"; NULL for none */
    bool internal;    /* it implements public containers, whose names are preferred */
    bool buckets;     /* the function makes a hash table's array, not a node */
};

struct mp_table_frame {
    const char *function, *file; /* they live as long as the image; file may be NULL */
    unsigned line;
};

/* A walk up a sample's stack, which has come to a frame in `image`. */
struct mp_runtime_walk {
    const struct mp_snapshot *snapshot;
    struct mp_image *image;
    uint64_t bias;
    uint64_t pc, sp, fp;  /* pc becomes 0 where the walk ends; fp is 0 where not known */
    bool was_interrupted; /* pc is the next instruction to run, not a return address */
    uint64_t *addresses;  /* as mp_unwind gives them; the last is the current frame's */
    size_t count, capacity;
    bool complete;
};

/* An access that no heap block explains. The callbacks take `process`. */
struct mp_runtime_access {
    uint64_t address, time_ns;
    const char *file; /* mapped there; NULL for anonymous memory */
    bool (*is_anonymous)(void *process, uint64_t address);
    bool (*read_later)(void *process, uint64_t address, void *buffer, size_t size);
    void *process;
};

struct mp_runtime_memory {
    const char *name; /* a string literal; NULL for none */
    enum { MP_RUNTIME_HEAP, MP_RUNTIME_STACKS, MP_RUNTIME_BOOKKEEPING } use;
};

struct mp_interpreter;

/* Any member may be NULL. The functions of the same names below describe them. */
struct mp_language {
    char *(*source_name)(const char *function);
    enum mp_runtime_part (*runtime_part)(const char *function, const char *module);
    bool (*is_library_file)(const char *path);
    struct mp_container (*container)(const char *function);

    /* For a run time with its own tables, stacks or heap. load_module makes the language's notes
     * on finding that run time. Only a process that has them is asked the last four. */
    const char *heap_name, *huge_pages_hint;
    bool (*switches_stacks)(const struct mp_image *program);
    void (*load_module)(struct mp_image *image, const char *path, uint64_t bias, void **notes);
    size_t (*frames)(struct mp_image *image, uint64_t address, struct mp_table_frame *frames,
                     size_t capacity);
    bool (*unwind)(struct mp_runtime_walk *walk, void *notes);
    bool (*returns_without_call)(const struct mp_snapshot *snapshot, uint64_t address, void *notes);
    struct mp_runtime_memory (*memory)(const struct mp_runtime_access *access, void *notes);
    const char *perf_map_hint;

    const struct mp_interpreter *interpreter; /* see interpreter.h */
};

#define MP_LANGUAGES(X) X(go) X(java) X(openmp) X(python) X(rust)

#define MP_DECLARE_LANGUAGE(name) extern const struct mp_language mp_language_##name;
MP_LANGUAGES(MP_DECLARE_LANGUAGE)

/* What the languages have learnt of one process: a block from g_malloc for each, or NULL. Starts
 * zeroed. Use it, and an image, from one thread at a time. */
#define MP_COUNT_LANGUAGE(name) 0,
struct mp_language_notes {
    void *of[sizeof((char[]){MP_LANGUAGES(MP_COUNT_LANGUAGE)})];
};
void mp_language_notes_clear(struct mp_language_notes *notes);

/* The function that the programmer wrote, for one that the compiler made out of a part of it. This
 * name is not plain. The caller frees the result; NULL for any other function. */
char *mp_language_source_name(const char *function);
/* function is empty for code without a name, and module, a path, for code outside any file. */
enum mp_runtime_part mp_language_runtime_part(const char *function, const char *module);
/* Whether a source file belongs to the standard library, or to an installed package. */
bool mp_language_is_library_file(const char *path);
/* The standard container of which a library function is a member. */
struct mp_container mp_language_container(const char *function);

/* The interpreter that an executable or a library is; NULL for any other. */
const struct mp_interpreter *mp_language_interpreter_of(const char *module);

/* Whether the name is that of a heap which a run time divides up itself. */
bool mp_language_is_heap(const char *name);
/* How to put such a heap on huge pages; NULL for any other name. */
const char *mp_language_huge_pages_hint(const char *name);
/* Whether calls may go on in another stack than a sample copies, along the frame pointers. */
bool mp_language_switches_stacks(const struct mp_image *program);
void mp_language_load_module(struct mp_image *image, const char *path, uint64_t bias,
                             struct mp_language_notes *notes);
/* The functions and lines at a link address, innermost first. Returns how many it stored. */
size_t mp_language_frames(struct mp_image *image, uint64_t address, struct mp_table_frame *frames,
                          size_t capacity);
/* Walks on to the end, or to a caller in other code, whose address it does not store. False, with
 * the walk unchanged, if the current frame is no run time's. */
bool mp_language_unwind(struct mp_runtime_walk *walk);
/* Whether functions return to this address although no call ends there. */
bool mp_language_returns_without_call(const struct mp_snapshot *snapshot, uint64_t address);
/* What a run time keeps at the address. Unwind the access's sample first. */
struct mp_runtime_memory mp_language_memory(const struct mp_runtime_access *access,
                                            const struct mp_language_notes *notes);
/* How to make the process's run time write a perf map; NULL where not known. */
const char *mp_language_perf_map_hint(const struct mp_language_notes *notes);
