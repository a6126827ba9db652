/* builds.h: which modules several captures have in common, and whether those were rebuilt between
 * them. Once read, it may be used from any thread. */
#pragma once

#include "util/error.h"

enum mp_build_state {
    MP_BUILD_ABSENT,  /* no capture has the module */
    MP_BUILD_IN_SOME, /* only some have it */
    MP_BUILD_CHANGED, /* all have it, but its build id differs or is missing */
    MP_BUILD_SAME,
};

struct mp_builds;

/* paths is NULL-terminated. The caller owns the result. NULL on failure. */
struct mp_builds *mp_builds_read(const char *const *paths, struct mp_error *err);
void mp_builds_free(struct mp_builds *builds); /* accepts NULL */
/* name is the last part of the module's path. */
enum mp_build_state mp_builds_state(const struct mp_builds *builds, const char *name);
