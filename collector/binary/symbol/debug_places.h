/* debug_places.h: the paths at which a module's debug files may be, and why one did not serve.
 * It keeps no state. */
#pragma once

#include <glib.h>

#define MP_SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* Where to look for debug files, besides /usr/lib/debug and the binary's own folder. */
struct mp_debug_search {
    const char *const *dirs; /* NULL-terminated, or NULL */
    /* The last resorts, if not NULL. The first returns a descriptor, or -1. The second is for files
     * that have no build id: it appends the paths, to be freed, of those with a name. */
    int (*fetch)(void *context, const char *build_id);
    void (*list_named)(void *context, const char *name, GPtrArray *paths);
    void *context;
};

/* The places for a file that `referrer` names as `link`. Either build_id or link may be NULL. The
 * caller owns the array, which owns its strings. */
GPtrArray *mp_debug_places(const struct mp_debug_search *search, const char *build_id,
                           const char *referrer, const char *link);

/* What is wrong with a file, to follow its name. The function takes the errno of
 * mp_credentials_open, and returns NULL if the file is merely absent. */
#define MP_DEBUG_FILE_DIFFERS "is from another build, or damaged"
const char *mp_debug_why_unopened(int cause);
