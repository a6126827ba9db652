// Spends nearly all its time in the kernel, on first touches of one block.
// build: -O2 -g
#include "hammer.h"
#include <sys/mman.h>

enum { FRESH_BYTES = 256 << 20, PAGE_BYTES = 4096 };

static NAMED char *make_fresh(void)
{
    char *bytes =
        mmap(NULL, FRESH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(bytes != MAP_FAILED);
    madvise(bytes, FRESH_BYTES, MADV_NOHUGEPAGE);
    return bytes;
}

int main(void)
{
    volatile char *bytes = make_fresh();
    for (size_t at = 0; at < FRESH_BYTES; at += PAGE_BYTES)
        bytes[at] = 1;
    return 0;
}
