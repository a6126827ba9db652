/* input_replay.h: gives every run the same standard input. A file is rewound, and a terminal gives
 * nothing. A pipe is copied to a file only as far as a run reads it, since it may never end.
 * Use from one thread, with SIGPIPE blocked. */
#pragma once

#include "util/error.h"

#include <poll.h>

struct mp_input_replay;

/* The copy goes into the folder. NULL on failure. */
struct mp_input_replay *mp_input_replay_open(const char *folder, struct mp_error *err);
void mp_input_replay_close(struct mp_input_replay *replay); /* accepts NULL */

/* Returns the next run's input, which the caller closes; -1 on failure, with errno set. */
int mp_input_replay_begin(struct mp_input_replay *replay);
/* What to wait for before the next call of advance. Its descriptor is -1 for nothing. */
struct pollfd mp_input_replay_event(const struct mp_input_replay *replay);
bool mp_input_replay_advance(struct mp_input_replay *replay, struct mp_error *err);
void mp_input_replay_end(struct mp_input_replay *replay);
