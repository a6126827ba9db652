#include "record/ingest/descriptors.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MP_MAX_EVENTS * sizeof(int))];
};

ssize_t mp_descriptors_send(int socket, struct iovec *parts, size_t part_count, const int *fds,
                            size_t fd_count)
{
    union descriptor_space space = {.bytes = {0}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};
    if (fd_count) {
        space.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(fd_count * sizeof *fds),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS};
        memcpy(space.bytes + CMSG_LEN(0), fds, fd_count * sizeof *fds);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

static void keep(struct mp_descriptors *received, const struct cmsghdr *part)
{
    for (size_t i = 0; i < (part->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(part) + i * sizeof fd, sizeof fd);
        if (received->count < MP_MAX_EVENTS)
            received->fds[received->count++] = fd;
        else
            close(fd);
    }
}

ssize_t mp_descriptors_receive(int socket, void *buffer, size_t bytes,
                               struct mp_descriptors *received)
{
    union descriptor_space space;
    struct iovec data = {buffer, bytes};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *part = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (part && part->cmsg_type == SCM_RIGHTS)
        keep(received, part);
    received->were_dropped |= got > 0 && (message.msg_flags & MSG_CTRUNC);
    return got;
}

void mp_descriptors_close(struct mp_descriptors *descriptors)
{
    while (descriptors->count > 0)
        close(descriptors->fds[--descriptors->count]);
}

bool mp_descriptor_is_named(int fd, const char *pattern)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name && g_pattern_match_simple(pattern, name);
}
