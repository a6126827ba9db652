/* listener.h: creates, finds and removes the collector's socket. Use each listener from one thread
 * at a time. */
#pragma once

#include "util/error.h"

struct mp_listener {
    int fd, lock_fd;
    char *path;       /* absolute */
    char *own_folder; /* made for this socket alone, or NULL */
};

/* MEMPROF_SOCKET, or else the place in the user's private folder. The caller frees it. */
char *mp_listener_default_path(void);
/* A glob pattern for the sockets of this user's other recordings. The caller frees it. */
char *mp_listener_private_pattern(void);

/* Replaces a stale socket, and refuses a live one. With a NULL path, picks a new one that no other
 * program will find by default. for_others lets any user connect; the collector then checks each.
 */
bool mp_listener_open(struct mp_listener *listener, const char *path, bool for_others,
                      struct mp_error *err);
void mp_listener_close(struct mp_listener *listener);
/* Removes the folder of a private socket whose collector was killed. */
void mp_listener_remove_private(const char *path);

/* Connects to a collector of this user or root. -1 on failure. */
int mp_listener_dial(const char *path, struct mp_error *err);
