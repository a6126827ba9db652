/* settings.h: what the process was started with. It is read once at start-up, because programs
 * change their environment and overwrite their arguments. After start-up any thread may read it. */
#pragma once

#include "hook.h"
#include "memprof_wire.h"

#include <limits.h>
#include <stdbool.h>

enum { MP_SOCKET_PATH_BYTES = 108 };

struct mp_settings {
    char socket[MP_SOCKET_PATH_BYTES]; /* empty if the path given is too long */
    char source[MP_NAME_BYTES];
    char command[MP_COMMAND_BYTES];
    char **environment;    /* the original array */
    bool stream_transport; /* MEMPROF_TRANSPORT=stream */
    bool may_start_collector;
    bool under_filter;      /* a seccomp filter was inherited, and may kill on perf_event_open */
    bool is_memprof;        /* the collector and the reports do not profile themselves */
    char library[PATH_MAX]; /* last, so that its unused end costs no page */
};
extern MP_HIDDEN struct mp_settings mp_settings;

/* Reads all but under_filter, which is slower to find. */
void mp_settings_read(void);
void mp_settings_find_filter(void);
