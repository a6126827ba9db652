/* stream.h: this process's connection to a collector, from start-up through fork to a restart of
 * the daemon. A stream never changes once published, and is never freed while threads may use it.
 */
#ifndef MP_STREAM_H
#define MP_STREAM_H

#include "hook.h"
#include "memprof_shared_memory.h"
#include "memprof_wire.h"

struct mp_stream {
    struct mp_shared_memory *arena;
    struct mp_control_page *bell; /* NULL if the collector did not answer in time */
    uint32_t slot_limit;
    enum mp_origin origin;
    bool foretold; /* the collector copies the parent's address space */
    int32_t pid;
    uint64_t token, socket_identity;
    uint64_t stamps_per_ms;
    struct mp_welcome welcome;
};

/* Starts, follows a fork, or looks for a new daemon, as needed. NULL while nobody is listening. */
struct mp_stream *mp_stream_maintain(void);
/* The same stream, without any upkeep. */
struct mp_stream *mp_stream_current(void);
/* A vfork child shares its parent's memory, and must not change it. */
bool mp_stream_in_vfork_child(void);
/* Ends recording in this process for good. */
void mp_stream_abandon(void);

uint64_t mp_stream_new_token(void);
uint64_t mp_stream_stamp(const struct mp_stream *stream);
struct mp_usage mp_stream_usage(void);
/* Maps one more of the arena's slots; NULL on failure. */
struct mp_ring *mp_stream_map_slot(struct mp_stream *stream, uint32_t index);
bool mp_stream_is_paused(const struct mp_stream *stream);
void mp_stream_ring_bell(const struct mp_stream *stream);

#endif
