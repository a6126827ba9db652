/* hook_mmap.h: munmap and mremap, for a program that calls them through syscall(). */
#ifndef MP_HOOK_MMAP_H
#define MP_HOOK_MMAP_H

#include <stddef.h>

long mp_mmap_raw_munmap(void *address, size_t size);
long mp_mmap_raw_mremap(void *old, size_t old_size, size_t size, long flags, void *wanted);

#endif
