// An allocator whose realloc calls the process's malloc and free, which are memprof's hooks.

// build: -O1 -g -fno-builtin -shared -fPIC
#include <malloc.h>
#include <string.h>

void *realloc(void *old, size_t size)
{
    void *block = malloc(size);
    if (block && old) {
        size_t had = malloc_usable_size(old);
        memcpy(block, old, had < size ? had : size);
        free(old);
    }
    return block;
}
