/* host_info.h: records facts about this machine, so that a report can be made on another. */
#pragma once

#include "capture/row_buffer.h"

/* Adds its name, kernel, CPUs and nodes, as far as the kernel shows them. /proc and /sys
 * are read below root. */
void mp_host_info_describe(struct mp_rows *rows, const char *root);
