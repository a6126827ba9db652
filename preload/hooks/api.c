/* api.c: the entry point behind memprof.h. */
#include "memprof.h"
#include "real_functions.h"
#include "string_buffer.h"
#include "transport/ring_writer.h"

enum { MAX_NAME_BYTES = 256 };

/* The collector discards samples by the time of the request's record, so it need not disable the
 * events at once. The usage record tells it how much CPU time passed before the switch. */
static void set_sampling(enum mp_request request)
{
    if (request == MP_REQUEST_PAUSE)
        mp_ring_writer_record_usage();
    mp_ring_writer_record(MP_RECORD_REQUEST, request, NULL, 0, NULL);
    struct mp_channel *channel = mp_channel_current();
    if (channel)
        channel->shared->request = request;
    if (channel && request == MP_REQUEST_SAMPLING) {
        mp_perf_events_await_enabling(channel);
        mp_ring_writer_record_usage();
    }
}

void memprof_request_v1(int request, const char *name, const void *start, size_t bytes)
{
    char text[MAX_NAME_BYTES] = "";
    mp_string_append(text, sizeof text, name ? name : "");
    const uint64_t range[] = {(uintptr_t)start, bytes};
    if (request == MEMPROF_START || request == MEMPROF_STOP)
        set_sampling(request == MEMPROF_START ? MP_REQUEST_SAMPLING : MP_REQUEST_PAUSE);
    else if (request == MEMPROF_MARK)
        mp_ring_writer_record(MP_RECORD_MARK, 0, NULL, 0, text);
    else if (request == MEMPROF_NAME_RANGE)
        mp_ring_writer_record(MP_RECORD_NAME_RANGE, 0, range, sizeof range, text);
}

MP_EXPORT size_t confstr(int name, char *buffer, size_t size)
{
    memprof_entry *entry = memprof_request_v1;
    if (name != MEMPROF_CONFSTR_NAME || size != sizeof entry)
        return mp_real()->confstr(name, buffer, size);
    memcpy(buffer, &entry, size);
    return size;
}
