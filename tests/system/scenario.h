/* scenario.h: checks on the targets that are built from tests/targets/scenario.h. */
#pragma once

#include "harness.h"

/* Of the 50 that a shortened hammer() gives with timer, or the 20 with signal. */
enum { LEAST_SAMPLES = 5 };

/* The program must succeed, and do as in a plain run. */
static inline struct profile play(const char *source, const char *line)
{
    struct profile profiled = profile_unchanged(source, line);
    assert_status(profiled.outcome, 0);
    return profiled;
}

static inline json_t *objects_of(const char *source, const char *line)
{
    return view(play(source, line).capture, "objects");
}

static inline json_t *check_evidence(const char *source, const char *line)
{
    json_t *objects = objects_of(source, line);
    assert_sampled(objects, "name", "make_evidence", LEAST_SAMPLES);
    return objects;
}
