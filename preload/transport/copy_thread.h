/* copy_thread.h: the `stream` transport: a thread that copies records from the rings to the socket.
 * With the `rings` transport all of these do nothing. */
#ifndef MP_COPY_THREAD_H
#define MP_COPY_THREAD_H

#include "transport/channel.h"

/* Keeps a copy of link, and stands in for the collector at the stream's bell. */
bool mp_copy_thread_adopt(int socket_fd, struct mp_channel *channel);
/* Not from inside a hook: creating a thread allocates. */
void mp_copy_thread_start(void);
/* Waits briefly until all that has been recorded is sent. */
void mp_copy_thread_flush(void);
/* Before a seccomp filter that would apply to the thread. */
void mp_copy_thread_stop(void);
void mp_copy_thread_after_fork(void);

#endif
