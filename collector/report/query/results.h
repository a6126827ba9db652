/* results.h: the results of a query's analyses, each worked out once, and the threads that work on
 * them ahead of need. Views use it through query.h. Except where a comment says otherwise, use it
 * from the thread that made it. */
#pragma once

#include "util/error.h"

#include <glib.h>

struct mp_query;
struct mp_results;

/* NULL on failure. */
typedef void *mp_analysis(struct mp_query *query, struct mp_error *err);

/* Borrows the query. */
struct mp_results *mp_results_new(struct mp_query *query);
/* Waits for the analyses that are running, drops the others, and frees all that it owns. */
void mp_results_free(struct mp_results *results);

/* An analysis may call these two on any thread. One that failed is run again when next needed. */
void *mp_results_get(struct mp_results *results, mp_analysis *analysis, struct mp_error *err);
void mp_results_own(struct mp_results *results, void *value, GDestroyNotify free_value);

/* Has another thread run the analysis, if there is a core to spare before it is needed. */
void mp_results_queue(struct mp_results *results, mp_analysis *analysis);
/* Waits for the analyses that are running, and starts no others until it is resumed. */
void mp_results_pause(struct mp_results *results);
void mp_results_resume(struct mp_results *results);
