/* messages.h: handles each message on the socket. All of them are untrusted. Hold the collector's
 * lock. */
#pragma once

#include "record/ingest/connection.h"

/* payload is aligned, and borrowed for the call. Takes the connection's descriptors if it wants
 * them. False once the connection has served its purpose, or has been refused. */
bool mp_message_handle(struct mp_connection *connection, unsigned type, const uint8_t *payload,
                       size_t bytes);
