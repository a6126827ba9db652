/* view_threads.c: the sampled threads. One that called exec has a row for each program. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    COLUMN(MEMORY, "memory_percent", "memory", MP_CELL_PERCENT)                                    \
    COLUMN(HOST_NAME, NULL, "host", MP_CELL_TEXT)                                                  \
    COLUMN(PID, "pid", "pid", MP_CELL_ID)                                                          \
    COLUMN(TID, "tid", "tid", MP_CELL_ID)                                                          \
    COLUMN(PROCESS, "process", "process", MP_CELL_TEXT)                                            \
    COLUMN(NAME, "name", "thread", MP_CELL_TEXT)                                                   \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)                                        \
    COLUMN(GENERATION, "generation", NULL, MP_CELL_ID)                                             \
    COLUMN(HOST, "host", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static uint64_t key_of(const struct mp_sample *sample)
{
    return sample->thread->id;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    const struct mp_thread *thread =
        mp_profile_thread(row->query->profile, (int64_t)row->group->key);
    cells[MEMORY] = mp_memory_cell(row);
    cells[HOST] = mp_cell_text(thread->process->host);
    if (row->query->profile->has_several_hosts)
        cells[HOST_NAME] = cells[HOST];
    cells[PID] = mp_cell_number_if(thread->process->id, thread->process->pid);
    cells[TID] = mp_cell_number_if(thread->id, thread->tid);
    cells[PROCESS] = mp_cell_text(thread->process->name);
    cells[NAME] = mp_cell_text(thread->name);
    cells[OBJECT] = mp_main_object_cell(row);
    cells[GENERATION] = mp_cell_number(thread->process->generation);
}

static const struct mp_ranking ranking = {
    .grouping = {.fields = MP_NEED(THREAD), .key_of = key_of},
    .listing = {columns, COLUMNS, .describe = describe},
};

const struct mp_view mp_threads_view = {
    .name = "threads",
    .summary = "threads, with their processes",
    .ranking = &ranking,
};
