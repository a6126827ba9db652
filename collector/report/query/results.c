#include "report/query/results.h"

#include "util/parallel.h"

#include <malloc.h>

enum { MOST_WORKERS = 4 };

struct owned_value {
    void *value;
    GDestroyNotify free;
};

struct mp_results {
    struct mp_query *query;
    GPtrArray *threads; /* those that are not yet joined */

    GMutex lock; /* for the rest */
    GCond finished;
    GHashTable *values; /* by analysis; NULL while it runs */
    GArray *owned;
    GQueue queue; /* of analyses */
    unsigned workers;
    bool is_paused;
};

/* Called with the lock held. Releases it while it works. */
static void *run_analysis(struct mp_results *results, mp_analysis *analysis, struct mp_error *err)
{
    g_hash_table_insert(results->values, analysis, NULL);
    g_mutex_unlock(&results->lock);
    void *value = analysis(results->query, err);
    g_mutex_lock(&results->lock);
    if (value)
        g_hash_table_insert(results->values, analysis, value);
    else
        g_hash_table_remove(results->values, analysis);
    g_cond_broadcast(&results->finished);
    return value;
}

void *mp_results_get(struct mp_results *results, mp_analysis *analysis, struct mp_error *err)
{
    void *value = NULL;
    g_mutex_lock(&results->lock);
    while (g_hash_table_lookup_extended(results->values, analysis, NULL, &value) && !value)
        g_cond_wait(&results->finished, &results->lock);
    if (!value)
        value = run_analysis(results, analysis, err);
    g_mutex_unlock(&results->lock);
    return value;
}

void mp_results_own(struct mp_results *results, void *value, GDestroyNotify free_value)
{
    g_mutex_lock(&results->lock);
    g_array_append_vals(results->owned, &(struct owned_value){value, free_value}, 1);
    g_mutex_unlock(&results->lock);
}

static void *work_ahead(void *argument)
{
    struct mp_results *results = argument;
    g_mutex_lock(&results->lock);
    while (!results->is_paused && results->queue.length > 0) {
        mp_analysis *analysis = g_queue_pop_head(&results->queue);
        if (!g_hash_table_contains(results->values, analysis))
            run_analysis(results, analysis, &(struct mp_error){0});
    }
    results->workers--;
    g_mutex_unlock(&results->lock);
    malloc_trim(0); /* the query's thread cannot reuse what this one freed */
    return NULL;
}

/* Called with the lock held. Without a thread, each analysis runs when it is needed. */
static void add_workers(struct mp_results *results)
{
    unsigned most = MIN(mp_parallel_cores() - 1, MOST_WORKERS);
    for (guint i = 0; !results->is_paused && i < results->queue.length && results->workers < most;
         i++) {
        GThread *thread = g_thread_try_new("memprof-analyse", work_ahead, results, NULL);
        if (!thread)
            return;
        g_ptr_array_add(results->threads, thread);
        results->workers++;
    }
}

void mp_results_queue(struct mp_results *results, mp_analysis *analysis)
{
    g_mutex_lock(&results->lock);
    if (!g_hash_table_contains(results->values, analysis)) {
        g_queue_push_tail(&results->queue, analysis);
        add_workers(results);
    }
    g_mutex_unlock(&results->lock);
}

void mp_results_pause(struct mp_results *results)
{
    g_mutex_lock(&results->lock);
    results->is_paused = true;
    g_mutex_unlock(&results->lock);
    while (results->threads->len > 0)
        g_thread_join(g_ptr_array_steal_index(results->threads, 0));
}

void mp_results_resume(struct mp_results *results)
{
    g_mutex_lock(&results->lock);
    results->is_paused = false;
    add_workers(results);
    g_mutex_unlock(&results->lock);
}

struct mp_results *mp_results_new(struct mp_query *query)
{
    struct mp_results *results = g_new(struct mp_results, 1);
    *results = (struct mp_results){
        .query = query,
        .threads = g_ptr_array_new(),
        .values = g_hash_table_new(NULL, NULL),
        .owned = g_array_new(false, false, sizeof(struct owned_value)),
    };
    g_mutex_init(&results->lock);
    g_cond_init(&results->finished);
    return results;
}

void mp_results_free(struct mp_results *results)
{
    mp_results_pause(results);
    for (guint i = 0; i < results->owned->len; i++) {
        struct owned_value owned = g_array_index(results->owned, struct owned_value, i);
        owned.free(owned.value);
    }
    g_array_unref(results->owned);
    g_hash_table_unref(results->values);
    g_ptr_array_unref(results->threads);
    g_queue_clear(&results->queue);
    g_cond_clear(&results->finished);
    g_mutex_clear(&results->lock);
    g_free(results);
}
