/* descriptors.h: file descriptors that travel over a Unix socket. The receiver owns them. Use each
 * set from one thread at a time. */
#pragma once

#include "memprof_event.h"

#include <stdbool.h>
#include <sys/socket.h>

struct mp_descriptors {
    int fds[MP_MAX_EVENTS];
    size_t count;
    bool were_dropped; /* by the kernel, as we had no free numbers for them */
};

/* Both return as sendmsg and recvmsg do, and block only if the socket does. */
ssize_t mp_descriptors_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                            size_t fd_count);
/* Adds to *received, and closes those that do not fit. */
ssize_t mp_descriptors_receive(int socket, void *buffer, size_t bytes,
                               struct mp_descriptors *received);
void mp_descriptors_close(struct mp_descriptors *descriptors);

/* Whether the kernel's name for an open file matches a glob pattern. */
bool mp_descriptor_is_named(int fd, const char *pattern);
