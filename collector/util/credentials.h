/* credentials.h: opens files on a client's behalf, with no more rights than the client has. May be
 * called from any thread. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum { MP_CREDENTIALS_MAX_GROUPS = 32 };

struct mp_credentials {
    uid_t uid;
    gid_t gid;
    size_t group_count;
    gid_t groups[MP_CREDENTIALS_MAX_GROUPS];
};

struct mp_credentials mp_credentials_self(void);

/* Opens a regular file for reading, never a device or FIFO. Affects the calling thread alone.
 * Returns -1 with errno set on failure. */
int mp_credentials_open(const struct mp_credentials *who, const char *path);
