/* machine.h: the facts about this machine that a report needs on another. */
#ifndef MP_CAPTURE_MACHINE_H
#define MP_CAPTURE_MACHINE_H

#include "capture/rows.h"

/* Adds its name, kernel, CPUs, caches and nodes, as far as the kernel shows them. /proc and /sys
 * are read below root. */
void mp_machine_describe(struct mp_rows *rows, const char *root);

#endif
