#include "record/ingest/perf_buffer.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool mp_perf_buffer_map(struct mp_perf_buffer *buffer, int fd, size_t pages)
{
    void *control =
        mmap(NULL, (pages + 1) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return false;
    *buffer =
        (struct mp_perf_buffer){.control = control, .data_bytes = pages * getpagesize(), .fd = fd};
    return true;
}

size_t mp_perf_buffer_mapped_bytes(const struct mp_perf_buffer *buffer)
{
    return buffer->data_bytes + getpagesize();
}

void mp_perf_buffer_unmap(struct mp_perf_buffer *buffer)
{
    munmap(g_steal_pointer(&buffer->control), mp_perf_buffer_mapped_bytes(buffer));
}

static bool has_valid_size(const struct perf_event_header *header, uint64_t available)
{
    return header->size >= sizeof *header && header->size % sizeof(uint64_t) == 0 &&
           header->size <= available;
}

bool mp_perf_buffer_drain(struct mp_perf_buffer *buffer, mp_perf_buffer_reader *read_record,
                          void *context)
{
    const uint8_t *data = (const uint8_t *)buffer->control + getpagesize();
    /* Pairs with the kernel's release of data_head, as our release of data_tail with its read. */
    uint64_t head = __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE);
    if (head - buffer->tail > buffer->data_bytes)
        return false;
    while (buffer->tail != head) {
        size_t start = buffer->tail % buffer->data_bytes, to_end = buffer->data_bytes - start;
        struct perf_event_header header;
        memcpy(&header, data + start, sizeof header);
        if (!has_valid_size(&header, head - buffer->tail))
            return false;
        g_autofree uint8_t *joined = header.size > to_end ? g_malloc(header.size) : NULL;
        if (joined)
            memcpy(mempcpy(joined, data + start, to_end), data, header.size - to_end);
        if (!read_record(context, joined ? joined : data + start, header.size))
            return false;
        /* At once, so that a full buffer takes records again while the rest is read. */
        buffer->tail += header.size;
        __atomic_store_n(&buffer->control->data_tail, buffer->tail, __ATOMIC_RELEASE);
    }
    return true;
}

bool mp_perf_buffer_read_copy(const uint8_t *bytes, size_t size, mp_perf_buffer_reader *read_record,
                              void *context)
{
    struct perf_event_header header;
    for (; size >= sizeof header; bytes += header.size, size -= header.size) {
        memcpy(&header, bytes, sizeof header);
        if (!has_valid_size(&header, size) || !read_record(context, bytes, header.size))
            return false;
    }
    return size == 0;
}
