/* memprof.h: optional hints from a program to the memprof profiler.
 *
 * There is nothing to link: without libmemprof.so in the process, each call does nothing. All may
 * be called from any thread, and none changes errno. Names are copied, up to 255 bytes. */
#ifndef MEMPROF_H
#define MEMPROF_H

#include <errno.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum memprof_request { MEMPROF_START = 1, MEMPROF_STOP, MEMPROF_MARK, MEMPROF_NAME_RANGE };

typedef void memprof_entry(int request, const char *name, const void *start, size_t bytes);

/* Only the library defines this. The linker may settle a weak reference for good in an executable,
 * so the library also gives the address for the name below, which libc's confstr refuses. dlsym
 * would need -ldl before glibc 2.34. */
extern memprof_entry memprof_request_v1 __attribute__((__weak__, __visibility__("default")));
#define MEMPROF_CONFSTR_NAME 0x6d707631

#if defined(__cplusplus) && __cplusplus >= 201103L
#define MEMPROF_NULL nullptr
#else
#define MEMPROF_NULL NULL
#endif

/* Under another name, since strict C modes hide its declaration. */
size_t memprof_confstr(int, char *, size_t) __asm__("confstr");

static __inline__ memprof_entry *memprof_find_entry(void)
{
    int saved_errno = errno;
    union {
        char bytes[sizeof(memprof_entry *)];
        memprof_entry *function;
    } entry;
    entry.function = memprof_request_v1;
    if (!entry.function)
        memprof_confstr(MEMPROF_CONFSTR_NAME, entry.bytes, sizeof entry.bytes);
    errno = saved_errno;
    return entry.function;
}

static __inline__ void memprof_send(int request, const char *name, const void *start, size_t bytes)
{
    memprof_entry *entry = memprof_find_entry();
    if (entry)
        entry(request, name, start, bytes);
}

/* Starts sampling this process, for instance under `memprof-run --paused`. */
static __inline__ void memprof_start(void)
{
    memprof_send(MEMPROF_START, MEMPROF_NULL, MEMPROF_NULL, 0);
}

/* Stops sampling this process. Allocations are still followed, so objects keep their names. */
static __inline__ void memprof_stop(void)
{
    memprof_send(MEMPROF_STOP, MEMPROF_NULL, MEMPROF_NULL, 0);
}

/* Begins a phase of this process, which lasts until its next mark. */
static __inline__ void memprof_mark(const char *phase)
{
    memprof_send(MEMPROF_MARK, phase, MEMPROF_NULL, 0);
}

/* Gives part of a pool or arena a row of its own. Ranges with one name share a row. The name lasts
 * until the memory is freed, unmapped or named again; a NULL name removes it. */
static __inline__ void memprof_name_range(const void *start, size_t bytes, const char *name)
{
    memprof_send(MEMPROF_NAME_RANGE, name, start, bytes);
}

#ifdef __cplusplus
}
#endif

#endif
