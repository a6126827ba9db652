/* misses.h: tells the capture what a recording could not see, and why. Thread-safe. */
#pragma once

#include "memprof_shared_memory.h"
#include "memprof_wire.h"
#include "record/write/writer.h"
#include "util/foreign_program.h"

/* causes has a bit for each mp_miss among these threads. */
void mp_misses_count_threads(struct mp_writer *writer, uint64_t count, uint64_t causes);
/* Marks the counts of allocations as too low. The cause completes "allocations were missed as". */
void mp_misses_note_allocations(struct mp_writer *writer, const char *cause);
void mp_misses_note_foreign(struct mp_writer *writer, const char *program, enum mp_foreign kind);

/* A foreign program whose exec may yet fail. One stream's thread owns it. */
struct mp_foreign_start {
    enum mp_foreign kind;
    char name[MP_NAME_BYTES];
};
/* Notes the one that is pending, and keeps this one in its place. MP_NOT_FOREIGN drops it. */
void mp_misses_expect_foreign(struct mp_writer *writer, struct mp_foreign_start *pending,
                              const char *program, enum mp_foreign kind);
void mp_misses_settle_foreign(struct mp_writer *writer, const struct mp_foreign_start *pending);
