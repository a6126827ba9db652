/* seccomp_filter.h: works out which system calls the program's seccomp filters allow. Filters
 * outlive exec, so this decides whether a new program may load the library. Any thread may call
 * these, and no filter is retained. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

/* Check this before examining a filter that the kernel has not accepted yet. */
bool mp_seccomp_filter_is_readable(const struct sock_fprog *filter);
/* Whether a process survives the call, whatever its arguments. A call that only fails counts as
 * allowed. False if filter is NULL. */
bool mp_seccomp_filter_allows(const struct sock_fprog *filter, uint32_t call);
/* Whether it allows every call that the library makes in a new program. */
bool mp_seccomp_filter_allows_library(const struct sock_fprog *filter);

/* Call once the kernel has accepted the filter. NULL stands for strict mode. */
void mp_seccomp_filter_note_installed(const struct sock_fprog *filter);
/* Whether every filter installed so far allows the library. */
bool mp_seccomp_filter_all_allow_library(void);
