/* autostart.h: starts a private collector for a process tree that found no daemon. */
#pragma once

#include <stdbool.h>

/* On success mp_settings.socket names the new collector's socket. Whether or not it succeeds, the
 * user gets one line on standard error. Call at start-up only, with signals blocked. */
bool mp_autostart_collector(void);
