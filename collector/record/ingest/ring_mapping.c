#include "record/ingest/ring_mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* 0 if it is no arena. Without the seal, the client could shrink it and kill us with SIGBUS. */
static uint32_t count_slots(int fd)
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

struct mp_shared_memory *mp_ring_mapping_open(struct mp_ring_mapping *slots, int fd)
{
    uint32_t limit = count_slots(fd);
    if (!limit) {
        errno = EINVAL;
        return NULL;
    }
    uint8_t *arena = mmap(NULL, mp_ring_offset(1), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (arena == MAP_FAILED)
        return NULL;
    madvise(arena, mp_ring_offset(1), MADV_DONTDUMP);
    *slots = (struct mp_ring_mapping){arena + MP_SHARED_HEADER_BYTES, .mapped = 1, .limit = limit};
    return (struct mp_shared_memory *)arena;
}

bool mp_ring_mapping_reach(struct mp_ring_mapping *slots, uint32_t count)
{
    if (count <= slots->mapped)
        return true;
    void *start = mremap(slots->start, (size_t)slots->mapped * MP_RING_STRIDE,
                         (size_t)count * MP_RING_STRIDE, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return false;
    slots->start = start;
    slots->mapped = count;
    return true;
}

void mp_ring_mapping_close(struct mp_ring_mapping *slots)
{
    if (slots->start)
        munmap(slots->start, (size_t)slots->mapped * MP_RING_STRIDE);
}
