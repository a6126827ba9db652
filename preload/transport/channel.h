/* stream.h: this process's connection to a collector, from start-up through fork to a restart of
 * the daemon. A stream never changes once published, and is never freed while threads may use it.
 */
#ifndef MP_STREAM_H
#define MP_STREAM_H

#include "hook.h"
#include "memprof_shared_memory.h"
#include "memprof_wire.h"

struct mp_channel {
    struct mp_shared_memory *shared;
    struct mp_control_page *control; /* NULL if the collector did not answer in time */
    uint32_t ring_limit;
    enum mp_origin origin;
    bool fork_recorded; /* the collector copies the parent's address space */
    int32_t pid;
    uint64_t token, socket_identity;
    uint64_t stamps_per_ms;
    struct mp_welcome welcome;
};

/* Starts, follows a fork, or looks for a new daemon, as needed. NULL while nobody is listening. */
struct mp_channel *mp_channel_refresh(void);
/* The same stream, without any upkeep. */
struct mp_channel *mp_channel_current(void);
/* A vfork child shares its parent's memory, and must not change it. */
bool mp_channel_in_vfork_child(void);
/* Ends recording in this process for good. */
void mp_channel_disable(void);

uint64_t mp_channel_new_token(void);
uint64_t mp_channel_stamp(const struct mp_channel *channel);
/* Maps one more of the arena's slots; NULL on failure. */
struct mp_ring *mp_channel_map_ring(struct mp_channel *channel, uint32_t index);
bool mp_channel_is_paused(const struct mp_channel *channel);
void mp_channel_wake_collector(const struct mp_channel *channel);

#endif
