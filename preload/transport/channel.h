/* channel.h: this process's connection to a collector: the shared memory, and what the collector's
 * welcome said. Start-up, each fork and each restart of the daemon open a new channel.
 *
 * Any thread may call these. Once a channel is published it never changes and is never freed, so a
 * pointer to it stays valid. */
#pragma once

#include "hook.h"
#include "memprof_shared_memory.h"
#include "memprof_wire.h"

struct mp_channel {
    struct mp_shared_memory *shared;
    struct mp_control_page *control; /* NULL if the collector did not answer in time */
    uint32_t ring_limit;             /* how many rings the shared memory has room for */
    enum mp_origin origin;
    bool fork_recorded; /* the collector copies the parent's address space */
    int32_t pid;
    uint64_t token, socket_identity;
    uint64_t stamps_per_ms;
    struct mp_welcome welcome;
};

/* Returns the current channel, after opening one if this is start-up, a forked child, or time to
 * look for a new daemon. NULL while no collector is listening. */
struct mp_channel *mp_channel_refresh(void);
/* Returns the current channel or NULL, and never opens one. */
struct mp_channel *mp_channel_current(void);
/* A vfork child shares its parent's memory, and must not change it. */
bool mp_channel_in_vfork_child(void);
/* Ends recording in this process for good. */
void mp_channel_disable(void);

/* A random number, never 0. */
uint64_t mp_channel_new_token(void);
/* The time, in the unit of the channel's records. */
uint64_t mp_channel_stamp(const struct mp_channel *channel);
/* Maps one ring of the shared memory, which the caller then owns. NULL on failure. */
struct mp_ring *mp_channel_map_ring(struct mp_channel *channel, uint32_t index);
bool mp_channel_is_paused(const struct mp_channel *channel);
void mp_channel_wake_collector(const struct mp_channel *channel);
