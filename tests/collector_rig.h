/* collector_rig.h: a whole collector inside a test or a fuzzer, with a plan of its choosing. */
#ifndef TESTS_COLLECTOR_RIG_H
#define TESTS_COLLECTOR_RIG_H

#include "record/ingest/collector.h"
#include "record/ingest/listener.h"
#include "wire_script.h"

#include <fcntl.h>

struct rig {
    struct mp_listener listener;
    struct mp_writer *writer;
    struct mp_collector *collector;
};

static inline void rig_require(bool succeeded, const struct mp_error *err)
{
    if (!succeeded)
        g_error("%s", err->message);
}

static inline struct rig rig_open(const struct mp_plan *plan, const char *capture)
{
    struct mp_error err;
    struct rig rig = {
        .writer = mp_writer_open(capture, &(struct mp_writer_options){.overwrite = true}, &err)};
    rig_require(rig.writer && mp_listener_open(&rig.listener, NULL, false, &err), &err);
    const struct mp_collector_options options = {.socket_path = rig.listener.path};
    rig.collector = mp_collector_open(&options, rig.listener.fd, plan, rig.writer, capture, &err);
    rig_require(rig.collector, &err);
    return rig;
}

static inline void rig_close(struct rig *rig)
{
    struct mp_error err;
    mp_collector_close(g_steal_pointer(&rig->collector));
    mp_listener_close(&rig->listener);
    rig_require(mp_writer_close(rig->writer, true, &err), &err);
}

/* Sends the start of a stream, and returns its socket. */
static inline int rig_begin(const struct rig *rig, const void *bytes, size_t size)
{
    struct mp_error err;
    int link = mp_listener_dial(rig->listener.path, &err);
    rig_require(link >= 0 && fcntl(link, F_SETFL, 0) == 0, &err);
    script_send(link, bytes, size);
    return link;
}

static inline void rig_play(const struct rig *rig, const void *bytes, size_t size)
{
    char refusal[256];
    script_finish(rig_begin(rig, bytes, size), refusal, sizeof refusal);
}

#endif
