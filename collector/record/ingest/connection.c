#include "record/ingest/connection.h"

#include "record/ingest/adopt.h"
#include "record/ingest/client.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_BYTES = 256 << 10, MOST_BYTES_PER_PASS = 8 << 20, SILENCE_LIMIT_MS = 10 * 1000 };

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MP_MAX_EVENTS * sizeof(int))];
};

void mp_connection_send(const struct mp_connection *connection, enum mp_message_type type,
                        const void *payload, size_t bytes, int fd)
{
    struct mp_message header = {MP_WIRE_VERSION, (uint16_t)type, (uint32_t)bytes};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, bytes}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
    union descriptor_space space = {.bytes = {0}};
    if (fd >= 0) {
        space.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(space.bytes + CMSG_LEN(0), &fd, sizeof fd);
        message.msg_control = &space;
        message.msg_controllen = CMSG_SPACE(sizeof fd);
    }
    sendmsg(connection->fd, &message, MSG_NOSIGNAL);
}

static bool is_saying_hello(const struct mp_connection *connection)
{
    const GByteArray *input = connection->input;
    return !connection->client && input->len >= sizeof(struct mp_message) &&
           ((const struct mp_message *)input->data)->type == MP_MESSAGE_HELLO;
}

bool mp_connection_refuse(const struct mp_connection *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    mp_connection_send(connection, MP_MESSAGE_REFUSAL, reason, strlen(reason), -1);
    if (connection->client)
        mp_client_reject(connection->client, reason);
    else
        mp_writer_warn(connection->collector->writer, "refused a client: %s", reason);
    if (is_saying_hello(connection))
        mp_adopt_count_unfollowed(connection->collector, connection->peer_pid);
    return false;
}

static void set_pending(struct mp_connection *connection, bool is_pending)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    if (is_pending != connection->is_pending)
        epoll_ctl(connection->collector->pending_epoll, is_pending ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
                  connection->fd, &event);
    connection->is_pending = is_pending;
}

static void close_connection(struct mp_connection *connection)
{
    set_pending(connection, false);
    if (connection->client)
        mp_client_end(connection->client, MP_CLIENT_GONE);
    mp_descriptors_close(&connection->received);
    mp_ingest_close_watched(connection->collector, connection->fd);
    g_queue_remove(&connection->collector->connections, connection);
    g_byte_array_unref(connection->input);
    g_free(connection);
}

/* Closes those that do not fit. */
static void keep_descriptors(struct mp_descriptors *received, const struct cmsghdr *part)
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

/* Reads no further than the end of the current message, so that every payload is aligned and its
 * descriptors are the ones received. Returns as recvmsg does. */
static ssize_t receive(struct mp_connection *connection, size_t wanted_length)
{
    GByteArray *input = connection->input;
    guint had = input->len;
    g_byte_array_set_size(input, MIN(wanted_length, had + READ_BYTES));
    union descriptor_space space;
    struct iovec data = {input->data + had, input->len - had};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    ssize_t got = recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC);
    int cause = errno;
    const struct cmsghdr *part = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (part && part->cmsg_type == SCM_RIGHTS)
        keep_descriptors(&connection->received, part);
    connection->received.were_dropped |= got > 0 && (message.msg_flags & MSG_CTRUNC);
    g_byte_array_set_size(input, had + (guint)MAX(got, 0));
    errno = cause;
    return got;
}

static bool check_header(const struct mp_connection *connection, const struct mp_message *header)
{
    if (!mp_ingest_admits(connection->collector, connection->peer.uid))
        return mp_connection_refuse(
            connection, "user %u is not admitted (start the collector with --allow-user %u)",
            connection->peer.uid, connection->peer.uid);
    if (header->version != MP_WIRE_VERSION)
        return mp_connection_refuse(
            connection,
            "a message that is not in wire format %d (use the libmemprof.so "
            "that came with this memprof)",
            MP_WIRE_VERSION);
    if (header->bytes > MP_MAX_MESSAGE_BYTES)
        return mp_connection_refuse(connection, "a message over the limit of %d bytes",
                                    MP_MAX_MESSAGE_BYTES);
    return true;
}

/* False once the connection is finished. */
static bool read_messages(struct mp_connection *connection)
{
    GByteArray *input = connection->input;
    for (size_t total = 0; total < MOST_BYTES_PER_PASS;) {
        struct mp_message header = {0};
        if (input->len >= sizeof header) {
            memcpy(&header, input->data, sizeof header);
            if (!check_header(connection, &header))
                return false;
        }
        if (input->len == sizeof header + header.bytes) {
            if (!mp_message_handle(connection, header.type, input->data + sizeof header,
                                   header.bytes))
                return false;
            mp_descriptors_close(&connection->received);
            g_byte_array_set_size(input, 0);
            continue;
        }
        ssize_t got = receive(connection, sizeof header + header.bytes);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        total += (size_t)got;
        if (connection->client)
            connection->client->last_input_ns = mp_now_ns();
    }
    connection->watch.is_ready = true;
    return true;
}

static void serve(struct mp_connection *connection)
{
    bool was_ready = connection->watch.is_ready;
    connection->watch.is_ready = false;
    uint64_t age_ns = connection->collector->clock.latest.ns - connection->opened_ns;
    if ((was_ready && !read_messages(connection)) ||
        (connection->client ? connection->client->is_corrupt
                            : age_ns > MP_MILLISECONDS(SILENCE_LIMIT_MS)))
        close_connection(connection);
    else
        set_pending(connection, !connection->client);
}

/* A message can depend on one from an earlier connection: events on their hello, and a hello on its
 * parent's. That one was sent before this connection was made, so it can be read by now. */
static void read_earlier_connections(struct mp_collector *collector)
{
    for (struct epoll_event event; epoll_wait(collector->pending_epoll, &event, 1, 0) == 1;) {
        struct mp_connection *connection = event.data.ptr;
        connection->watch.is_ready = true;
        serve(connection);
    }
}

static bool identify_peer(struct mp_connection *connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    connection->peer = (struct mp_credentials){.uid = peer.uid, .gid = peer.gid};
    connection->peer_pid = peer.pid;
    size = sizeof connection->peer.groups;
    if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERGROUPS, connection->peer.groups, &size) == 0)
        connection->peer.group_count = size / sizeof(gid_t);
    return true;
}

bool mp_connections_accept(struct mp_collector *collector)
{
    for (int accepted = 0; accepted < 2 * MP_MAX_CLIENTS; accepted++) {
        if (collector->connections.length >= 2 * MP_MAX_CLIENTS)
            return false;
        int fd = accept4(collector->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return errno == EAGAIN;
        read_earlier_connections(collector);
        struct mp_connection *connection = g_new(struct mp_connection, 1);
        *connection = (struct mp_connection){.collector = collector,
                                             .fd = fd,
                                             .opened_ns = collector->clock.latest.ns,
                                             .input = g_byte_array_new()};
        g_queue_push_tail(&collector->connections, connection);
        if (identify_peer(connection) && read_messages(connection)) {
            mp_ingest_watch(collector, fd, &connection->watch);
            set_pending(connection, !connection->client);
        } else {
            close_connection(connection);
        }
    }
    return false;
}

void mp_connections_serve(struct mp_collector *collector)
{
    for (GList *entry = collector->connections.head, *next; entry; entry = next) {
        next = entry->next;
        serve(entry->data);
    }
}

void mp_connections_close_all(struct mp_collector *collector)
{
    while (collector->connections.head)
        close_connection(collector->connections.head->data);
}
