/* writer.h: writes a capture. Calls only assign ids and queue work; a thread of the writer's own
 * loads debug information, names things and commits about once a second.
 *
 * Call from one thread at a time, except where noted. Strings are copied. Ids start at 1, and 0
 * stands for none. After a failure, such as a full disk, calls go on working and write nothing. */
#pragma once

#include "capture/enum_names.h"
#include "capture/format.h"
#include "capture/latency_curve.h"
#include "util/credentials.h"
#include "util/error.h"

#include <glib.h>
#include <math.h>

struct mp_writer;

struct mp_writer_options {
    bool overwrite; /* otherwise an existing file is refused, with errno set to EEXIST */
    bool daemon;    /* readers should not wait for the end */
    bool this_host; /* record this machine's name, kernel, CPUs and nodes */
    const char *const *debug_dirs; /* besides the system's; NULL-terminated, or NULL */
};

/* On return the file exists, with mode 0600, and opens as an empty, incomplete capture. A file
 * that it is to overwrite stays until the capture is closed without a failure; see format.h. */
struct mp_writer *mp_writer_open(const char *path, const struct mp_writer_options *options,
                                 struct mp_error *err);
/* Writes what is queued, syncs it and frees the writer. False if anything could not be written. */
bool mp_writer_close(struct mp_writer *writer, bool complete, struct mp_error *err);
/* Frees the writer and removes its file, but not the one that it was to overwrite. */
void mp_writer_discard(struct mp_writer *writer);
/* Whether the capture lies beside a file that it is to overwrite. */
bool mp_writer_is_replacement(struct mp_writer *writer);
/* Makes mp_writer_close leave the capture beside the earlier file instead of replacing that. */
void mp_writer_keep_earlier_file(struct mp_writer *writer);
/* Finishes the capture as complete and continues in a new file, in which all ids stay valid.
 * Samples, marks, losses, and the processes and blocks that have ended, stay in the old file. If
 * the new file cannot be made, writing continues in the old one. */
bool mp_writer_rotate(struct mp_writer *writer, const char *path, struct mp_error *err);

/* These three may be called from any thread. */
bool mp_writer_failed(struct mp_writer *writer, struct mp_error *err);
uint64_t mp_writer_file_bytes(struct mp_writer *writer);
/* How much queued work has been done, and how much there is in all; for showing progress. */
void mp_writer_progress(struct mp_writer *writer, uint64_t *done, uint64_t *total);

/* Facts about the whole recording. These four may be called from any thread. */
void mp_writer_meta_text(struct mp_writer *writer, const char *key, const char *value);
void mp_writer_meta_number(struct mp_writer *writer, const char *key, int64_t value);
/* A repeated warning is stored once, and the number of warnings is limited. */
void mp_writer_warn(struct mp_writer *writer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void mp_writer_add_loss(struct mp_writer *writer, enum mp_loss kind, uint64_t count);

void mp_writer_curve(struct mp_writer *writer, const struct mp_latency_curve *curve);

/* Processes and threads. A row with id 0 is new, and gets its id; any other replaces the old. */
struct mp_process_row {
    uint32_t id, parent_id, generation;
    int32_t pid;
    const char *name, *command;
    uint64_t start_ns, end_ns;
};
struct mp_thread_row {
    uint32_t id, process_id, parent_id;
    int32_t tid;
    const char *name;
    uint64_t start_ns, end_ns;
};
void mp_writer_process(struct mp_writer *writer, struct mp_process_row *row);
void mp_writer_thread(struct mp_writer *writer, struct mp_thread_row *row);

/* Code. The same path and build id give the same module id again; without a build id, the same
 * path and file do. fd is duplicated, and is -1 where the file could not be opened. Debug files
 * are opened with the rights of owner. */
uint32_t mp_writer_module(struct mp_writer *writer, const char *path, const char *build_id, int fd,
                          const struct mp_credentials *owner);
/* Call once for each mp_writer_module. The last call frees the descriptor and debug information. */
void mp_writer_release_module(struct mp_writer *writer, uint32_t module_id);

struct mp_place {
    uint32_t module_id;
    uint64_t address; /* a link address; a run-time one where module_id is 0 */
};
/* A place in code that has no file to name it, such as the kernel's. module is a string literal
 * in brackets. Its address is made from the name and the offset, so it is the same in every run. */
struct mp_place mp_writer_label(struct mp_writer *writer, const char *module, const char *function,
                                uint64_t offset);
/* The same for a line of a script; see MP_SCRIPT_MODULE. */
struct mp_place mp_writer_script_line(struct mp_writer *writer, const char *module,
                                      const char *function, const char *file, unsigned line);
/* Names a place that is in a stack already, and whose module could not. */
void mp_writer_name_place(struct mp_writer *writer, struct mp_place place, const char *function);
/* Innermost first; count is at least 1. Equal stacks get equal ids. */
uint32_t mp_writer_stack(struct mp_writer *writer, const struct mp_place *places, size_t count,
                         bool complete);

/* Data. Equal kinds, names and stacks get equal ids; bytes is the largest seen, 0 if not known. */
uint32_t mp_writer_region(struct mp_writer *writer, enum mp_memory_kind kind, const char *name,
                          uint64_t bytes);
uint32_t mp_writer_object(struct mp_writer *writer, enum mp_memory_kind kind, const char *name,
                          uint32_t stack_id, uint64_t bytes);

struct mp_totals {
    uint64_t calls, bytes, peak_bytes, peak_blocks, live_bytes, live_blocks;
};
/* Replaces the earlier totals of this object in this process. */
void mp_writer_totals(struct mp_writer *writer, uint32_t object_id, uint32_t process_id,
                      const struct mp_totals *totals);

struct mp_block_row {
    uint32_t object_id, thread_id;
    uint64_t address, bytes, start_ns;
};
uint32_t mp_writer_block(struct mp_writer *writer, const struct mp_block_row *row);
/* Counts one sampled block of the object, whose type was read from the running program. */
void mp_writer_block_type(struct mp_writer *writer, uint32_t object_id, const char *type);
/* An end_ns of 0 undoes an earlier end. */
void mp_writer_end_block(struct mp_writer *writer, uint32_t block_id, uint64_t end_ns);
void mp_writer_mark(struct mp_writer *writer, uint64_t time_ns, uint32_t thread_id,
                    const char *name);

/* One of the two ids is 0. */
struct mp_page_size_row {
    uint32_t object_id, module_id;
    uint64_t resident_bytes, huge_bytes;
};
void mp_writer_page_size(struct mp_writer *writer, const struct mp_page_size_row *row);

void mp_writer_shape(struct mp_writer *writer, uint32_t stack_id, struct mp_access_shape shape);
void mp_writer_allocator(struct mp_writer *writer, uint32_t process_id, const char *name,
                         bool offers_huge_pages);

/* A mapping that other processes may have too. Equal numbers stand for the same memory. */
struct mp_shared_row {
    uint32_t process_id, region_id;
    uint64_t start, end, memory, offset;
};
/* Call before each sample in such a mapping; only changes are stored. */
void mp_writer_shared(struct mp_writer *writer, uint64_t time_ns, const struct mp_shared_row *row);

struct mp_switch_row {
    uint32_t thread_id, stack_id;
    uint64_t voluntary, preempted, estimated, cpu_ns, wait_ns;
};
/* Adds to the earlier totals of this thread at this stack. */
void mp_writer_switches(struct mp_writer *writer, const struct mp_switch_row *row);

struct mp_sample_row {
    uint64_t time_ns, ip;
    uint32_t thread_id, stack_id;
    int32_t cpu;       /* -1 where not known */
    int32_t page_node; /* -1 where not known */
    struct mp_access access;
    uint32_t region_id, object_id, block_id;
    uint64_t offset; /* in the block; meaningful with block_id or in_block */
    bool in_block;   /* for an access in a trace, whose block gets no row */
    /* With a module id, the address lies in that module's own data, and the writer finds the
     * object: the symbol, or else the section. object_id is then only the fallback, for a module
     * that cannot be read. If thread_local, the address is an offset in its TLS block. */
    struct mp_place global;
    bool thread_local;
    bool first_touch; /* a page fault beside the main source */
};
/* Waits while the queue is very long, so that memory stays bounded. */
void mp_writer_sample(struct mp_writer *writer, const struct mp_sample_row *row);

/* Accesses in one trace, by one instruction to one object: see timed_access in schema.sql. */
struct mp_timed_row {
    struct mp_sample_row
        access;            /* the first of them, with its level; it has no stack or block id */
    struct mp_place place; /* of the instruction */
    uint32_t accesses, used_bytes, conflicts;
    uint32_t walk_lines;                           /* 0 where not known */
    double cycles, busy_ns, waiting_ns, queued_ns; /* sums */
    int64_t stride;
    enum mp_access_pattern pattern;
    bool is_dominant; /* it takes a good part of its trace's time */
};
void mp_writer_timed(struct mp_writer *writer, const struct mp_timed_row *row);

/* Rows can be added up if they have the same level, and a latency within the same power of two. */
static inline unsigned mp_timed_row_class(const struct mp_timed_row *row)
{
    return g_bit_storage((gulong)lround(row->cycles / row->accesses)) * MP_LEVEL_COUNT +
           row->access.access.level;
}

static inline void mp_timed_row_add(struct mp_timed_row *sum, const struct mp_timed_row *part)
{
    sum->accesses += part->accesses;
    sum->used_bytes += part->used_bytes;
    sum->walk_lines = part->walk_lines ? part->walk_lines : sum->walk_lines;
    sum->conflicts += part->conflicts;
    sum->cycles += part->cycles;
    sum->busy_ns += part->busy_ns;
    sum->waiting_ns += part->waiting_ns;
    sum->queued_ns += part->queued_ns;
    if (sum->pattern == MP_ACCESS_UNKNOWN) {
        sum->pattern = part->pattern;
        sum->stride = part->stride;
    }
}
