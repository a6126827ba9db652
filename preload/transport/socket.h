/* socket.h: the library's end of the collector's socket. Any thread may call these. Nothing blocks,
 * except the wait for a welcome. The caller closes every descriptor that it gets. */
#pragma once

#include "memprof_wire.h"

#include <stdbool.h>
#include <stddef.h>

/* A descriptor, or a negated error number: EPERM if another user is listening. */
int mp_socket_connect(void);
bool mp_socket_send(int socket_fd, enum mp_message_type type, const void *payload, size_t bytes,
                    const int *fds, size_t fd_count);

enum mp_hello_answer { MP_ANSWER_WELCOME, MP_ANSWER_LATE, MP_ANSWER_REFUSED };
/* *control_fd is the control page's descriptor, or -1 if none came. If may_warn is set, the reason
 * for a refusal goes to standard error. */
enum mp_hello_answer mp_socket_await_welcome(int socket_fd, struct mp_welcome *welcome,
                                             int *control_fd, bool may_warn);

/* Changes when a new collector takes over the socket's path; 0 if nothing is there. */
uint64_t mp_socket_identity(void);
