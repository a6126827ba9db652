#include "transport/channel.h"

#include "current_thread.h"
#include "loaded_object.h"
#include "memprof_arch.h"
#include "python/cpython.h"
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

enum { RETRY_MS = 250, SILENCE_MS = 3 * MP_HEARTBEAT_MS };

static struct mp_channel *_Atomic current;
static _Atomic bool started, disabled, changing;
static _Atomic bool *same_process; /* a forked child reads false */
static int32_t own_pid;
static _Atomic uint64_t retry_at_ns;
static uint64_t tried_socket; /* the identity of the last socket that we said hello to */

uint64_t mp_channel_new_token(void)
{
    static _Atomic uint64_t count;
    /* Not from AT_RANDOM, which holds the stack protector's secret. */
    uint64_t token = mp_sys_now_ns() ^ (uint64_t)MP_SYS(gettid, 0) << 40 ^ (uintptr_t)&count << 16;
    return (token + count++) * MP_HASH_MULTIPLIER | 1;
}

uint64_t mp_channel_stamp(const struct mp_channel *channel)
{
    return channel->welcome.cycles_per_ms ? mp_arch_cycle_counter() : mp_sys_now_ns();
}

/* Growing a file past RLIMIT_FSIZE would raise SIGXFSZ. */
static uint32_t rings_allowed(void)
{
    uint64_t limit = mp_sys_limit(RLIMIT_FSIZE);
    if (limit >= mp_ring_offset(MP_MAX_RINGS))
        return MP_MAX_RINGS;
    if (limit < mp_ring_offset(1))
        return 0;
    return (uint32_t)((limit - MP_SHARED_HEADER_BYTES) / MP_RING_STRIDE);
}

/* Returns its descriptor, or a negated error number. */
static int create_shared_memory(struct mp_channel *channel)
{
    char name[32] = MP_SHARED_NAME_PREFIX;
    mp_string_append_number(name, sizeof name, mp_socket_hash(mp_settings.socket));
    channel->ring_limit = rings_allowed();
    int fd = channel->ring_limit ? (int)MP_SYS(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING)
                                 : -EFBIG;
    if (fd < 0)
        return fd;
    if (MP_SYS(ftruncate, fd, mp_ring_offset(channel->ring_limit)) == 0 &&
        MP_SYS(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        channel->shared = mp_sys_map(MP_SHARED_HEADER_BYTES, MAP_SHARED, fd);
    if (!channel->shared) {
        MP_SYS(close, fd);
        return -ENOMEM;
    }
    MP_SYS(madvise, channel->shared, MP_SHARED_HEADER_BYTES, MADV_DONTDUMP);
    return fd;
}

struct mp_ring *mp_channel_map_ring(struct mp_channel *channel, uint32_t index)
{
    if (index >= channel->ring_limit)
        return NULL;
    /* With an old size of 0, mremap maps the same file again, so no descriptor is needed. Rings are
     * mapped only when used, so that the rest do not count against mlockall and RLIMIT_AS. */
    uint64_t offset = mp_ring_offset(index);
    long start = MP_SYS(mremap, channel->shared, 0, offset + MP_RING_STRIDE, MREMAP_MAYMOVE);
    if (start < 0)
        return NULL;
    MP_SYS(munmap, start, offset);
    struct mp_ring *ring = (struct mp_ring *)((uintptr_t)start + offset);
    MP_SYS(madvise, ring, MP_RING_STRIDE, MADV_DONTFORK);
    uint32_t count = channel->shared->ring_count;
    while (count <= index &&
           !atomic_compare_exchange_weak(&channel->shared->ring_count, &count, index + 1)) {
    }
    return ring;
}

void mp_channel_wake_collector(const struct mp_channel *channel)
{
    if (channel->control && !atomic_exchange(&channel->control->drain_requested, 1))
        mp_sys_wake(&channel->control->drain_requested);
}

bool mp_channel_is_paused(const struct mp_channel *channel)
{
    uint32_t request = channel->shared->request;
    return request == MP_REQUEST_NONE ? channel->control && channel->control->paused
                                      : request == MP_REQUEST_PAUSE;
}

static void fill_hello(struct mp_hello *hello, const struct mp_channel *channel)
{
    hello->token = channel->token;
    hello->time_ns = mp_sys_now_ns();
    hello->usage = channel->origin == MP_ORIGIN_FORK ? (struct mp_usage){0} : mp_sys_cpu_usage();
    hello->pid = channel->pid;
    hello->origin = channel->origin;
    hello->flags = (mp_settings.stream_transport ? MP_HELLO_STREAM : 0) |
                   (mp_real()->malloc_is_shadowed ? MP_HELLO_OWN_MALLOC : 0) |
                   (channel->fork_recorded ? MP_HELLO_FORK_RECORDED : 0) |
                   (channel->control ? MP_HELLO_NO_ANSWER : 0);
    struct mp_loaded_object library = mp_loaded_object_self();
    hello->library_start = library.start;
    hello->library_end = library.end;
    MP_SYS(prctl, PR_GET_NAME, hello->name);
    memcpy(hello->source, mp_settings.source, sizeof hello->source);
    memcpy(hello->command, mp_settings.command, sizeof hello->command);
}

static bool send_hello(int socket_fd, struct mp_channel *channel, uint64_t parent_token)
{
    static const char *const paths[MP_HANDLE_COUNT] = {[MP_HANDLE_EXE] = "/proc/self/exe",
                                                       [MP_HANDLE_MAPS] = "/proc/self/maps",
                                                       [MP_HANDLE_MEMORY] = "/proc/self/mem"};
    static struct mp_hello hello; /* saves stack; only one thread opens a channel at a time */
    int fds[MP_HANDLE_COUNT] = {create_shared_memory(channel)};
    if (fds[MP_HANDLE_SHARED_MEMORY] < 0)
        return false;
    hello = (struct mp_hello){.parent_token = parent_token};
    fill_hello(&hello, channel);
    size_t count = 1;
    if (!mp_settings.stream_transport) {
        hello.handles = 1 << MP_HANDLE_SHARED_MEMORY;
        for (unsigned handle = MP_HANDLE_EXE; handle < MP_HANDLE_COUNT; handle++) {
            if ((fds[count] = mp_sys_open(paths[handle])) >= 0) {
                hello.handles |= 1U << handle;
                count++;
            }
        }
    }
    bool sent = mp_socket_send(socket_fd, MP_MESSAGE_HELLO, &hello, sizeof hello, fds,
                               hello.handles ? count : 0);
    for (size_t i = 0; i < count; i++)
        MP_SYS(close, fds[i]);
    return sent;
}

static bool receive_welcome(int socket_fd, struct mp_channel *channel)
{
    int control_fd = -1;
    enum mp_hello_answer answer = mp_socket_await_welcome(socket_fd, &channel->welcome, &control_fd,
                                                          mp_settings.may_start_collector);
    if (control_fd >= 0) {
        if (answer == MP_ANSWER_WELCOME)
            channel->control = mp_sys_map(MP_CONTROL_PAGE_BYTES, MAP_SHARED, control_fd);
        MP_SYS(close, control_fd);
    }
    /* A late collector will still find the hello in its queue, and open the events itself. */
    return answer == MP_ANSWER_WELCOME ||
           (answer == MP_ANSWER_LATE && !mp_settings.stream_transport);
}

static void discard(struct mp_channel *channel)
{
    if (channel->shared)
        MP_SYS(munmap, channel->shared, MP_SHARED_HEADER_BYTES);
    MP_SYS(munmap, channel, sizeof *channel);
}

/* NULL on failure, which includes a socket_fd that is an error number. A forked child will not wait
 * for a welcome, since it has its parent's. */
static struct mp_channel *say_hello(int socket_fd, enum mp_origin origin,
                                    const struct mp_channel *parent)
{
    if (socket_fd < 0)
        return NULL;
    tried_socket = mp_socket_identity();
    struct mp_channel *channel = mp_sys_map(sizeof *channel, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!channel)
        return NULL;
    bool inherits = parent && parent->socket_identity == tried_socket;
    channel->origin = origin;
    channel->pid = own_pid;
    channel->fork_recorded = inherits && mp_self.child_token;
    channel->token = channel->fork_recorded ? mp_self.child_token : mp_channel_new_token();
    channel->socket_identity = tried_socket;
    if (inherits) {
        channel->welcome = parent->welcome;
        channel->control = parent->control;
    }
    if (!send_hello(socket_fd, channel, inherits ? parent->token : 0)) {
        discard(channel);
        return NULL;
    }
    if (inherits)
        channel->shared->request = parent->shared->request;
    return channel;
}

/* Takes over socket_fd, and what say_hello returned. */
static struct mp_channel *finish_opening(int socket_fd, struct mp_channel *channel)
{
    bool opened = channel && (channel->control || receive_welcome(socket_fd, channel)) &&
                  (!mp_settings.stream_transport || mp_copy_thread_adopt(socket_fd, channel));
    if (socket_fd >= 0)
        MP_SYS(close, socket_fd);
    if (!opened) {
        if (channel)
            discard(channel);
        return NULL;
    }
    uint64_t cycles_per_ms = channel->welcome.cycles_per_ms;
    channel->stamps_per_ms = cycles_per_ms ? cycles_per_ms : MP_NS_PER_MS;
    channel->shared->stamps_are_cycles = cycles_per_ms != 0;
    return channel;
}

static struct mp_channel *open_channel(enum mp_origin origin, const struct mp_channel *parent)
{
    int socket_fd = mp_socket_connect();
    return finish_opening(socket_fd, say_hello(socket_fd, origin, parent));
}

/* Maps an empty shared memory file. A daemon that starts later finds the process by that mapping,
 * even if it has stopped allocating. */
static void leave_marker_for_daemon(void)
{
    static struct mp_channel unconnected;
    int fd = create_shared_memory(&unconnected);
    if (fd >= 0)
        MP_SYS(close, fd);
}

static void start(void)
{
    mp_settings_read();
    if (!mp_settings.is_memprof && !getauxval(AT_SECURE))
        same_process = mp_sys_map_wiped_on_fork(sizeof *same_process);
    if (!same_process) {
        disabled = true;
        return;
    }
    *same_process = true;
    own_pid = (int32_t)MP_SYS(getpid, 0);
    int socket_fd = mp_socket_connect();
    if (socket_fd == -EPERM && mp_settings.may_start_collector)
        mp_sys_warn("ignoring a socket that another user listens on: ", mp_settings.socket);
    if (socket_fd < 0 && mp_settings.may_start_collector && mp_autostart_collector())
        socket_fd = mp_socket_connect();
    struct mp_channel *channel = say_hello(socket_fd, MP_ORIGIN_EXEC, NULL);
    /* Whatever needs no welcome is done while the collector answers. */
    mp_settings_find_filter();
    mp_thread_prepare();
    mp_cpython_find();
    struct mp_ring_writer *first_writer = channel ? mp_writer_pool_acquire() : NULL;
    if (first_writer)
        mp_writer_pool_release(first_writer);
    current = finish_opening(socket_fd, channel);
    if (socket_fd < 0 && socket_fd != -EPERM && !mp_settings.stream_transport)
        leave_marker_for_daemon();
    mp_settings.may_start_collector = false;
}

static void follow_fork(void)
{
    struct mp_channel *parent = current;
    current = NULL;
    changing = false;
    mp_sys_after_fork();
    own_pid = (int32_t)MP_SYS(getpid, 0);
    mp_copy_thread_after_fork();
    mp_writer_pool_after_fork();
    /* Only after libc's fork can the child safely create the stream transport's thread. */
    if (parent && (!mp_settings.stream_transport || mp_self.forked_by_libc))
        current = open_channel(MP_ORIGIN_FORK, parent);
    /* The parent's header is replaced rather than unmapped. If a signal handler forked, the hook
     * that it interrupted may still write there. */
    if (parent)
        MP_SYS(mmap, parent->shared, MP_SHARED_HEADER_BYTES, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
}

static bool collector_is_silent(const struct mp_channel *channel, uint64_t now_ns)
{
    return !channel || !channel->control || channel->control->closed ||
           (int64_t)(now_ns - channel->control->heartbeat) > (int64_t)SILENCE_MS * MP_NS_PER_MS;
}

static void look_for_daemon(void)
{
    struct mp_channel *channel = current;
    uint64_t identity = mp_socket_identity();
    if (identity && identity != tried_socket && !mp_settings.stream_transport) {
        struct mp_channel *fresh = open_channel(MP_ORIGIN_REJOIN, NULL);
        channel = fresh ? fresh : channel;
    }
    /* Any client can write to the control page, so its closed flag alone does not end a channel. */
    if (channel && channel->control && channel->control->closed &&
        (mp_settings.stream_transport || identity != channel->socket_identity))
        channel = NULL;
    if (atomic_exchange(&current, channel) != channel)
        mp_writer_pool_force_slow_path();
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

struct mp_channel *mp_channel_refresh(void)
{
    if (disabled)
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

struct mp_channel *mp_channel_current(void)
{
    return same_process && *same_process && !disabled ? current : NULL;
}

bool mp_channel_in_vfork_child(void)
{
    long pid = same_process && *same_process ? MP_SYS(getpid, 0) : -1;
    return pid > 0 && pid != own_pid;
}

void mp_channel_disable(void)
{
    disabled = true;
    mp_writer_pool_force_slow_path();
}
