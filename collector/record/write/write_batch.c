#include "record/write/write_batch.h"

#include <unistd.h>

static void clear_module(void *pointer)
{
    struct mp_opened_module *module = pointer;
    if (module->fd >= 0)
        close(module->fd);
    g_free(module->path);
    g_free(module->build_id);
}

struct mp_write_batch *mp_write_batch_new(void)
{
    struct mp_write_batch *batch = g_new(struct mp_write_batch, 1);
    mp_rows_init(&batch->rows);
    batch->opened = g_array_new(FALSE, FALSE, sizeof(struct mp_opened_module));
    g_array_set_clear_func(batch->opened, clear_module);
    batch->locations = g_array_new(FALSE, FALSE, sizeof(struct mp_place));
    batch->labels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    batch->sites = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    batch->samples = g_array_new(FALSE, FALSE, sizeof(struct mp_queued_sample));
    batch->closed = g_hash_table_new(NULL, NULL);
    return batch;
}

void mp_write_batch_free(struct mp_write_batch *batch)
{
    mp_rows_free(&batch->rows);
    g_array_unref(batch->opened);
    g_array_unref(batch->locations);
    g_hash_table_unref(batch->labels);
    g_array_unref(batch->sites);
    g_array_unref(batch->samples);
    g_hash_table_unref(batch->closed);
    g_free(batch);
}

size_t mp_write_batch_size(const struct mp_write_batch *batch)
{
    return batch->rows.count + batch->opened->len + batch->locations->len + batch->samples->len +
           g_hash_table_size(batch->closed);
}
