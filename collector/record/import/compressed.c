#include "record/import/compressed.h"

#include <glib.h>
#include <string.h>
#include <zstd.h>

struct mp_decompressor {
    ZSTD_DStream *stream;
    mp_record_reader *read;
    void *context;
    size_t filled;
    uint8_t window[4 * UINT16_MAX]; /* holds any unfinished record, and more */
};

struct mp_decompressor *mp_decompressor_open(mp_record_reader *read, void *context)
{
    struct mp_decompressor *decompressor = g_new0(struct mp_decompressor, 1);
    decompressor->stream = ZSTD_createDStream();
    decompressor->read = read;
    decompressor->context = context;
    return decompressor;
}

void mp_decompressor_close(struct mp_decompressor *decompressor)
{
    if (decompressor)
        ZSTD_freeDStream(decompressor->stream);
    g_free(decompressor);
}

/* Leaves the start of an unfinished record at the front of the window. */
static bool read_whole_records(struct mp_decompressor *decompressor)
{
    const uint8_t *next = decompressor->window;
    struct perf_event_header header;
    while (decompressor->filled >= sizeof header) {
        memcpy(&header, next, sizeof header);
        if (header.size > decompressor->filled)
            break;
        if (header.size < sizeof header ||
            !decompressor->read(decompressor->context, next, &header))
            return false;
        next += header.size;
        decompressor->filled -= header.size;
    }
    memmove(decompressor->window, next, decompressor->filled);
    return true;
}

bool mp_decompressor_feed(struct mp_decompressor *decompressor, const void *payload, size_t size)
{
    ZSTD_inBuffer input = {payload, size, 0};
    bool may_have_more = size > 0;
    while (may_have_more) {
        ZSTD_outBuffer output = {decompressor->window, sizeof decompressor->window,
                                 decompressor->filled};
        if (!decompressor->stream ||
            ZSTD_isError(ZSTD_decompressStream(decompressor->stream, &output, &input)))
            return false;
        decompressor->filled = output.pos;
        if (!read_whole_records(decompressor))
            return false;
        may_have_more = input.pos < input.size || output.pos == output.size;
    }
    return true;
}

bool mp_decompressor_is_inside_record(const struct mp_decompressor *decompressor)
{
    return decompressor->filled > 0;
}
