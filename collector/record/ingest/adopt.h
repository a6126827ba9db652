/* adopt.h: follows processes that belong to the recording but never say hello, such as static
 * programs. The collector samples them from outside, and sees their regions and globals but no
 * allocations. Hold the collector's lock. */
#pragma once

#include "record/ingest/client.h"

enum mp_adopt_when { MP_ADOPT_NOW, MP_ADOPT_AFTER_GRACE };

/* Adopts the process unless it says hello first. parent is NULL for the recording's own target. */
void mp_adopt_expect(struct mp_collector *collector, pid_t pid, const struct mp_client *parent,
                     enum mp_adopt_when when);
/* The same for a pid that the client itself reported, which must prove to be its child. */
void mp_adopt_expect_child(const struct mp_client *parent, pid_t pid);
/* The client's image is gone, so its process has either ended or runs a new program. */
void mp_adopt_expect_successor(const struct mp_client *client);
/* Finds the programs that an earlier daemon on this socket was recording. */
void mp_adopt_expect_former_clients(struct mp_collector *collector);

/* Call when a process says hello. False, leaving *lineage alone, if the process was not expected.
 */
bool mp_adopt_forget(struct mp_collector *collector, pid_t pid, struct mp_lineage *lineage);
/* Counts a process that is refused or missed, once however often that happens. pid may be 0. */
void mp_adopt_count_unfollowed(struct mp_collector *collector, pid_t pid);
/* Adopts the expected processes whose time to say hello is up. */
void mp_adopt_overdue(struct mp_collector *collector);
unsigned mp_adopt_count_living(const struct mp_collector *collector);
