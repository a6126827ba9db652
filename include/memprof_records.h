/* memprof_records.h: what the hooks write. Records are whole 8-byte words, know their own size and
 * never wrap round a ring. They belong to the thread of the slot's latest MP_RECORD_THREAD.
 *
 * A release is stamped and published before the real call, and an acquisition after it. So of two
 * records about one address, the earlier is always visible before the later is stamped. */
#ifndef MEMPROF_RECORDS_H
#define MEMPROF_RECORDS_H

#include "memprof_arch.h"
#include "memprof_wire.h"

enum {
    MP_MAX_FRAMES = 256,
    MP_MAX_STACK_IDS = 1 << 16,
    MP_MAX_TEXT_BYTES = 4096,
    MP_SIGNAL_STACK_BYTES = 32 << 10,
};

enum mp_record_type {
    MP_RECORD_PADDING,        /* may be a single word, without a stamp */
    MP_RECORD_ALLOC,          /* mp_record_range; argument: stack id */
    MP_RECORD_FREE,           /* mp_record_value: the address */
    MP_RECORD_REALLOC,        /* the same, but MP_RECORD_REALLOC_FAILED may undo it */
    MP_RECORD_REALLOC_FAILED, /* the same */
    MP_RECORD_STACK,          /* argument: the id, which replaces any earlier use in this slot */
    MP_RECORD_MAP,            /* argument: stack id */
    MP_RECORD_UNMAP,          /* mp_record_range; size 0: the whole mapping there */
    MP_RECORD_REMAP_FROM,     /* mp_record_range; argument: enum mp_remap */
    MP_RECORD_REMAP_TO,       /* mp_record_range: where it ended up */
    MP_RECORD_MAPS,        /* mp_record_text: lines of /proc/self/maps; argument: 1 on the first */
    MP_RECORD_THREAD,      /* argument: thread id */
    MP_RECORD_THREAD_EXIT, /* more records may follow, from later destructors */
    MP_RECORD_FORK,        /* mp_record_value: the child's token */
    MP_RECORD_FORKED,      /* the same, once fork has returned */
    MP_RECORD_FORK_FAILED, /* the same */
    MP_RECORD_SAMPLE,      /* argument: the CPU */
    MP_RECORD_USAGE,
    MP_RECORD_NOTICE,       /* argument: enum mp_notice */
    MP_RECORD_REQUEST,      /* argument: enum mp_request */
    MP_RECORD_MARK,         /* mp_record_text */
    MP_RECORD_NAME_RANGE,   /* an empty name removes the name */
    MP_RECORD_BREAK,        /* mp_record_value: the program break */
    MP_RECORD_UNMAP_FAILED, /* mp_record_value: the address of the UNMAP or REMAP_FROM to undo */
};

enum mp_remap { MP_REMAP_MOVES, MP_REMAP_KEEPS_SOURCE };

enum mp_notice {
    MP_NOTICE_HOOKS_OFF,      /* releases go unseen from here on */
    MP_NOTICE_TIMERS_OFF,     /* a seccomp filter ended `signal` sampling */
    MP_NOTICE_TRANSPORT_ENDS, /* a seccomp filter ended the stream transport */
};

struct mp_record {
    uint16_t type, words;
    uint32_t argument;
    uint64_t stamp; /* cycles, or nanoseconds of CLOCK_MONOTONIC_RAW */
};

struct mp_record_value {
    struct mp_record header;
    uint64_t value;
};

struct mp_record_range {
    struct mp_record header;
    uint64_t address, size;
};

struct mp_record_text {
    struct mp_record header;
    char text[]; /* here and below: ends with a NUL */
};

struct mp_record_stack {
    struct mp_record header;
    uint32_t count, complete;
    uint64_t return_addresses[]; /* innermost first */
};

enum mp_map_flag {
    MP_MAP_EXECUTABLE = 1 << 0,
    MP_MAP_SHARED = 1 << 1,
    MP_MAP_BREAK = 1 << 2,
    MP_MAP_FILE = 1 << 3,
    MP_MAP_BY_ALLOCATOR = 1 << 4, /* raw material for heap blocks, and no object itself */
};

struct mp_record_map {
    struct mp_record header;
    uint64_t address, size, file_offset, inode;
    uint64_t flags;
    char path[]; /* empty where the kernel's own record names it */
};

struct mp_record_thread {
    struct mp_record header;
    uint64_t thread_pointer;
    uint64_t stack_start, stack_end; /* 0 for the main stack, which the kernel names */
    uint64_t tls_start, tls_end;
    int32_t parent_tid;
    uint32_t reserved;
    char name[MP_NAME_BYTES];
};

struct mp_record_sample {
    struct mp_record header;
    struct mp_registers registers;
    char thread_name[MP_NAME_BYTES];
    uint8_t stack[]; /* to the end of the record */
};

struct mp_record_usage {
    struct mp_record header;
    struct mp_usage usage;
};

struct mp_record_name_range {
    struct mp_record header;
    uint64_t address, size;
    char name[];
};

_Static_assert(sizeof(struct mp_record_range) == 32, "record layout");
_Static_assert(sizeof(struct mp_record_thread) == 80, "record layout");
_Static_assert(sizeof(struct mp_record_sample) == 32 + 8 * MP_REGISTER_COUNT, "record layout");

#endif
