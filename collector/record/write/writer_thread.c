#include "record/write/writer_state.h"

#include "capture/db_writer.h"
#include "capture/enum_names.h"
#include "record/write/host_info.h"
#include "record/write/symbolizer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

enum {
    COMMIT_INTERVAL_US = 1000000,
    /* The first commit loads debug information, best while the target still runs. A recording
     * that ends before it does without the slowest part: see mp_names_hurry. */
    FIRST_COMMIT_US = 400000,
    EAGER_BATCH_SIZE = 32768, /* is committed without waiting for the interval */
    MAX_BATCH_SAMPLES = 65536,
    SITE_NAMING_REST = 100, /* times what naming the sites took, before they are named again */
};

struct mp_writer_thread {
    struct mp_writer_options options;
    pthread_t thread;
    struct mp_symbolizer *symbolizer;
    struct mp_db_writer *store; /* the thread's while it is busy; otherwise under the lock */
    bool sites_changed;         /* since they were named; guarded like the store */
    int64_t sites_due_us;       /* likewise */
    atomic_ullong done, file_bytes;

    GMutex lock; /* guards the rest */
    GCond work_queued, work_taken;
    struct mp_write_batch *batch;
    uint64_t taken;
    int64_t due_us;
    bool idle, busy, flushing, closing, failed;
    struct mp_error failure;
};

static void add_completeness(struct mp_rows *rows, bool complete)
{
    mp_rows_add(rows, MP_ROW_META_NUMBER, mp_rows_text(rows, "complete"), complete);
}

static struct mp_db_writer *create_store(const char *path, const struct mp_writer_options *options,
                                         struct mp_error *err)
{
    struct mp_rows header;
    mp_rows_init(&header);
    add_completeness(&header, false);
    mp_rows_add(&header, MP_ROW_META_TEXT, mp_rows_text(&header, "version"),
                mp_rows_text(&header, MP_VERSION));
    for (enum mp_loss kind = 0; kind < MP_LOSS_COUNT; kind++)
        mp_rows_add(&header, MP_ROW_LOSS, mp_rows_text(&header, mp_loss_name(kind)), 0);
    mp_enum_names_add(&header);
    if (options->this_host)
        mp_host_info_describe(&header, "/");
    struct mp_db_writer *store = mp_db_writer_create(path, options, &header, err);
    int cause = errno;
    mp_rows_free(&header);
    errno = cause;
    return store;
}

static int64_t thread_cpu_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

static bool name_sites_if_due(struct mp_writer_thread *scribe, struct mp_error *err)
{
    if (!scribe->sites_changed || g_get_monotonic_time() < scribe->sites_due_us)
        return true;
    int64_t start_us = thread_cpu_us();
    bool named = mp_db_writer_name_sites(scribe->store, err);
    scribe->sites_changed = false;
    scribe->sites_due_us = g_get_monotonic_time() + SITE_NAMING_REST * (thread_cpu_us() - start_us);
    return named;
}

/* The capture counts as complete only once its sites have their final names. */
static bool commit_ending(struct mp_writer_thread *scribe, bool complete, struct mp_error *err)
{
    struct mp_rows ending;
    mp_rows_init(&ending);
    add_completeness(&ending, complete);
    bool ok = mp_db_writer_name_sites(scribe->store, err) &&
              mp_db_writer_commit(scribe->store, &ending, err);
    mp_rows_free(&ending);
    return ok;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void write_batch(struct mp_writer_thread *scribe, bool is_last)
{
    struct mp_write_batch *batch = scribe->batch;
    uint64_t taken = scribe->taken += mp_write_batch_size(batch);
    bool ok = !scribe->failed;
    scribe->batch = mp_write_batch_new();
    scribe->due_us = g_get_monotonic_time() + COMMIT_INTERVAL_US;
    scribe->busy = true;
    g_cond_broadcast(&scribe->work_taken);
    g_mutex_unlock(&scribe->lock);

    struct mp_error failure;
    if (ok) {
        mp_symbolizer_name(scribe->symbolizer, batch, is_last);
        /* Totals are among the evidence that gives a wrapper away. */
        scribe->sites_changed |=
            batch->sites->len > 0 || batch->rows.cells[MP_ROW_ALLOCATION]->len > 0;
        ok = mp_db_writer_commit(scribe->store, &batch->rows, &failure) &&
             (is_last || name_sites_if_due(scribe, &failure));
        scribe->file_bytes = mp_db_writer_bytes(scribe->store);
    }
    mp_write_batch_free(batch);
    scribe->done = taken;

    g_mutex_lock(&scribe->lock);
    if (!ok && !scribe->failed)
        scribe->failure = failure;
    scribe->failed = !ok;
    scribe->busy = false;
    g_cond_broadcast(&scribe->work_taken);
}

static void *write_batches(void *argument)
{
    struct mp_writer_thread *scribe = argument;
    g_mutex_lock(&scribe->lock);
    while (!scribe->closing) {
        size_t size = mp_write_batch_size(scribe->batch);
        scribe->idle = size == 0;
        int64_t due_us = scribe->idle ? scribe->sites_due_us : scribe->due_us;
        bool is_urgent = !scribe->idle && (size >= EAGER_BATCH_SIZE || scribe->flushing);
        if (scribe->idle && (!scribe->sites_changed || scribe->failed))
            g_cond_wait(&scribe->work_queued, &scribe->lock);
        else if (!is_urgent && g_get_monotonic_time() < due_us)
            g_cond_wait_until(&scribe->work_queued, &scribe->lock, due_us);
        else
            write_batch(scribe, false);
    }
    if (scribe->taken == 0 && scribe->options.this_host)
        mp_symbolizer_hurry(scribe->symbolizer);
    write_batch(scribe, true);
    g_mutex_unlock(&scribe->lock);
    return NULL;
}

/* Signals are for the thread that waits for them; a blocked SIGXFSZ becomes a failed write. */
static int start_thread(struct mp_writer_thread *scribe)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&scribe->thread, NULL, write_batches, scribe);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static void free_scribe(struct mp_writer_thread *scribe)
{
    mp_write_batch_free(scribe->batch);
    mp_symbolizer_free(scribe->symbolizer);
    g_mutex_clear(&scribe->lock);
    g_cond_clear(&scribe->work_queued);
    g_cond_clear(&scribe->work_taken);
    g_free(scribe);
}

struct mp_writer_thread *mp_writer_thread_open(const char *path,
                                               const struct mp_writer_options *options,
                                               atomic_uint *last_object_id, struct mp_error *err)
{
    struct mp_db_writer *store = create_store(path, options, err);
    if (!store)
        return NULL;
    struct mp_writer_thread *scribe = g_new0(struct mp_writer_thread, 1);
    scribe->options = *options;
    scribe->store = store;
    scribe->file_bytes = mp_db_writer_bytes(store);
    scribe->symbolizer = mp_symbolizer_new(options->debug_dirs, last_object_id, &scribe->done);
    scribe->batch = mp_write_batch_new();
    scribe->due_us = g_get_monotonic_time() + FIRST_COMMIT_US;
    g_mutex_init(&scribe->lock);
    g_cond_init(&scribe->work_queued);
    g_cond_init(&scribe->work_taken);
    int cause = start_thread(scribe);
    if (cause == 0)
        return scribe;
    mp_fail(err, "raise the limit on processes (ulimit -u)", "cannot start a thread: %s",
            g_strerror(cause));
    mp_db_writer_discard(store);
    free_scribe(scribe);
    errno = cause;
    return NULL;
}

static void stop_thread(struct mp_writer_thread *scribe)
{
    g_mutex_lock(&scribe->lock);
    scribe->closing = true;
    g_cond_signal(&scribe->work_queued);
    g_mutex_unlock(&scribe->lock);
    pthread_join(scribe->thread, NULL);
}

bool mp_writer_thread_close(struct mp_writer_thread *scribe, bool complete, bool may_replace,
                            struct mp_error *err)
{
    stop_thread(scribe);
    bool ok = !mp_writer_thread_failed(scribe, err) && commit_ending(scribe, complete, err);
    if (ok)
        ok = mp_db_writer_finish(scribe->store, may_replace, err);
    else /* what was committed is still worth keeping */
        mp_db_writer_finish(scribe->store, false, &(struct mp_error){0});
    if (!ok && mp_db_writer_is_replacement(scribe->store))
        g_strlcat(err->message, ", so the earlier file is kept", sizeof err->message);
    mp_db_writer_close(scribe->store);
    free_scribe(scribe);
    return ok;
}

void mp_writer_thread_discard(struct mp_writer_thread *scribe)
{
    stop_thread(scribe);
    mp_db_writer_discard(scribe->store);
    free_scribe(scribe);
}

bool mp_writer_thread_is_replacement(const struct mp_writer_thread *scribe)
{
    return mp_db_writer_is_replacement(scribe->store);
}

/* Called with the lock held. On return the thread is not using the store. */
static void flush(struct mp_writer_thread *scribe)
{
    scribe->flushing = true;
    g_cond_signal(&scribe->work_queued);
    while (scribe->busy || mp_write_batch_size(scribe->batch) > 0)
        g_cond_wait(&scribe->work_taken, &scribe->lock);
    scribe->flushing = false;
}

static bool move_to(struct mp_writer_thread *scribe, struct mp_db_writer *next,
                    struct mp_error *err)
{
    flush(scribe);
    /* The failed file lacks rows that later ones would refer to. */
    if (scribe->failed) {
        *err = scribe->failure;
        return false;
    }
    bool ok = mp_db_writer_inherit(next, scribe->store, err) && commit_ending(scribe, true, err) &&
              mp_db_writer_finish(scribe->store, true, err);
    if (ok) {
        mp_db_writer_close(scribe->store);
        scribe->store = next;
        scribe->file_bytes = mp_db_writer_bytes(next);
    }
    return ok;
}

bool mp_writer_thread_rotate(struct mp_writer_thread *scribe, const char *path,
                             struct mp_error *err)
{
    struct mp_writer_options options = scribe->options;
    options.this_host = false; /* those facts are inherited */
    options.overwrite = false;
    struct mp_db_writer *next = create_store(path, &options, err);
    if (!next)
        return false;
    g_mutex_lock(&scribe->lock);
    bool ok = move_to(scribe, next, err);
    g_mutex_unlock(&scribe->lock);
    if (!ok)
        mp_db_writer_discard(next);
    return ok;
}

struct mp_write_batch *mp_writer_thread_lock(struct mp_writer_thread *scribe)
{
    g_mutex_lock(&scribe->lock);
    return scribe->batch;
}

struct mp_write_batch *mp_writer_thread_lock_with_room(struct mp_writer_thread *scribe)
{
    g_mutex_lock(&scribe->lock);
    while (scribe->batch->samples->len >= MAX_BATCH_SAMPLES)
        g_cond_wait(&scribe->work_taken, &scribe->lock);
    return scribe->batch;
}

void mp_writer_thread_unlock(struct mp_writer_thread *scribe)
{
    if (scribe->idle || (!scribe->busy && mp_write_batch_size(scribe->batch) >= EAGER_BATCH_SIZE)) {
        scribe->idle = false;
        g_cond_signal(&scribe->work_queued);
    }
    g_mutex_unlock(&scribe->lock);
}

bool mp_writer_thread_failed(struct mp_writer_thread *scribe, struct mp_error *err)
{
    g_mutex_lock(&scribe->lock);
    bool failed = scribe->failed;
    if (failed && err)
        *err = scribe->failure;
    g_mutex_unlock(&scribe->lock);
    return failed;
}

uint64_t mp_writer_thread_file_bytes(struct mp_writer_thread *scribe)
{
    return scribe->file_bytes;
}

void mp_writer_thread_progress(struct mp_writer_thread *scribe, uint64_t *done, uint64_t *total)
{
    g_mutex_lock(&scribe->lock);
    *done = scribe->done;
    *total = scribe->taken + mp_write_batch_size(scribe->batch);
    g_mutex_unlock(&scribe->lock);
}
