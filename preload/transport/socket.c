#include "transport/socket.h"

#include "settings.h"
#include "string_buffer.h"
#include "sys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>

/* All processes together wait MAX_WAIT_MS for a stalled collector, and count that in the file named
 * by MP_WAITED_SUFFIX. Then MAX_BRIEF_WAITS more wait briefly, in case it has recovered, and the
 * rest do not wait at all. */
enum {
    MAX_WAIT_MS = 300,
    NOTABLE_WAIT_MS = 30,
    BRIEF_WAIT_MS = 3,
    MAX_WAIT_UNITS = MAX_WAIT_MS / MP_WAITED_UNIT_MS,
    MAX_BRIEF_WAITS = 60,
};

union rights_buffer {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MP_MAX_EVENTS * sizeof(int))];
};

static bool peer_is_trusted(int socket_fd)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    return MP_SYS(getsockopt, socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == (uid_t)MP_SYS(geteuid, 0));
}

int mp_socket_connect(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!mp_settings.socket[0])
        return -ENAMETOOLONG;
    memcpy(address.sun_path, mp_settings.socket, sizeof address.sun_path);
    int socket_fd = (int)MP_SYS(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket_fd < 0)
        return socket_fd;
    int result = (int)MP_SYS(connect, socket_fd, &address, sizeof address);
    if (result == 0 && peer_is_trusted(socket_fd))
        return socket_fd;
    MP_SYS(close, socket_fd);
    return result == 0 ? -EPERM : result;
}

bool mp_socket_send(int socket_fd, enum mp_message_type type, const void *payload, size_t bytes,
                    const int *fds, size_t fd_count)
{
    struct mp_message header = {MP_WIRE_VERSION, (uint16_t)type, (uint32_t)bytes};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, bytes}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    union rights_buffer space = {0};
    if (fd_count) {
        space.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(fd_count * sizeof(int)),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS};
        memcpy(space.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    return MP_SYS(sendmsg, socket_fd, &message, MSG_NOSIGNAL) == (long)(sizeof header + bytes);
}

static bool await_input(int socket_fd, uint64_t deadline_ns)
{
    struct pollfd waiter = {.fd = socket_fd, .events = POLLIN};
    uint64_t now_ns = mp_sys_now_ns();
    struct timespec left = {.tv_nsec = now_ns < deadline_ns ? (long)(deadline_ns - now_ns) : 0};
    return MP_SYS(ppoll, &waiter, 1, &left) == 1;
}

/* 0, or a negated error number. */
static int receive(int socket_fd, void *buffer, size_t bytes, int *fd, uint64_t deadline_ns)
{
    for (size_t done = 0; done < bytes;) {
        if (!await_input(socket_fd, deadline_ns))
            return -ETIMEDOUT;
        union rights_buffer space = {0};
        struct iovec part = {(char *)buffer + done, bytes - done};
        struct msghdr message = {.msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = &space,
                                 .msg_controllen = *fd < 0 ? CMSG_LEN(sizeof(int)) : 0};
        long got = MP_SYS(recvmsg, socket_fd, &message, MSG_CMSG_CLOEXEC);
        if (got <= 0)
            return -ECONNRESET;
        if (message.msg_controllen && space.header.cmsg_type == SCM_RIGHTS)
            memcpy(fd, space.bytes + CMSG_LEN(0), sizeof(int));
        done += (size_t)got;
    }
    return 0;
}

static enum mp_hello_answer read_answer(int socket_fd, struct mp_welcome *welcome, int *control_fd,
                                        bool may_warn, uint64_t deadline_ns)
{
    struct mp_message header = {0};
    int result = receive(socket_fd, &header, sizeof header, control_fd, deadline_ns);
    if (result == 0 && header.type == MP_MESSAGE_REFUSAL) {
        char reason[256] = {0};
        receive(socket_fd, reason, header.bytes < sizeof reason ? header.bytes : sizeof reason - 1,
                control_fd, deadline_ns);
        if (may_warn)
            mp_sys_warn("not profiling, as the collector refused: ", reason);
        return MP_ANSWER_REFUSED;
    }
    if (result == 0 && (header.type != MP_MESSAGE_WELCOME || header.bytes != sizeof *welcome))
        return MP_ANSWER_REFUSED;
    if (result == 0)
        result = receive(socket_fd, welcome, sizeof *welcome, control_fd, deadline_ns);
    if (result == 0 && welcome->event_count <= MP_MAX_EVENTS)
        return MP_ANSWER_WELCOME;
    *welcome = (struct mp_welcome){0};
    return result == -ETIMEDOUT ? MP_ANSWER_LATE : MP_ANSWER_REFUSED;
}

static void add_to_wait_file(const char *wait_file_path, uint64_t waited_ms)
{
    static const char units[MAX_WAIT_UNITS] = {0};
    size_t count = waited_ms < MP_WAITED_UNIT_MS ? 1 : waited_ms / MP_WAITED_UNIT_MS;
    long wait_file =
        MP_SYS(openat, AT_FDCWD, wait_file_path,
               O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (wait_file < 0)
        return;
    mp_sys_write_within_limit(wait_file, units, count < sizeof units ? count : sizeof units);
    MP_SYS(close, wait_file);
}

static uint64_t wait_allowed_ms(uint64_t units)
{
    if (units < MAX_WAIT_UNITS)
        return MAX_WAIT_MS - units * MP_WAITED_UNIT_MS;
    return units < MAX_WAIT_UNITS + MAX_BRIEF_WAITS ? BRIEF_WAIT_MS : 0;
}

enum mp_hello_answer mp_socket_await_welcome(int socket_fd, struct mp_welcome *welcome,
                                             int *control_fd, bool may_warn)
{
    char wait_file_path[MP_SOCKET_PATH_BYTES + sizeof MP_WAITED_SUFFIX] = "";
    mp_string_append(wait_file_path, sizeof wait_file_path, mp_settings.socket);
    mp_string_append(wait_file_path, sizeof wait_file_path, MP_WAITED_SUFFIX);
    struct stat wait_file = {0};
    MP_SYS(newfstatat, AT_FDCWD, wait_file_path, &wait_file, AT_SYMLINK_NOFOLLOW);
    uint64_t allowed_ms = wait_allowed_ms((uint64_t)wait_file.st_size);

    uint64_t start_ns = mp_sys_now_ns();
    *control_fd = -1;
    enum mp_hello_answer answer =
        read_answer(socket_fd, welcome, control_fd, may_warn, start_ns + allowed_ms * MP_NS_PER_MS);
    uint64_t waited_ms = (mp_sys_now_ns() - start_ns) / MP_NS_PER_MS;
    if (allowed_ms && (waited_ms >= NOTABLE_WAIT_MS || answer == MP_ANSWER_LATE))
        add_to_wait_file(wait_file_path, waited_ms < allowed_ms ? waited_ms : allowed_ms);
    return answer;
}

uint64_t mp_socket_identity(void)
{
    /* This includes the time, because a new file often gets the inode of the one just removed. */
    struct stat status = {0};
    if (MP_SYS(newfstatat, AT_FDCWD, mp_settings.socket, &status) != 0)
        return 0;
    return (status.st_ino << 32) ^
           ((uint64_t)status.st_mtim.tv_sec * MP_NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec);
}
