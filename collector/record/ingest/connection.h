/* connection.h: the collector's end of the socket: framing, descriptors and the peer's identity.
 * The collector owns its connections. Hold the collector's lock. */
#pragma once

#include "record/ingest/ingest.h"

struct mp_connection {
    struct mp_collector *collector;
    int fd;
    struct mp_watch watch;
    struct mp_credentials peer;
    pid_t peer_pid; /* 0 where it is hidden from us */
    uint64_t opened_ns;
    GByteArray *input;
    struct mp_descriptors received; /* and not yet taken by a message */
    struct mp_client *client;       /* set for the stream transport */
    bool is_pending;                /* it is in the collector's pending_epoll */
};

/* False if more are waiting but cannot be taken now. */
bool mp_connections_accept(struct mp_collector *collector);
/* Reads from those that are ready, and drops those that have been silent too long. */
void mp_connections_serve(struct mp_collector *collector);
void mp_connections_close_all(struct mp_collector *collector);

/* Never blocks: a peer that does not read loses the message. fd is -1 for none. */
void mp_connection_send(const struct mp_connection *connection, enum mp_message_type type,
                        const void *payload, size_t bytes, int fd);
/* Tells the peer why, and warns in the capture. Always returns false, which tells the caller to
 * close the connection. */
bool mp_connection_refuse(const struct mp_connection *connection, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* In messages.c. payload is aligned, and borrowed for the call. Takes the connection's descriptors
 * if it wants them. False once the connection has served its purpose, or has been refused. */
bool mp_message_handle(struct mp_connection *connection, unsigned type, const uint8_t *payload,
                       size_t bytes);
