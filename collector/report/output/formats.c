#include "report/output/formats.h"

#include <string.h>

const struct mp_format *const mp_formats[] = {&mp_text_format, &mp_json_format, &mp_csv_format,
                                              NULL};

const struct mp_format *mp_format_find(const char *name)
{
    for (const struct mp_format *const *format = mp_formats; *format; format++) {
        if (strcmp((*format)->name, name) == 0)
            return *format;
    }
    return NULL;
}
