/* section_reader.h: reads any part of a section from its file, inflating it if it is compressed.
 * The caller owns an mp_section_reader. Use from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mp_compression { MP_UNCOMPRESSED, MP_ZLIB, MP_ZSTD };

struct mp_stored_section {
    int fd;
    enum mp_compression compression;
    uint64_t offset, stored_bytes; /* in the file, after any header */
    uint64_t bytes;                /* once inflated */
};

/* A zlib stream can be read again from each multiple of this. A zstd stream is read only forwards.
 */
enum { MP_RESTART_BYTES = 512 << 10 };

struct mp_section_reader;

/* Borrows the descriptor until close. NULL if the file cannot hold such a section. */
struct mp_section_reader *mp_section_reader_open(const struct mp_stored_section *section);
void mp_section_reader_close(struct mp_section_reader *reader); /* accepts NULL */

/* Is shown what is inflated, wanted or not, and perhaps more than once. */
struct mp_section_observer {
    void (*see)(void *context, uint64_t offset, const uint8_t *bytes,
                size_t size); /* may be NULL */
    void *context;
};
void mp_section_reader_observe(struct mp_section_reader *reader,
                               struct mp_section_observer observer);

/* False if the section is damaged, or the file has changed since the reader was opened. */
bool mp_section_reader_read(struct mp_section_reader *reader, uint64_t offset, void *buffer,
                            size_t size);
