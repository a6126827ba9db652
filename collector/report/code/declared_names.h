/* declared_names.h: tells an edited source file by its contents: the functions' names are no longer
 * on the lines that the debug information gives. It keeps no state. */
#pragma once

#include "report/code/source_text.h"

#include <glib.h>
#include <stdbool.h>

/* declarations holds struct mp_source_frame; those of other files than path are ignored. */
bool mp_declared_names_moved(const struct mp_source_text *text, const char *path,
                             const GArray *declarations);
