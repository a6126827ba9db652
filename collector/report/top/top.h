/* top.h: the live screen, which rereads a capture while its collector writes it. It uses curses, so
 * call it from the main thread only. */
#pragma once

#include "util/error.h"

/* Takes over the terminal until the user quits. */
bool mp_top_run(const char *capture_path, struct mp_error *err);
