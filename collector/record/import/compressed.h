/* compressed.h: the records inside those that `perf record -z` writes. All the payloads of a file
 * form one zstd stream, and a record may begin in one and end in the next.
 * The caller owns the decompressor. Use from one thread at a time. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_decompressor;

/* The bytes are those of a whole record, and last for the call. False if it is malformed. */
typedef bool mp_record_reader(void *context, const uint8_t *bytes,
                              const struct perf_event_header *header);

struct mp_decompressor *mp_decompressor_open(mp_record_reader *read, void *context);
void mp_decompressor_close(struct mp_decompressor *decompressor); /* accepts NULL */
/* Reads each record that the payload completes. False at the first damage. */
bool mp_decompressor_feed(struct mp_decompressor *decompressor, const void *payload, size_t size);
bool mp_decompressor_is_inside_record(const struct mp_decompressor *decompressor);
