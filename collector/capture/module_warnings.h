/* module_warnings.h: the warnings about modules that lack names. A capture has one for each module,
 * so that each can be deleted, and a report joins them. These keep no state. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* As a capture stores it. The caller frees it with g_free. */
char *mp_module_warning(const char *path, bool readable);
bool mp_is_module_warning(const char *text);

/* For a module whose DWARF needs a file that could not be used. A report shows it as it is. */
#define MP_DEBUG_WARNING_MARK " lacks debug information: "     /* follows the module's path */
char *mp_debug_warning(const char *path, const char *problem); /* the caller frees it */
bool mp_is_debug_warning(const char *text);

/* Appends to `joined` one new string for all the modules without symbols that `stored` warns of,
 * and one for all the unreadable ones. Other warnings are ignored. */
void mp_module_warnings_join(const GPtrArray *stored, GPtrArray *joined);
