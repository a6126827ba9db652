/* command_line.h: the recorded command, for files that users share. Its arguments may hold
 * passwords, so they are included only on request. It keeps no state. */
#pragma once

#include "capture/profile.h"

/* The caller frees it. NULL where the capture does not say. */
char *mp_command_line(const struct mp_profile *profile, bool show_arguments);
