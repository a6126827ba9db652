/* command_line.h: the recorded command, for files that people pass on. Its arguments may hold
 * passwords, so they are given only on request. */
#ifndef MP_PROFILE_COMMAND_LINE_H
#define MP_PROFILE_COMMAND_LINE_H

#include "profile/profile.h"

/* The caller frees it. NULL where the capture does not say. */
char *mp_command_line(const struct mp_profile *profile, bool show_arguments);

#endif
