/* top.h: the live screen. It rereads a capture while its collector writes it. */
#ifndef MP_TOP_H
#define MP_TOP_H

#include "util/error.h"

/* Takes over the terminal until the user quits. */
bool mp_top_run(const char *capture_path, struct mp_error *err);

#endif
