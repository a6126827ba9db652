/* seccomp_filter.h: judges the seccomp filters that the program installs, which outlive exec. */
#ifndef MP_SECCOMP_FILTER_H
#define MP_SECCOMP_FILTER_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

/* Ask before judging a filter that the kernel has not accepted yet. */
bool mp_seccomp_filter_is_readable(const struct sock_fprog *filter);
/* Whether the caller lives, whatever the arguments. An error number counts as living. */
bool mp_seccomp_filter_allows(const struct sock_fprog *filter, uint32_t call);
bool mp_seccomp_filter_allows_library(const struct sock_fprog *filter);

/* Call once the kernel has accepted it. NULL stands for strict mode. */
void mp_seccomp_filter_note_installed(const struct sock_fprog *filter);
/* Whether a new program could load this library and live, under all filters so far. */
bool mp_seccomp_filter_all_allow_library(void);

#endif
