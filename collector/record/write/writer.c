/* writer.c: opens, rotates and closes a capture. */
#include "record/write/writer_state.h"

#include "capture/sites/site_rows.h"
#include "record/write/host_info.h"

#include <errno.h>

static struct mp_db_writer *create_file(const char *path, const struct mp_writer_options *options,
                                        struct mp_error *err)
{
    struct mp_rows header = mp_rows_empty();
    if (options->this_host)
        mp_host_info_describe(&header, "/");
    struct mp_db_writer *db =
        mp_db_writer_create(path, options->overwrite, options->daemon, &header, err);
    int cause = errno;
    mp_rows_free(&header);
    errno = cause;
    return db;
}

static void free_writer(struct mp_writer *writer)
{
    mp_write_batch_free(writer->batch);
    mp_symbolizer_free(writer->symbolizer);
    mp_writer_free_ids(writer);
    g_mutex_clear(&writer->lock);
    g_cond_clear(&writer->work_queued);
    g_cond_clear(&writer->work_taken);
    g_free(writer);
}

struct mp_writer *mp_writer_open(const char *path, const struct mp_writer_options *options,
                                 struct mp_error *err)
{
    struct mp_db_writer *db = create_file(path, options, err);
    if (!db)
        return NULL;
    struct mp_writer *writer = g_new0(struct mp_writer, 1);
    writer->options = *options;
    writer->db = db;
    writer->file_bytes = mp_db_writer_bytes(db);
    writer->symbolizer =
        mp_symbolizer_new(options->debug_dirs, &writer->last_object_id, &writer->done);
    mp_writer_init_ids(writer);
    g_mutex_init(&writer->lock);
    g_cond_init(&writer->work_queued);
    g_cond_init(&writer->work_taken);
    int cause = mp_writer_start_thread(writer);
    if (cause == 0)
        return writer;
    mp_fail(err, "raise the limit on processes (ulimit -u)", "cannot start a thread: %s",
            g_strerror(cause));
    mp_db_writer_discard(db);
    free_writer(writer);
    errno = cause;
    return NULL;
}

/* The capture counts as complete only once its sites have their final names. */
static bool commit_ending(struct mp_db_writer *db, bool complete, struct mp_error *err)
{
    return mp_site_rows_commit(db, err) && mp_db_writer_set_complete(db, complete, err);
}

bool mp_writer_close(struct mp_writer *writer, bool complete, struct mp_error *err)
{
    mp_writer_stop_thread(writer);
    bool ok = !mp_writer_failed(writer, err) && commit_ending(writer->db, complete, err);
    if (ok)
        ok = mp_db_writer_finish(writer->db, !writer->keeps_earlier_file, err);
    else /* what was committed is still worth keeping */
        mp_db_writer_finish(writer->db, false, &(struct mp_error){0});
    if (!ok && mp_db_writer_is_replacement(writer->db))
        g_strlcat(err->message, ", so the earlier file is kept", sizeof err->message);
    mp_db_writer_close(writer->db);
    free_writer(writer);
    return ok;
}

void mp_writer_discard(struct mp_writer *writer)
{
    mp_writer_stop_thread(writer);
    mp_db_writer_discard(writer->db);
    free_writer(writer);
}

bool mp_writer_is_replacement(struct mp_writer *writer)
{
    return mp_db_writer_is_replacement(writer->db);
}

void mp_writer_keep_earlier_file(struct mp_writer *writer)
{
    writer->keeps_earlier_file = true;
}

/* Called with the lock held. */
static bool switch_file(struct mp_writer *writer, struct mp_db_writer *next, struct mp_error *err)
{
    mp_writer_flush(writer);
    /* A file that has failed lacks rows that later rows would refer to. */
    if (writer->failed) {
        *err = writer->failure;
        return false;
    }
    if (!mp_db_writer_inherit(next, writer->db, err) || !commit_ending(writer->db, true, err) ||
        !mp_db_writer_finish(writer->db, true, err))
        return false;
    mp_db_writer_close(writer->db);
    writer->db = next;
    writer->file_bytes = mp_db_writer_bytes(next);
    return true;
}

bool mp_writer_rotate(struct mp_writer *writer, const char *path, struct mp_error *err)
{
    /* The facts about the host are inherited, and an existing file is never overwritten. */
    struct mp_db_writer *next =
        create_file(path, &(struct mp_writer_options){.daemon = writer->options.daemon}, err);
    if (!next)
        return false;
    g_mutex_lock(&writer->lock);
    bool ok = switch_file(writer, next, err);
    g_mutex_unlock(&writer->lock);
    if (!ok)
        mp_db_writer_discard(next);
    return ok;
}

bool mp_writer_failed(struct mp_writer *writer, struct mp_error *err)
{
    g_mutex_lock(&writer->lock);
    bool failed = writer->failed;
    if (failed && err)
        *err = writer->failure;
    g_mutex_unlock(&writer->lock);
    return failed;
}

uint64_t mp_writer_file_bytes(struct mp_writer *writer)
{
    return writer->file_bytes;
}
