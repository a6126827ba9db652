/* control.h: requests to a running collector. A NULL socket_path means the daemon's, or else that
 * of the user's only other recording. The caller frees each result; NULL is a failure. */
#ifndef MP_CLI_CONTROL_H
#define MP_CLI_CONTROL_H

#include "util/error.h"

/* request is start, stop or status. The answer describes the collector's state. */
char *mp_control_ask(const char *socket_path, const char *request, struct mp_error *err);
char *mp_control_find_capture(const char *socket_path, struct mp_error *err);

#endif
