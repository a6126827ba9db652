#include "util/error.h"

#include <glib.h>
#include <stdarg.h>

bool mp_fail(struct mp_error *err, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    err->remedy = remedy;
    return false;
}
