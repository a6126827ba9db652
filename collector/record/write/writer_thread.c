/* writer_thread.c: the thread that symbolizes and commits the writer's batch. */
#include "record/write/writer_state.h"

#include "capture/sites/site_rows.h"

#include <signal.h>
#include <time.h>

enum {
    COMMIT_INTERVAL_US = 1000000,
    /* The first commit loads debug information, which is best done while the target still runs. A
     * recording that ends sooner skips the slowest part: see mp_names_skip_slow_dwarf. */
    FIRST_COMMIT_US = 400000,
    EAGER_BATCH_SIZE = 32768,       /* a batch this large is committed at once */
    SITE_NAMING_PAUSE_FACTOR = 100, /* wait this many times as long as naming took */
    SITE_NAMING_NS_PER_STACK = 400,
};

static struct mp_write_batch *new_batch(void)
{
    struct mp_write_batch *batch = g_new(struct mp_write_batch, 1);
    batch->rows = mp_rows_empty();
    batch->opened = g_array_new(FALSE, FALSE, sizeof(struct mp_opened_module));
    g_array_set_clear_func(batch->opened, mp_opened_module_clear);
    batch->locations = g_array_new(FALSE, FALSE, sizeof(struct mp_place));
    batch->labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    batch->label_texts = g_string_chunk_new(1024);
    batch->has_new_sites = false;
    batch->samples = g_array_new(FALSE, FALSE, sizeof(struct mp_queued_sample));
    batch->large_sites = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    batch->timed = g_array_new(FALSE, FALSE, sizeof(struct mp_timed_row));
    batch->closed = g_hash_table_new(NULL, NULL);
    return batch;
}

void mp_write_batch_free(struct mp_write_batch *batch)
{
    mp_rows_free(&batch->rows);
    g_array_unref(batch->opened);
    g_array_unref(batch->locations);
    g_hash_table_unref(batch->labels);
    g_string_chunk_free(batch->label_texts);
    g_array_unref(batch->samples);
    g_array_unref(batch->large_sites);
    g_array_unref(batch->timed);
    g_hash_table_unref(batch->closed);
    g_free(batch);
}

static size_t batch_size(const struct mp_write_batch *batch)
{
    return batch->rows.count + batch->opened->len + batch->locations->len + batch->samples->len +
           batch->timed->len + g_hash_table_size(batch->closed);
}

static int64_t thread_cpu_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* The last naming was of a smaller capture, so the next will take longer than it did. */
static void postpone_site_naming(struct mp_writer *writer, const struct mp_rows *rows)
{
    enum { CELLS_PER_STACK = 2 };
    int64_t new_stacks = rows->cells[MP_ROW_STACK]->len / CELLS_PER_STACK;
    writer->sites_due_us += new_stacks * SITE_NAMING_NS_PER_STACK * SITE_NAMING_PAUSE_FACTOR / 1000;
}

static bool name_sites_if_due(struct mp_writer *writer, struct mp_error *err)
{
    if (!writer->sites_changed || g_get_monotonic_time() < writer->sites_due_us)
        return true;
    int64_t start_us = thread_cpu_us();
    bool named = mp_site_rows_commit(writer->db, err);
    writer->sites_changed = false;
    writer->sites_due_us =
        g_get_monotonic_time() + SITE_NAMING_PAUSE_FACTOR * (thread_cpu_us() - start_us);
    return named;
}

/* Called with the lock held. Releases it while it works. */
static void write_batch(struct mp_writer *writer, bool is_last)
{
    struct mp_write_batch *batch = writer->batch;
    uint64_t taken = writer->taken += batch_size(batch);
    bool ok = !writer->failed;
    writer->batch = new_batch();
    writer->due_us = g_get_monotonic_time() + COMMIT_INTERVAL_US;
    writer->busy = true;
    g_cond_broadcast(&writer->work_taken);
    g_mutex_unlock(&writer->lock);

    struct mp_error failure;
    if (ok) {
        mp_symbolizer_name(writer->symbolizer, batch, is_last);
        /* Wrappers are detected from the totals too, so new totals can change a site's name. */
        writer->sites_changed |=
            batch->has_new_sites || batch->rows.cells[MP_ROW_ALLOCATION]->len > 0;
        postpone_site_naming(writer, &batch->rows);
        ok = mp_db_writer_commit(writer->db, &batch->rows, &failure) &&
             (is_last || name_sites_if_due(writer, &failure));
        writer->file_bytes = mp_db_writer_bytes(writer->db);
    }
    mp_write_batch_free(batch);
    writer->done = taken;

    g_mutex_lock(&writer->lock);
    if (!ok && !writer->failed)
        writer->failure = failure;
    writer->failed = !ok;
    writer->busy = false;
    g_cond_broadcast(&writer->work_taken);
}

static void *write_batches(void *argument)
{
    struct mp_writer *writer = argument;
    g_mutex_lock(&writer->lock);
    while (!writer->closing) {
        size_t size = batch_size(writer->batch);
        writer->idle = size == 0;
        int64_t due_us = writer->idle ? writer->sites_due_us : writer->due_us;
        bool is_urgent = !writer->idle && (size >= EAGER_BATCH_SIZE || writer->flushing);
        if (writer->idle && (!writer->sites_changed || writer->failed))
            g_cond_wait(&writer->work_queued, &writer->lock);
        else if (!is_urgent && g_get_monotonic_time() < due_us)
            g_cond_wait_until(&writer->work_queued, &writer->lock, due_us);
        else
            write_batch(writer, false);
    }
    if (writer->taken == 0 && writer->options.this_host)
        mp_symbolizer_hurry(writer->symbolizer);
    write_batch(writer, true);
    g_mutex_unlock(&writer->lock);
    return NULL;
}

/* The thread blocks all signals, which leaves them to the thread that waits for them. With SIGXFSZ
 * blocked, a file that grows too large gives a failed write. */
int mp_writer_start_thread(struct mp_writer *writer)
{
    writer->batch = new_batch();
    writer->due_us = g_get_monotonic_time() + FIRST_COMMIT_US;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&writer->thread, NULL, write_batches, writer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

void mp_writer_stop_thread(struct mp_writer *writer)
{
    g_mutex_lock(&writer->lock);
    writer->closing = true;
    g_cond_signal(&writer->work_queued);
    g_mutex_unlock(&writer->lock);
    pthread_join(writer->thread, NULL);
}

void mp_writer_flush(struct mp_writer *writer)
{
    writer->flushing = true;
    g_cond_signal(&writer->work_queued);
    while (writer->busy || batch_size(writer->batch) > 0)
        g_cond_wait(&writer->work_taken, &writer->lock);
    writer->flushing = false;
}

struct mp_write_batch *mp_writer_lock(struct mp_writer *writer)
{
    g_mutex_lock(&writer->lock);
    return writer->batch;
}

void mp_writer_unlock(struct mp_writer *writer)
{
    if (writer->idle || (!writer->busy && batch_size(writer->batch) >= EAGER_BATCH_SIZE)) {
        writer->idle = false;
        g_cond_signal(&writer->work_queued);
    }
    g_mutex_unlock(&writer->lock);
}

void mp_writer_progress(struct mp_writer *writer, uint64_t *done, uint64_t *total)
{
    g_mutex_lock(&writer->lock);
    *done = writer->done;
    *total = writer->taken + batch_size(writer->batch);
    g_mutex_unlock(&writer->lock);
}
