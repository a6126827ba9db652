/* tracee.h: one of tests/targets under ptrace, so that a test can sample it at any instruction. */
#pragma once

#include "binary/snapshot.h"

#include <glib.h>
#include <sys/types.h>

struct tracee {
    pid_t pid, thread; /* the process, and the thread that stopped last */
    int memory;
    char *path;
    GArray *mappings;
    struct mp_snapshot snapshot; /* kept up to date whenever the thread stops */
    uint8_t stack[24 * 1024];
};

/* The caller frees the path. */
char *target_path(const char *name);
/* The link address of a symbol, which must exist. size may be NULL. */
uint64_t target_symbol(const char *path, const char *name, uint64_t *size);

/* Stopped at its very first instruction. Skips the test if tracing is not possible. */
struct tracee *tracee_start(const char *name, const char *argument);
void tracee_end(struct tracee *tracee);
void tracee_run_to_trap(struct tracee *tracee);
void tracee_step(struct tracee *tracee);
void tracee_jump(struct tracee *tracee, uint64_t ip, uint64_t stack_pointer);
/* Whether a run-time address lies in the named function of the executable. */
bool tracee_is_in(struct tracee *tracee, uint64_t address, const char *function);
