/* row_buffer.h: collects rows in memory before they are inserted, so that the capture is locked
 * only while they are. Use from one thread at a time. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* Rows are applied in this order. row_buffer.c lists each kind's cells. */
enum mp_row_kind {
    MP_ROW_META_TEXT,
    MP_ROW_META_NUMBER,
    MP_ROW_WARNING,
    MP_ROW_DELETE_WARNING,
    MP_ROW_LOSS,
    MP_ROW_CPU,
    MP_ROW_CACHE,
    MP_ROW_NODE_MEMORY,
    MP_ROW_TERM,
    MP_ROW_PROCESS,
    MP_ROW_THREAD,
    MP_ROW_MODULE,
    MP_ROW_MODULE_NAMES,
    MP_ROW_MODULE_TIME,
    MP_ROW_LOCATION,
    MP_ROW_FUNCTION,
    MP_ROW_FILE,
    MP_ROW_DELETE_FRAMES,
    MP_ROW_FRAME,
    MP_ROW_STACK,
    MP_ROW_REGION,
    MP_ROW_OBJECT,
    MP_ROW_SITE,
    MP_ROW_ALLOCATION,
    MP_ROW_BLOCK,
    MP_ROW_BLOCK_END,
    MP_ROW_BLOCK_TYPE,
    MP_ROW_PAGE_SIZE,
    MP_ROW_MARK,
    MP_ROW_SWITCH,
    MP_ROW_TYPE,
    MP_ROW_MEMBER,
    MP_ROW_OBJECT_TYPE,
    MP_ROW_INSTRUCTION,
    MP_ROW_ALLOCATING_CALL,
    MP_ROW_NEARBY_ACCESS,
    MP_ROW_SHARED_MAPPING,
    MP_ROW_SAMPLE,
    MP_ROW_SAMPLE_GLOBAL,
    MP_ROW_FIRST_TOUCH,
    MP_ROW_FIRST_TOUCH_GLOBAL,
    MP_ROW_TIMED_ACCESS,
    MP_ROW_ACCESS_SHAPE,
    MP_ROW_ALLOCATOR,
    MP_ROW_KIND_COUNT
};

/* A cell is a number, MP_NULL, or a text made by mp_rows_text. */
#define MP_NULL ((uint64_t)1 << 63)

struct mp_rows {
    GArray *cells[MP_ROW_KIND_COUNT];
    GPtrArray *texts;
    size_t count;
};

struct mp_rows mp_rows_empty(void);
void mp_rows_free(struct mp_rows *rows);
#define MP_AUTO_ROWS __attribute__((cleanup(mp_rows_free)))

/* Copies text, which may be NULL, and replaces any bytes that are not valid UTF-8. */
uint64_t mp_rows_text(struct mp_rows *rows, const char *text);
void mp_rows_append(struct mp_rows *rows, enum mp_row_kind kind, const uint64_t *cells,
                    size_t count);
#define mp_rows_add(rows, kind, ...)                                                               \
    mp_rows_append(rows, kind, (const uint64_t[]){__VA_ARGS__},                                    \
                   sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static inline uint64_t mp_cell_if(bool known, uint64_t value)
{
    return known ? value : MP_NULL;
}

static inline uint64_t mp_cell_nonzero(uint64_t value)
{
    return mp_cell_if(value != 0, value);
}

/* Call within a transaction. On failure the cause is in sqlite3_errmsg(db). */
bool mp_rows_insert(const struct mp_rows *rows, sqlite3 *db);
