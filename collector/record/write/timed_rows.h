/* timed_rows.h: keeps the rows of traces few. The minor ones of a batch are added up, and so are
 * all the instructions that have not been sampled. For the writer's thread. */
#pragma once

#include "capture/row_buffer.h"
#include "record/write/writer.h"

struct mp_timed_rows;

struct mp_timed_rows *mp_timed_rows_new(void);
void mp_timed_rows_free(struct mp_timed_rows *timed);

void mp_timed_rows_note_sampled(struct mp_timed_rows *timed, struct mp_place place,
                                uint32_t location_id);
/* object_id and offset are cells. */
void mp_timed_rows_add(struct mp_timed_rows *timed, const struct mp_timed_row *row,
                       uint64_t object_id, uint64_t offset);
/* Call at the end of each batch. */
void mp_timed_rows_flush(struct mp_timed_rows *timed, struct mp_rows *rows);
