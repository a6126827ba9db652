/* lockfile.h: the lock that gives a capture one writer at a time. format.h describes its file. */
#pragma once

#include "util/error.h"

struct mp_lockfile;

/* NULL on failure, with errno set: to EBUSY if someone else is writing that capture. */
struct mp_lockfile *mp_lockfile_take(const char *path, bool daemon, bool replaces,
                                     struct mp_error *err);
void mp_lockfile_release(struct mp_lockfile *lockfile); /* accepts NULL */

struct mp_lock_state {
    bool is_held;
    bool is_daemon, has_replacement; /* as the holder passed them to mp_lockfile_take */
};
/* Never waits, and creates nothing. */
struct mp_lock_state mp_lockfile_state(const char *path);

/* A path that stays valid if the process changes its folder. The caller frees it with g_free. */
char *mp_absolute_path(const char *path);
