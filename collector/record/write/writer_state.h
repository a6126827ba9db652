/* writer_state.h: the state behind writer.h, which is private to its three files:
 *
 *   writer.c         opens, rotates and closes the capture;
 *   writer_rows.c    assigns ids and fills the batch, on the caller's thread;
 *   writer_thread.c  symbolizes and commits that batch about once a second, on its own thread. */
#pragma once

#include "capture/db_writer.h"
#include "record/write/pair_ids.h"
#include "record/write/stack_ids.h"
#include "record/write/symbolizer.h"

#include <pthread.h>

enum { MP_RECENT_SHARED_ROWS = 1021 };

struct mp_writer {
    struct mp_writer_options options; /* never changed */

    /* For the caller's thread alone. */
    bool keeps_earlier_file;
    GHashTable *module_ids;
    GArray *modules;              /* by id */
    struct mp_pair_ids locations; /* module id and address */
    struct mp_stack_ids stacks;
    GArray *last_stack; /* outermost first */
    bool last_stack_complete;
    struct mp_pair_ids data_keys; /* of regions and objects: stack id, and kind and name */
    GArray *data;                 /* by the id of the key */
    GArray *site_stacks;          /* by object id */
    uint32_t last_process_id, last_thread_id, last_region_id, last_block_id;
    struct mp_shared_row recent_shared[MP_RECENT_SHARED_ROWS];

    atomic_uint last_object_id; /* the symbolizer numbers the globals from it too */
    atomic_ullong done, file_bytes;

    /* These belong to the writer's thread while it is busy; otherwise the lock guards them. */
    struct mp_symbolizer *symbolizer;
    struct mp_db_writer *db;
    bool sites_changed; /* since they were last named */
    int64_t sites_due_us;

    pthread_t thread;
    GMutex lock; /* guards the rest */
    GCond work_queued, work_taken;
    struct mp_write_batch *batch;
    GHashTable *warnings;
    uint64_t taken;
    int64_t due_us;
    bool idle, busy, flushing, closing, failed;
    struct mp_error failure;
};

void mp_writer_init_ids(struct mp_writer *writer);
void mp_writer_free_ids(struct mp_writer *writer);

void mp_write_batch_free(struct mp_write_batch *batch);

/* Makes the first batch too. Returns 0 or an errno value. */
int mp_writer_start_thread(struct mp_writer *writer);
/* The thread commits what is queued before it ends. */
void mp_writer_stop_thread(struct mp_writer *writer);
/* Call with the lock held. On return the batch is empty and the thread is not using the file. */
void mp_writer_flush(struct mp_writer *writer);

/* Returns the batch that is being filled, which is the caller's until it unlocks. */
struct mp_write_batch *mp_writer_lock(struct mp_writer *writer);
/* Also wakes the thread if there is work for it. */
void mp_writer_unlock(struct mp_writer *writer);
