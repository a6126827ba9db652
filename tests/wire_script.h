/* wire_script.h: writes what a client of the stream transport sends, for tests and fuzzing seeds.
 */
#ifndef TESTS_WIRE_SCRIPT_H
#define TESTS_WIRE_SCRIPT_H

#include "memprof_records.h"

#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Above any kernel's limit, so that it is never taken for a local process. */
enum { SCRIPT_PID = 5000000 };

static inline void script_message(GByteArray *out, enum mp_message_type type, const void *payload,
                                  size_t bytes)
{
    const struct mp_message header = {MP_WIRE_VERSION, type, bytes};
    g_byte_array_append(out, (const void *)&header, sizeof header);
    g_byte_array_append(out, payload, bytes);
}

/* Event n of the process's one thread has the id n + 1. parent_token is 0 unless it was forked. */
static inline void script_hello(GByteArray *out, int32_t pid, uint64_t token, uint64_t parent_token)
{
    const struct mp_hello hello = {.token = token,
                                   .parent_token = parent_token,
                                   .pid = pid,
                                   .origin = parent_token ? MP_ORIGIN_FORK : MP_ORIGIN_EXEC,
                                   .flags = MP_HELLO_STREAM | MP_HELLO_NO_ANSWER |
                                            (parent_token ? MP_HELLO_FORK_RECORDED : 0),
                                   .name = "scripted"};
    const struct mp_events events = {.token = token, .tid = pid, .ids = {1, 2, 3}};
    script_message(out, MP_MESSAGE_HELLO, &hello, sizeof hello);
    script_message(out, MP_MESSAGE_EVENTS, &events, sizeof events);
    script_message(out, MP_MESSAGE_PROGRESS, &(struct mp_progress_report){0},
                   sizeof(struct mp_progress_report));
}

static inline void script_batch(GByteArray *out, enum mp_message_type type, int32_t owner,
                                const void *bytes, size_t size)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    g_byte_array_append(payload, (const void *)&(struct mp_records_header){.owner = owner},
                        sizeof(struct mp_records_header));
    g_byte_array_append(payload, bytes, size);
    script_message(out, type, payload->data, payload->len);
}

/* One hook record in a message of its own. text may be NULL. */
static inline void script_record(GByteArray *out, int32_t slot, struct mp_record header,
                                 const uint64_t *words, size_t word_count, const char *text)
{
    header.words = 2 + word_count + (text ? strlen(text) / 8 + 1 : 0);
    g_autofree uint64_t *record = g_new0(uint64_t, header.words);
    memcpy(record, &header, sizeof header);
    memcpy(record + 2, words, word_count * sizeof *words);
    if (text)
        memcpy(record + 2 + word_count, text, strlen(text) + 1);
    script_batch(out, MP_MESSAGE_RECORDS, slot, record, header.words * sizeof *record);
}

#define SCRIPT_RECORD(out, slot, type, argument, stamp, text, ...)                                 \
    script_record(out, slot, (struct mp_record){MP_RECORD_##type, 0, argument, stamp},             \
                  (const uint64_t[]){__VA_ARGS__},                                                 \
                  sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), text)

static inline void script_thread(GByteArray *out, int32_t slot, int32_t tid, uint64_t stamp)
{
    SCRIPT_RECORD(out, slot, THREAD, tid, stamp, NULL, 0, 0, 0, 0, 0, 0, 'w', 0);
}

/* A complete stack of one call, which returns to the address after `call`. */
static inline void script_stack(GByteArray *out, int32_t slot, uint32_t id, uint64_t stamp,
                                uint64_t call)
{
    SCRIPT_RECORD(out, slot, STACK, id, stamp, NULL, 1 | 1ULL << 32, call + 1);
}

/* Stops early if the collector hangs up. */
static inline void script_send(int link, const void *bytes, size_t size)
{
    for (ssize_t sent; size > 0 && (sent = send(link, bytes, size, MSG_NOSIGNAL)) > 0; size -= sent)
        bytes = (const char *)bytes + sent;
}

/* Ends the stream, and returns once the collector has. Leaves the text of a refusal in answer. */
static inline void script_finish(int link, char *answer, size_t size)
{
    shutdown(link, SHUT_WR);
    struct {
        struct mp_message header;
        char text[4096];
    } last = {0};
    *answer = '\0';
    while (recv(link, &last.header, sizeof last.header, MSG_WAITALL) == sizeof last.header) {
        ssize_t got = recv(link, last.text, MIN(last.header.bytes, sizeof last.text), MSG_WAITALL);
        if (last.header.type == MP_MESSAGE_REFUSAL)
            g_snprintf(answer, size, "%.*s", (int)MAX(got, 0), last.text);
    }
    close(link);
}

#endif
