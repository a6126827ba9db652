#include "binary/elf/section_reader.h"

#include <glib.h>
#include <isa-l/igzip_lib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    BUFFER_BYTES = 32 << 10,
    MAX_RATIO = 1032, /* the most that zlib reaches; so a small file cannot fill memory */
};

struct restart_point {
    struct inflate_state zlib;
    uint64_t consumed;
};

struct mp_section_reader {
    struct mp_stored_section section;
    struct stat file;

    /* The rest is for compressed sections. */
    uint64_t consumed, produced; /* stored bytes that the inflater has taken, and what it gave */
    ZSTD_inBuffer input;
    uint8_t *stored, *skipped; /* BUFFER_BYTES each */
    struct mp_section_observer observer;
    ZSTD_DStream *zstd;
    struct inflate_state *zlib;
    GPtrArray *restarts; /* struct restart_point, for each multiple of MP_RESTART_BYTES but 0 */
};

static void rewind_zlib(struct mp_section_reader *reader, size_t restart)
{
    const struct restart_point *point = restart ? reader->restarts->pdata[restart - 1] : NULL;
    if (point) {
        *reader->zlib = point->zlib;
    } else {
        isal_inflate_init(reader->zlib);
        reader->zlib->crc_flag = ISAL_ZLIB;
    }
    reader->consumed = point ? point->consumed : 0;
    reader->produced = (uint64_t)restart * MP_RESTART_BYTES;
    reader->input.pos = reader->input.size;
}

struct mp_section_reader *mp_section_reader_open(const struct mp_stored_section *section)
{
    struct stat file;
    if (fstat(section->fd, &file) != 0 || section->offset > (uint64_t)file.st_size ||
        section->stored_bytes > file.st_size - section->offset ||
        section->bytes / MAX_RATIO > section->stored_bytes)
        return NULL;
    struct mp_section_reader *reader = g_new(struct mp_section_reader, 1);
    *reader = (struct mp_section_reader){.section = *section, .file = file};
    if (section->compression == MP_UNCOMPRESSED)
        return reader;
    reader->input.src = reader->stored = g_malloc(BUFFER_BYTES);
    reader->skipped = g_malloc(BUFFER_BYTES);
    if (section->compression == MP_ZSTD) {
        reader->zstd = ZSTD_createDStream();
    } else {
        reader->zlib = g_new(struct inflate_state, 1);
        reader->restarts = g_ptr_array_new_with_free_func(g_free);
        rewind_zlib(reader, 0);
    }
    return reader;
}

void mp_section_reader_close(struct mp_section_reader *reader)
{
    if (!reader)
        return;
    ZSTD_freeDStream(reader->zstd);
    g_clear_pointer(&reader->restarts, g_ptr_array_unref);
    g_free(reader->zlib);
    g_free(reader->stored);
    g_free(reader->skipped);
    g_free(reader);
}

void mp_section_reader_observe(struct mp_section_reader *reader,
                               struct mp_section_observer observer)
{
    reader->observer = observer;
}

static bool is_unchanged(const struct mp_section_reader *reader)
{
    struct stat now;
    return fstat(reader->section.fd, &now) == 0 && now.st_size == reader->file.st_size &&
           now.st_mtim.tv_sec == reader->file.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == reader->file.st_mtim.tv_nsec;
}

static bool read_stored(const struct mp_section_reader *reader, uint64_t offset, uint8_t *buffer,
                        size_t size)
{
    for (ssize_t got; size > 0; size -= got, offset += got, buffer += got) {
        got = TEMP_FAILURE_RETRY(
            pread(reader->section.fd, buffer, size, (off_t)(reader->section.offset + offset)));
        if (got <= 0)
            return false;
    }
    return is_unchanged(reader);
}

static bool step_zlib(struct mp_section_reader *reader, ZSTD_outBuffer *output)
{
    struct inflate_state *zlib = reader->zlib;
    zlib->next_in = reader->stored + reader->input.pos;
    zlib->avail_in = reader->input.size - reader->input.pos;
    zlib->next_out = output->dst;
    zlib->avail_out = output->size;
    bool ok = isal_inflate(zlib) == ISAL_DECOMP_OK;
    reader->input.pos = reader->input.size - zlib->avail_in;
    output->pos = output->size - zlib->avail_out;
    return ok;
}

static void note_restart(struct mp_section_reader *reader)
{
    if (reader->produced != (reader->restarts->len + UINT64_C(1)) * MP_RESTART_BYTES)
        return;
    struct restart_point *point = g_new(struct restart_point, 1);
    point->zlib = *reader->zlib;
    point->consumed = reader->consumed;
    g_ptr_array_add(reader->restarts, point);
}

/* Inflates up to size bytes. False if it gets nowhere. */
static bool step(struct mp_section_reader *reader, void *buffer, size_t size)
{
    ZSTD_inBuffer *input = &reader->input;
    if (input->pos == input->size) {
        input->pos = 0;
        input->size = MIN(BUFFER_BYTES, reader->section.stored_bytes - reader->consumed);
        if (!read_stored(reader, reader->consumed, reader->stored, input->size))
            return false;
    }
    size_t before = input->pos;
    ZSTD_outBuffer output = {buffer,
                             MIN(size, MP_RESTART_BYTES - reader->produced % MP_RESTART_BYTES), 0};
    if (reader->zlib ? !step_zlib(reader, &output)
                     : ZSTD_isError(ZSTD_decompressStream(reader->zstd, &output, input)))
        return false;
    if (reader->observer.see)
        reader->observer.see(reader->observer.context, reader->produced, buffer, output.pos);
    reader->consumed += input->pos - before;
    reader->produced += output.pos;
    return output.pos > 0 || input->pos > before;
}

static bool read_compressed(struct mp_section_reader *reader, uint64_t offset, uint8_t *buffer,
                            size_t size)
{
    size_t restart = reader->zlib ? MIN(offset / MP_RESTART_BYTES, reader->restarts->len) : 0;
    if (reader->zlib &&
        (offset < reader->produced || restart > reader->produced / MP_RESTART_BYTES))
        rewind_zlib(reader, restart);
    bool ok = offset >= reader->produced;
    for (uint64_t at; ok && (at = reader->produced) < offset + size;) {
        if (reader->zlib)
            note_restart(reader);
        ok = at < offset ? step(reader, reader->skipped, MIN(offset - at, BUFFER_BYTES))
                         : step(reader, buffer + (at - offset), offset + size - at);
    }
    return ok;
}

bool mp_section_reader_read(struct mp_section_reader *reader, uint64_t offset, void *buffer,
                            size_t size)
{
    return reader->section.compression == MP_UNCOMPRESSED
               ? read_stored(reader, offset, buffer, size)
               : read_compressed(reader, offset, buffer, size);
}
