/* debug_fetcher.h: the slow ways to find a debug file, which recording never uses:
 * searching whole folders, then asking the servers in DEBUGINFOD_URLS. The caller owns an
 * mp_fetcher. Use from one thread at a time. */
#pragma once

#include <glib.h>

struct mp_fetcher;

/* Borrows dirs, which is NULL-terminated, or NULL. */
struct mp_fetcher *mp_fetcher_new(const char *const *dirs);
void mp_fetcher_free(struct mp_fetcher *fetcher);

/* For mp_debug_search, with a fetcher as the context. */
int mp_fetcher_open(void *context, const char *build_id);
void mp_fetcher_list_named(void *context, const char *name, GPtrArray *paths);
/* Why the servers could not be asked; NULL if they all answered, if only with "not found". */
const char *mp_fetcher_error(const struct mp_fetcher *fetcher);
