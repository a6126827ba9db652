/* futex.h: waits on a word of memory that is shared with other processes, and wakes its waiters. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline void mp_futex_wait(_Atomic uint32_t *word, uint32_t expected, time_t timeout_seconds)
{
    struct timespec limit = {.tv_sec = timeout_seconds};
    syscall(SYS_futex, word, FUTEX_WAIT, expected, &limit);
}

static inline void mp_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}
