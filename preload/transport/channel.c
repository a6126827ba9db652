#include "transport/channel.h"

#include "current_thread.h"
#include "memprof_arch.h"
#include "real_functions.h"
#include "settings.h"
#include "string_buffer.h"
#include "sys.h"
#include "transport/autostart.h"
#include "transport/copy_thread.h"
#include "transport/socket.h"
#include "transport/writer_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>

enum { RETRY_MS = 250, SILENCE_MS = 3 * MP_HEARTBEAT_MS };

static struct mp_stream *_Atomic current;
static _Atomic bool started, abandoned, changing;
static _Atomic bool *same_process; /* a forked child reads false */
static int32_t own_pid;
static _Atomic uint64_t retry_at_ns;
static uint64_t tried_socket; /* the identity of the last socket that we said hello to */

uint64_t mp_stream_new_token(void)
{
    static _Atomic uint64_t count;
    /* Not from AT_RANDOM, which holds the stack protector's secret. */
    uint64_t token = mp_sys_now_ns() ^ (uint64_t)MP_SYS(gettid, 0) << 40 ^ (uintptr_t)&count << 16;
    return (token + count++) * 0x9e3779b97f4a7c15U | 1;
}

uint64_t mp_stream_stamp(const struct mp_stream *stream)
{
    return stream->welcome.cycles_per_ms ? mp_arch_cycle_counter() : mp_sys_now_ns();
}

static uint64_t to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * MP_NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

struct mp_usage mp_stream_usage(void)
{
    struct rusage usage = {0};
    MP_SYS(getrusage, RUSAGE_SELF, &usage);
    return (struct mp_usage){to_ns(usage.ru_utime), to_ns(usage.ru_stime)};
}

/* Growing a file past RLIMIT_FSIZE would raise SIGXFSZ. */
static uint32_t slots_allowed(void)
{
    struct rlimit limit = {0};
    MP_SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (limit.rlim_cur >= mp_ring_offset(MP_MAX_RINGS))
        return MP_MAX_RINGS;
    if (limit.rlim_cur < mp_ring_offset(1))
        return 0;
    return (uint32_t)((limit.rlim_cur - MP_SHARED_HEADER_BYTES) / MP_RING_STRIDE);
}

/* Returns the arena's descriptor. */
static int create_arena(struct mp_stream *stream)
{
    char name[32] = MP_ARENA_NAME_PREFIX;
    mp_text_append_number(name, sizeof name, mp_socket_hash(mp_settings.socket));
    stream->slot_limit = slots_allowed();
    int fd = stream->slot_limit ? (int)MP_SYS(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING)
                                : -EFBIG;
    if (fd < 0)
        return fd;
    if (MP_SYS(ftruncate, fd, mp_ring_offset(stream->slot_limit)) == 0 &&
        MP_SYS(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        stream->arena = mp_sys_map(MP_SHARED_HEADER_BYTES, MAP_SHARED, fd);
    if (!stream->arena) {
        MP_SYS(close, fd);
        return -ENOMEM;
    }
    MP_SYS(madvise, stream->arena, MP_SHARED_HEADER_BYTES, MADV_DONTDUMP);
    return fd;
}

struct mp_ring *mp_stream_map_slot(struct mp_stream *stream, uint32_t index)
{
    if (index >= stream->slot_limit)
        return NULL;
    /* With no old size, mremap maps the same file again: no descriptor is needed. Mapping slots
     * only as they are used keeps the arena out of the way of mlockall and RLIMIT_AS. */
    uint64_t offset = mp_ring_offset(index);
    long start = MP_SYS(mremap, stream->arena, 0, offset + MP_RING_STRIDE, MREMAP_MAYMOVE);
    if (start < 0)
        return NULL;
    MP_SYS(munmap, start, offset);
    struct mp_ring *slot = (struct mp_ring *)((uintptr_t)start + offset);
    MP_SYS(madvise, slot, MP_RING_STRIDE, MADV_DONTFORK);
    uint32_t count = stream->arena->slot_count;
    while (count <= index &&
           !atomic_compare_exchange_weak(&stream->arena->slot_count, &count, index + 1)) {
    }
    return slot;
}

void mp_stream_ring_bell(const struct mp_stream *stream)
{
    if (stream->bell && !atomic_exchange(&stream->bell->rung, 1))
        mp_sys_wake(&stream->bell->rung);
}

bool mp_stream_is_paused(const struct mp_stream *stream)
{
    uint32_t wish = stream->arena->wish;
    return wish == MP_REQUEST_NONE ? stream->bell && stream->bell->paused
                                   : wish == MP_REQUEST_PAUSE;
}

static void describe(struct mp_hello *hello, const struct mp_stream *stream)
{
    hello->token = stream->token;
    hello->time_ns = mp_sys_now_ns();
    hello->usage = stream->origin == MP_ORIGIN_FORK ? (struct mp_usage){0} : mp_stream_usage();
    hello->pid = stream->pid;
    hello->origin = stream->origin;
    hello->flags = (mp_settings.stream ? MP_HELLO_STREAM : 0) |
                   (mp_real()->malloc_is_shadowed ? MP_HELLO_OWN_MALLOC : 0) |
                   (stream->foretold ? MP_HELLO_FORETOLD : 0) |
                   (stream->bell ? MP_HELLO_NO_ANSWER : 0);
    struct dl_find_object library;
    if (_dl_find_object((void *)describe, &library) == 0) {
        hello->library_start = (uintptr_t)library.dlfo_map_start;
        hello->library_end = (uintptr_t)library.dlfo_map_end;
    }
    MP_SYS(prctl, PR_GET_NAME, hello->name);
    memcpy(hello->source, mp_settings.source, sizeof hello->source);
    memcpy(hello->command, mp_settings.command, sizeof hello->command);
}

static bool say_hello(int link, struct mp_stream *stream, uint64_t parent_token)
{
    static const char *const paths[MP_HANDLE_COUNT] = {[MP_HANDLE_EXE] = "/proc/self/exe",
                                                       [MP_HANDLE_MAPS] = "/proc/self/maps",
                                                       [MP_HANDLE_MEMORY] = "/proc/self/mem"};
    static struct mp_hello hello; /* spares the caller's stack; one thread changes streams */
    int fds[MP_HANDLE_COUNT] = {create_arena(stream)};
    if (fds[MP_HANDLE_ARENA] < 0)
        return false;
    hello = (struct mp_hello){.parent_token = parent_token};
    describe(&hello, stream);
    size_t count = 1;
    if (!mp_settings.stream) {
        hello.handles = 1 << MP_HANDLE_ARENA;
        for (unsigned handle = MP_HANDLE_EXE; handle < MP_HANDLE_COUNT; handle++) {
            if ((fds[count] = mp_sys_open(paths[handle])) >= 0) {
                hello.handles |= 1U << handle;
                count++;
            }
        }
    }
    bool sent = mp_socket_send(link, MP_MESSAGE_HELLO, &hello, sizeof hello, fds,
                               hello.handles ? count : 0);
    for (size_t i = 0; i < count; i++)
        MP_SYS(close, fds[i]);
    return sent;
}

static bool hear_welcome(int link, struct mp_stream *stream)
{
    int bell_fd = -1;
    enum mp_answer answer =
        mp_socket_await_welcome(link, &stream->welcome, &bell_fd, mp_settings.may_start_collector);
    if (bell_fd >= 0) {
        if (answer == MP_ANSWER_WELCOME)
            stream->bell = mp_sys_map(MP_CONTROL_PAGE_BYTES, MAP_SHARED, bell_fd);
        MP_SYS(close, bell_fd);
    }
    /* A late collector will find the arena in its queue, and open the events itself. */
    return answer == MP_ANSWER_WELCOME || (answer == MP_ANSWER_LATE && !mp_settings.stream);
}

static void discard(struct mp_stream *stream)
{
    if (stream->arena)
        MP_SYS(munmap, stream->arena, MP_SHARED_HEADER_BYTES);
    MP_SYS(munmap, stream, sizeof *stream);
}

/* Takes over link. A forked child does not wait for a welcome: it has its parent's. */
static struct mp_stream *open_stream(int link, enum mp_origin origin,
                                     const struct mp_stream *parent)
{
    if (link < 0)
        return NULL;
    tried_socket = mp_socket_socket_identity();
    struct mp_stream *stream = mp_sys_map(sizeof *stream, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!stream) {
        MP_SYS(close, link);
        return NULL;
    }
    bool inherits = parent && parent->socket_identity == tried_socket;
    stream->origin = origin;
    stream->pid = own_pid;
    stream->foretold = inherits && mp_self.child_token;
    stream->token = stream->foretold ? mp_self.child_token : mp_stream_new_token();
    stream->socket_identity = tried_socket;
    if (inherits) {
        stream->welcome = parent->welcome;
        stream->bell = parent->bell;
    }
    bool opened = say_hello(link, stream, inherits ? parent->token : 0) &&
                  (stream->bell || hear_welcome(link, stream));
    if (opened && mp_settings.stream)
        opened = mp_copy_thread_adopt(link, stream);
    MP_SYS(close, link);
    if (!opened) {
        discard(stream);
        return NULL;
    }
    if (inherits)
        stream->arena->wish = parent->arena->wish;
    uint64_t cycles_per_ms = stream->welcome.cycles_per_ms;
    stream->stamps_per_ms = cycles_per_ms ? cycles_per_ms : MP_NS_PER_MS;
    stream->arena->stamps_are_cycles = cycles_per_ms != 0;
    return stream;
}

/* An empty arena, by which a daemon that starts later finds a program that has stopped allocating.
 */
static void leave_trace_for_daemon(void)
{
    static struct mp_stream unheard;
    int fd = create_arena(&unheard);
    if (fd >= 0)
        MP_SYS(close, fd);
}

static void start(void)
{
    mp_settings_read();
    if (!mp_settings.is_memprof && !getauxval(AT_SECURE))
        same_process = mp_sys_map_wiped_on_fork(sizeof *same_process);
    if (!same_process) {
        abandoned = true;
        return;
    }
    *same_process = true;
    own_pid = (int32_t)MP_SYS(getpid, 0);
    mp_thread_prepare();
    int link = mp_socket_connect();
    if (link == -EPERM && mp_settings.may_start_collector)
        mp_socket_complain("ignoring a socket that another user listens on: ", mp_settings.socket);
    if (link < 0 && mp_settings.may_start_collector && mp_autostart_collector())
        link = mp_socket_connect();
    current = open_stream(link, MP_ORIGIN_EXEC, NULL);
    if (link < 0 && link != -EPERM && !mp_settings.stream)
        leave_trace_for_daemon();
    mp_settings.may_start_collector = false;
}

static void follow_fork(void)
{
    struct mp_stream *parent = current;
    current = NULL;
    changing = false;
    mp_sys_after_fork();
    own_pid = (int32_t)MP_SYS(getpid, 0);
    mp_copy_thread_after_fork();
    mp_ring_writers_after_fork();
    /* Only libc's fork leaves the child fit to start the stream transport's thread. */
    if (parent && (!mp_settings.stream || mp_self.forked_by_libc))
        current = open_stream(mp_socket_connect(), MP_ORIGIN_FORK, parent);
    /* Not unmapped: if a signal handler forked, the hook beneath it may still hold the stream. */
    if (parent)
        MP_SYS(mmap, parent->arena, MP_SHARED_HEADER_BYTES, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
}

static bool collector_is_silent(const struct mp_stream *stream, uint64_t now_ns)
{
    return !stream || !stream->bell || stream->bell->closed ||
           (int64_t)(now_ns - stream->bell->heartbeat) > (int64_t)SILENCE_MS * MP_NS_PER_MS;
}

static void look_for_daemon(void)
{
    struct mp_stream *stream = current;
    uint64_t identity = mp_socket_socket_identity();
    if (identity && identity != tried_socket && !mp_settings.stream) {
        struct mp_stream *fresh = open_stream(mp_socket_connect(), MP_ORIGIN_REJOIN, NULL);
        stream = fresh ? fresh : stream;
    }
    /* Any client can write to the bell, so its word alone does not end a stream. */
    if (stream && stream->bell && stream->bell->closed &&
        (mp_settings.stream || identity != stream->socket_identity))
        stream = NULL;
    if (atomic_exchange(&current, stream) != stream)
        mp_ring_writers_recall();
}

static bool retry_is_due(void)
{
    if (mp_sys_forbidden())
        return false;
    uint64_t now_ns = mp_sys_now_ns();
    if (now_ns < retry_at_ns || !collector_is_silent(current, now_ns))
        return false;
    retry_at_ns = now_ns + (uint64_t)RETRY_MS * MP_NS_PER_MS;
    return true;
}

struct mp_stream *mp_stream_maintain(void)
{
    if (abandoned)
        return NULL;
    if (!started && !atomic_exchange(&started, true)) {
        mp_thread_without_hooks(start);
    } else if (same_process && !*same_process && !atomic_exchange(same_process, true)) {
        mp_thread_without_hooks(follow_fork);
    } else if (same_process && retry_is_due() && !atomic_exchange(&changing, true)) {
        mp_thread_without_hooks(look_for_daemon);
        changing = false;
    }
    return current;
}

struct mp_stream *mp_stream_current(void)
{
    return same_process && *same_process && !abandoned ? current : NULL;
}

bool mp_stream_in_vfork_child(void)
{
    long pid = same_process && *same_process ? MP_SYS(getpid, 0) : -1;
    return pid > 0 && pid != own_pid;
}

void mp_stream_abandon(void)
{
    abandoned = true;
    mp_ring_writers_recall();
}
