/* copy_thread.h: the `stream` transport, in which a thread of ours copies records from the rings to
 * the socket. A process has at most one such thread. With the `rings` transport there is none, and
 * start, flush and stop do nothing. */
#pragma once

#include "transport/channel.h"

/* Keeps a duplicate of socket_fd. Gives the channel a private control page, on which the copy
 * thread plays the collector's part. */
bool mp_copy_thread_adopt(int socket_fd, struct mp_channel *channel);
/* Do not call this from a hook, since creating a thread allocates. */
void mp_copy_thread_start(void);
/* Waits briefly until all that has been recorded is sent. */
void mp_copy_thread_flush(void);
/* Call before installing a seccomp filter that would apply to the copy thread too. */
void mp_copy_thread_stop(void);
void mp_copy_thread_after_fork(void);
