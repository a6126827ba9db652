/* cpython.h: finds a CPython that the program was linked with, and where that version keeps what
 * python_stacks.h reads. Any thread may call these, once mp_cpython_find has returned. */
#pragma once

#include "hook.h"
#include "memprof_script.h"

struct mp_ring_writer;

/* Marks a function whose calls into the interpreter are our work, and not the program's. */
#define MP_READS_SCRIPT __attribute__((section("mp_reads_script")))

enum { MP_CPYTHON_NO_FIELD = -1, MP_CPYTHON_TYPE_OFFSET = 8, MP_CPYTHON_SIZE_OFFSET = 16 };

/* Offsets in bytes, named after the fields in CPython's headers. */
struct mp_cpython_layout {
    int minor_version;
    int current_frame, cframe; /* with cframe, the former is in the struct that it points to */
    int previous, code, owner;
    int instruction, lasti; /* one of these: a pointer, or an index */
    int filename, name, firstlineno, linetable, code_bytes; /* the instructions follow the code */
    int ascii_bytes, compact_bytes;                         /* the headers of strings */
};

/* PyMemAllocatorEx and PyObjectArenaAllocator. */
struct mp_cpython_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};
struct mp_cpython_arenas {
    void *context;
    void *(*alloc)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

struct mp_cpython {
    bool is_readable; /* nothing below is set without this */
    /* A second start may drop our hooks unseen, so nothing is read after the first exit. */
    _Atomic bool has_exited;
    struct mp_cpython_layout layout;
    uintptr_t code_type;
    const char *(*own_thread_state)(void);
    const char *(*running_thread_state)(void); /* only for the holder of the GIL */
    int (*is_finalizing)(void);
    void (*get_allocator)(int domain, struct mp_cpython_allocator *allocator);
    void (*set_allocator)(int domain, struct mp_cpython_allocator *allocator);
    void (*get_arenas)(struct mp_cpython_arenas *arenas);
    void (*set_arenas)(struct mp_cpython_arenas *arenas);
};
extern MP_HIDDEN struct mp_cpython mp_cpython;

/* Call once at start-up, under the rules of linkmap.h. */
void mp_cpython_find(void);
/* Tells the collector what was found, if anything. False if that record was dropped. */
bool mp_cpython_describe(struct mp_ring_writer *writer);

/* Tells it, once, that the interpreter runs again after has_exited. */
MP_COLD void mp_cpython_note_restart(struct mp_ring_writer *writer);

MP_INLINE const char *mp_cpython_pointer(const char *object, int offset)
{
    return *(const char *const volatile *)(object + offset);
}
