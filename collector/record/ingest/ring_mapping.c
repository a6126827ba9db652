#include "record/ingest/ring_mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* 0 if it is not the library's shared memory. Without the seal, the client could shrink it and kill
 * us with SIGBUS. */
static uint32_t count_rings(int fd)
{
    struct stat status;
    struct statfs system;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0 ||
        fstatfs(fd, &system) != 0 || system.f_type != TMPFS_MAGIC ||
        (uint64_t)status.st_size < mp_ring_offset(1) ||
        (uint64_t)status.st_size > mp_ring_offset(MP_MAX_RINGS))
        return 0;
    return (uint32_t)((status.st_size - MP_SHARED_HEADER_BYTES) / MP_RING_STRIDE);
}

struct mp_shared_memory *mp_ring_mapping_open(struct mp_ring_mapping *mapping, int fd)
{
    uint32_t limit = count_rings(fd);
    if (!limit) {
        errno = EINVAL;
        return NULL;
    }
    uint8_t *shared = mmap(NULL, mp_ring_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return NULL;
    madvise(shared, mp_ring_offset(1), MADV_DONTDUMP);
    *mapping =
        (struct mp_ring_mapping){shared + MP_SHARED_HEADER_BYTES, .mapped = 1, .limit = limit};
    return (struct mp_shared_memory *)shared;
}

bool mp_ring_mapping_reach(struct mp_ring_mapping *mapping, uint32_t count)
{
    if (count <= mapping->mapped)
        return true;
    void *start = mremap(mapping->start, (size_t)mapping->mapped * MP_RING_STRIDE,
                         (size_t)count * MP_RING_STRIDE, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return false;
    mapping->start = start;
    mapping->mapped = count;
    return true;
}

void mp_ring_mapping_close(struct mp_ring_mapping *mapping)
{
    if (mapping->start)
        munmap(mapping->start, (size_t)mapping->mapped * MP_RING_STRIDE);
}
