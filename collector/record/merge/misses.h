/* misses.h: tells the capture what a recording could not see, and why. Thread-safe. */
#pragma once

#include "memprof_shared_memory.h"
#include "record/write/writer.h"
#include "util/foreign_program.h"

/* causes has a bit for each mp_miss among these threads. */
void mp_misses_count_threads(struct mp_writer *writer, uint64_t count, uint64_t causes);
/* Marks the counts of allocations as too low. The cause completes "allocations were missed as". */
void mp_misses_note_allocations(struct mp_writer *writer, const char *cause);
void mp_misses_note_foreign(struct mp_writer *writer, const char *program, enum mp_foreign kind);
