/* perf_record.h: the one parser of the kernel's perf records, for live rings and perf.data alike.
 * Input is untrusted. Pointers in a parsed record borrow from the bytes given. Keeps no state. */
#pragma once

#include "binary/arch.h"
#include "util/access.h"

#include <linux/perf_event.h>
#include <stddef.h>

/* The sample_regs_user for the stack pointer and the program counter alone. */
#define MP_PERF_SITE_MASK                                                                          \
    (UINT64_C(1) << mp_arch.perf_register[MP_SP] | UINT64_C(1) << mp_arch.perf_register[MP_PC])
/* PERF_FORMAT_LOST, which older kernel headers lack. */
#define MP_PERF_FORMAT_LOST (UINT64_C(1) << 4)

enum mp_perf_kind {
    MP_PERF_OTHER, /* well formed, but of no use to us */
    MP_PERF_SAMPLE,
    MP_PERF_MAP,
    MP_PERF_COMM,
    MP_PERF_FORK,
    MP_PERF_EXIT,
    MP_PERF_LOST, /* LOST and LOST_SAMPLES */
    MP_PERF_THROTTLE,
    MP_PERF_SWITCH,
};

struct mp_perf_sample {
    uint64_t ip, address, physical_address;
    uint64_t period;              /* 0 where it varies and the record does not say */
    uint64_t count;               /* of a lone event, with PERF_SAMPLE_READ */
    uint64_t weight, data_source; /* 0 where the event has none */
    uint64_t event_config;        /* attr.config of the event that took it */
    const uint8_t *raw;           /* the payload after its size word */
    size_t raw_bytes;
    const uint8_t *callchain; /* 64-bit words, context markers included; may be unaligned */
    size_t callchain_length;
    const uint8_t *stack; /* the valid part of the user stack copy */
    size_t stack_bytes;
    size_t stack_room_bytes;       /* what the record has for the stack, used or not */
    struct mp_registers registers; /* 0 for those not sampled */
    bool has_registers;            /* all of them, from a 64-bit task */
    bool in_kernel, exact_ip;
    bool has_access_registers; /* they were saved at the access, not at the later interrupt */
};

/* One mapping, from a kernel record or a line of /proc/PID/maps. */
struct mp_map {
    uint64_t start, end, file_offset;
    uint64_t inode;   /* 0 where not known */
    const char *path; /* "//anon", "[heap]", "/usr/lib/..." and so on; never empty */
    const uint8_t *build_id;
    size_t build_id_bytes; /* 0 where not known */
    bool executable, shared;
};

struct mp_perf_record {
    enum mp_perf_kind kind;
    uint64_t time_ns; /* 0 where the record has none */
    int32_t pid, tid; /* of the task described; for a fork, the new one */
    int32_t cpu;      /* -1 where not known */
    union {
        struct mp_perf_sample sample;
        struct mp_map map;
        struct {
            const char *name;
            bool exec;
        } comm;
        struct {
            int32_t parent_pid, parent_tid;
        } task;
        struct {
            bool out, preempted;
        } context_switch;
        uint64_t lost;
    };
};

/* size is that of the whole record, header included. False if it is malformed. */
bool mp_perf_parse(const struct perf_event_attr *attr, const void *bytes, size_t size,
                   struct mp_perf_record *record);

/* The id of the event that wrote a record, where all events have PERF_SAMPLE_IDENTIFIER and
 * sample_id_all, as those of a plan do. False if the record is too short. */
bool mp_perf_identifier(const void *bytes, size_t size, uint64_t *id);

/* The kernel leaves the same room for every stack, and most fill a small part of it. The first
 * gives the whole words left over. The second copies the bytes that record was parsed from, without
 * those words, to an aligned place; the copy parses to the same values. */
size_t mp_perf_spare_bytes(const struct mp_perf_record *record);
void mp_perf_copy_trimmed(void *copy, const struct mp_perf_record *record, const void *bytes,
                          size_t size);
