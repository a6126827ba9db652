#include "record/merge/misses.h"

#include <glib.h>

static const char *const explanations[MP_MISS_COUNT] = {
    [MP_MISS_UNHOOKED] = "the library could not enter them, as in a static program or after clone; "
                         "the timer source samples such threads",
    [MP_MISS_NO_TIMER] = "they could not create a timer; raise ulimit -i, or use the timer source",
    [MP_MISS_SIGNAL_HELD] = "they had a SIGURG of the program's own blocked; the timer source "
                            "needs no signal",
    [MP_MISS_SMALL_STACK] =
        "their alternate signal stack is small, shared or may be gone; the timer "
        "source needs no signal",
    [MP_MISS_GO] = "their process runs Go, which needs SIGURG to itself; use the timer source",
    [MP_MISS_NO_OWN_EVENTS] = "they could not open or map perf events; raise the program's ulimit "
                              "-l and -n, or use the rings transport",
    [MP_MISS_LOCKED_MEMORY] = "the collector had no memory left for their rings; raise its ulimit "
                              "-l, and any ulimit -v",
    [MP_MISS_DESCRIPTORS] = "the collector ran out of descriptors; raise its ulimit -n",
    [MP_MISS_LATE] = "they ended or went on before the collector was ready for them; leave it a "
                     "core",
    [MP_MISS_HIDDEN] = "they could not hand over perf events, and their pids are hidden from the "
                       "collector; share its pid namespace, or collect with --source signal",
    [MP_MISS_REFUSED] = "the collector may not open perf events for them, as for a setuid program "
                        "or one of another user",
};

void mp_misses_count_threads(struct mp_writer *writer, uint64_t count, uint64_t causes)
{
    if (!count)
        return;
    mp_writer_add_loss(writer, MP_LOSS_THREADS, count);
    for (int cause = 0; cause < MP_MISS_COUNT; cause++) {
        if (causes >> cause & 1)
            mp_writer_warn(writer, "some threads were not sampled: %s", explanations[cause]);
    }
}

void mp_misses_note_allocations(struct mp_writer *writer, const char *cause)
{
    mp_writer_meta_text(writer, "allocations_missed", cause);
}

void mp_misses_note_foreign(struct mp_writer *writer, const char *program, enum mp_foreign kind)
{
    mp_misses_note_allocations(writer, "a program ran without libmemprof.so");
    /* The name is cut as the kernel cuts it, so that the same warning from two sides is one. */
    mp_writer_warn(writer,
                   "%.*s is %s, so it ran without libmemprof.so and its allocations could not be "
                   "seen; to profile it, build it for 64-bit glibc",
                   MP_NAME_BYTES - 1, program, mp_foreign_describe(kind));
}

void mp_misses_expect_foreign(struct mp_writer *writer, struct mp_foreign_start *pending,
                              const char *program, enum mp_foreign kind)
{
    if (kind)
        mp_misses_settle_foreign(writer, pending);
    pending->kind = kind;
    g_strlcpy(pending->name, program, sizeof pending->name);
}

void mp_misses_settle_foreign(struct mp_writer *writer, const struct mp_foreign_start *pending)
{
    if (pending->kind)
        mp_misses_note_foreign(writer, pending->name, pending->kind);
}
