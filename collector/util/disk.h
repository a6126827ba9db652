/* disk.h: closes, copies, dates and syncs files, and explains why one could not be written. May be
 * called from any thread. */
#pragma once

#include "util/error.h"

#include <stdint.h>
#include <sys/stat.h>

/* Closes a descriptor unless it is -1, and sets it to -1. Keeps errno. */
void mp_close_fd(int *fd);
/* Like g_autofree, for a descriptor. */
#define MP_AUTO_FD __attribute__((cleanup(mp_close_fd)))

/* A time of struct stat, in nanoseconds since 1970. One beyond that range becomes its limit. */
int64_t mp_file_time_ns(struct timespec time);
int64_t mp_file_modified_ns(int fd); /* 0 on failure */

/* Copies the rest of one open file into another. False on failure, with errno set. */
bool mp_copy_file(int from_fd, int to_fd);
/* Makes the file's name survive a loss of power, if its folder can be synced. */
void mp_sync_folder_of(const char *path);

/* Fills *err for a file that cannot be written for the reason `cause`, and sets errno to it. */
bool mp_fail_to_write(struct mp_error *err, const char *path, int cause);
