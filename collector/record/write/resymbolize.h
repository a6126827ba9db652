/* resymbolize.h: adds to a finished capture the names that could not be found while recording. This
 * is the work of `memprof symbolize`. */
#pragma once

#include "binary/symbol/debug_files.h"
#include "record/write/late_names.h"

#include <glib.h>

/* What became of a module that lacked symbols or lines. */
struct mp_symbolized {
    char *path;
    char *build_id; /* NULL if it has none; no file can then be trusted to match it */
    char *problem;  /* see mp_debug_problem; NULL for none */
    bool had_symbols, gained_symbols, gained_lines;
    bool was_missed; /* the capture warned that it lacks names */
};

struct mp_symbolize_options {
    struct mp_debug_search search;
    const char *perf_map;            /* a file; may be NULL */
    struct mp_late_result *from_map; /* set if there is one */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* Changes the capture wholly or not at all. Returns an array of struct mp_symbolized, which the
 * caller unrefs; NULL on failure. */
GArray *mp_capture_symbolize(const char *path, const struct mp_symbolize_options *options,
                             struct mp_error *err);
