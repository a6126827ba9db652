/* memprof_records.h: the records that the hooks write into their rings. Each is a whole number of
 * 8-byte words, holds its own size unless it is a short one, and never wraps round the ring's end.
 * A record belongs to the
 * thread that the ring's latest MP_RECORD_THREAD names.
 *
 * A hook stamps and publishes a release before the real call, and an allocation after it. So of two
 * records about one address, the earlier is always visible before the later is stamped. */
#pragma once

#include "memprof_arch.h"
#include "memprof_wire.h"

enum {
    MP_MAX_FRAMES = 256,
    MP_MAX_STACK_IDS = 1 << 16,
    MP_MAX_TEXT_BYTES = 4096,
    MP_SIGNAL_STACK_BYTES = 32 << 10,
};

/* Each comment names the struct that the record has, and what its header's argument holds. */
enum mp_record_type {
    MP_RECORD_PADDING,        /* fills the ring's end; may be a single word, without a stamp */
    MP_RECORD_ALLOC,          /* mp_record_range; argument: stack id. Address 0: it failed */
    MP_RECORD_FREE,           /* mp_record_value: the address */
    MP_RECORD_REALLOC,        /* mp_record_value: a free that REALLOC_FAILED may undo */
    MP_RECORD_REALLOC_FAILED, /* mp_record_value: the address */
    MP_RECORD_STACK,          /* mp_record_stack; argument: its id, which this ring may reuse */
    MP_RECORD_MAP,            /* mp_record_map; argument: stack id */
    MP_RECORD_UNMAP,          /* mp_record_range; size 0 means the whole mapping there */
    MP_RECORD_REMAP_FROM,     /* mp_record_range; argument: enum mp_remap */
    MP_RECORD_REMAP_TO,       /* mp_record_range: where the mapping ended up */
    MP_RECORD_MAPS,           /* mp_record_text: lines of /proc/self/maps; argument: 1 if first */
    MP_RECORD_THREAD,         /* mp_record_thread; argument: thread id */
    MP_RECORD_THREAD_EXIT,    /* more records may follow, from later destructors */
    MP_RECORD_FORK,           /* mp_record_value: the child's token, before the fork */
    MP_RECORD_FORKED,         /* mp_record_value: the token, once fork has returned */
    MP_RECORD_FORK_FAILED,    /* mp_record_value: the token */
    MP_RECORD_SAMPLE,         /* mp_record_sample; argument: the CPU */
    MP_RECORD_USAGE,          /* mp_record_usage */
    MP_RECORD_NOTICE,         /* argument: enum mp_notice */
    MP_RECORD_REQUEST,        /* argument: enum mp_request */
    MP_RECORD_MARK,           /* mp_record_text: the phase's name */
    MP_RECORD_NAME_RANGE,     /* mp_record_name_range; an empty name removes the name */
    MP_RECORD_BREAK,          /* mp_record_value: the program break */
    MP_RECORD_UNMAP_FAILED,   /* mp_record_value: the address of the UNMAP or REMAP_FROM to undo */
    MP_RECORD_TRACE,          /* mp_record_trace, in memprof_trace.h */
    MP_RECORD_UNTIMED,        /* argument: enum mp_untimed */
    MP_RECORD_SHORT_BASE,     /* mp_record_value: see mp_short_record */
                              /* See memprof_script.h. */
    MP_RECORD_INTERPRETER,    /* mp_record_interpreter */
    MP_RECORD_SCRIPT_CODE,    /* mp_record_script_code */
    MP_RECORD_SCRIPT_CALL,    /* mp_record_script_call */
    MP_RECORD_SCRIPT_SAMPLE,  /* mp_record_value: mp_registers_digest; argument: the call's id */
    /* mp_record_text: the name of a program about to start; argument: enum mp_foreign, or
     * MP_NOT_FOREIGN if the last one failed to. */
    MP_RECORD_FOREIGN_PROGRAM,
};

enum mp_remap { MP_REMAP_MOVES, MP_REMAP_KEEPS_SOURCE };

enum mp_notice {
    MP_NOTICE_HOOKS_OFF,      /* no later release is recorded */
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

/* The allocation or release of a small block in an interpreter's pools, in one word. It has the
 * time of the record before it, and the upper address bits of the last MP_RECORD_SHORT_BASE. */
struct mp_short_record {
    uint16_t stack; /* the script's, with the flags below; in the place of a header's type */
    uint16_t size_and_middle; /* the size less one, and above it some bits of the address */
    uint32_t lowest;          /* bits of the address, without those of its alignment */
};
enum {
    MP_SHORT_RECORD = 1 << 15,
    MP_SHORT_RELEASE = 1 << 14,
    MP_SHORT_SIZE_BITS = 9,
    MP_SHORT_ALIGNMENT_BITS = 4,
    MP_SHORT_ADDRESS_BITS = MP_SHORT_ALIGNMENT_BITS + 32 + 16 - MP_SHORT_SIZE_BITS,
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
    MP_MAP_BY_ALLOCATOR = 1 << 4,  /* the allocator cuts heap blocks from it; not an object */
    MP_MAP_SCRIPT_FRAMES = 1 << 5, /* an interpreter keeps its frames there */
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
