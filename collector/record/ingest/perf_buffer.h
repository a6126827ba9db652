/* perf_buffer.h: one mapping that the kernel writes perf records to. Use from one thread at a time.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_perf_buffer {
    struct perf_event_mmap_page *control; /* NULL while it is not mapped */
    size_t data_bytes;
    uint64_t tail; /* our own copy: a hostile client could map the control page */
    int fd;        /* of the event that owns it; borrowed */
};

/* False with errno set; EPERM is the locked-memory limit. */
bool mp_perf_buffer_map(struct mp_perf_buffer *buffer, int fd, size_t pages);
size_t mp_perf_buffer_mapped_bytes(const struct mp_perf_buffer *buffer);
void mp_perf_buffer_unmap(struct mp_perf_buffer *buffer);

/* Gets a whole record, aligned and borrowed for the call. False for corrupt data. */
typedef bool mp_perf_buffer_reader(void *context, const void *bytes, size_t size);
/* Both return false for corrupt data. */
bool mp_perf_buffer_drain(struct mp_perf_buffer *buffer, mp_perf_buffer_reader *read_record,
                          void *context);
bool mp_perf_buffer_read_copy(const uint8_t *bytes, size_t size, mp_perf_buffer_reader *read_record,
                              void *context);
