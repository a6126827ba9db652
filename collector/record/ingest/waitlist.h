/* waitlist.h: a client's threads that have no ring, for lack of locked memory or descriptors. They
 * get the rings that become free, and busy ones take those of idle threads. Hold the collector's
 * lock. */
#pragma once

#include "record/ingest/client.h"

/* False if the thread has been on the list before. */
bool mp_waitlist_add(struct mp_client *client, pid_t tid, pid_t outer_tid);
/* Cheap unless a ring has been closed since the last call. */
void mp_waitlist_serve(struct mp_client *client);
/* Reads each waiting thread's CPU time, so call it only periodically. */
void mp_waitlist_favour_busy(struct mp_client *client);
