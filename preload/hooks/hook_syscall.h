/* hook_mmap.h: munmap and mremap, for a program that calls them through syscall(). */
#ifndef MP_HOOK_MMAP_H
#define MP_HOOK_MMAP_H

#include <stddef.h>

long mp_syscall_munmap(void *address, size_t size);
long mp_syscall_mremap(void *old, size_t old_size, size_t size, long flags, void *wanted);

#endif
