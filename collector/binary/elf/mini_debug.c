#include "binary/elf/mini_debug.h"

#include "util/disk.h"

#include <glib.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

/* These bound the memory that a damaged or hostile section can claim. */
enum { MAX_DECODER_BYTES = 128 << 20, MAX_FILE_BYTES = 512 << 20 };

static bool inflate_to(int fd, const Elf_Data *packed)
{
    enum { CHUNK_BYTES = 1 << 16 };
    g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK && stream.total_out < MAX_FILE_BYTES) {
        stream.next_out = chunk;
        stream.avail_out = CHUNK_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
        ssize_t count = stream.next_out - chunk;
        if (write(fd, chunk, count) != count)
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct mp_image *mp_mini_debug_open(const struct mp_image *image)
{
    const Elf_Data *packed = mp_image_section_data(image, ".gnu_debugdata", NULL);
    int fd = packed ? memfd_create("gnu_debugdata", MFD_CLOEXEC) : -1;
    if (fd >= 0 && !inflate_to(fd, packed))
        mp_close_fd(&fd);
    return mp_image_adopt(fd);
}
