/* autostart.h: starts a private collector for a process tree that found no daemon. */
#ifndef MP_AUTOSTART_H
#define MP_AUTOSTART_H

#include <stdbool.h>

/* On success mp_settings.socket is the new collector's. Either way one line has been printed.
 * Call at start-up only, with signals blocked. */
bool mp_autostart_collector(void);

#endif
