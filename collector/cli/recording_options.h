/* recording_options.h: the options that `run`, `record` and `collect` share. For the main thread.
 */
#pragma once

#include "cli/command.h"
#include "record/session.h"

/* Sets *options to the command line's defaults, with callbacks that print progress and errors, and
 * adds the options that change them. Parsed strings are never freed. */
void mp_cli_add_recording_options(GOptionContext *context, struct mp_session_options *options);
