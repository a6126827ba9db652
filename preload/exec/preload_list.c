#include "exec/preload_list.h"

#include "string_buffer.h"

static bool names_library(const char *item, size_t length, const char *library)
{
    const char *own = basename(library), *slash = memrchr(item, '/', length);
    const char *name = slash ? slash + 1 : item;
    return strlen(own) == (size_t)(item + length - name) && memcmp(own, name, strlen(own)) == 0;
}

size_t mp_preload_list_bytes(const char *list, const char *library)
{
    return sizeof MP_ENV_PRELOAD + strlen(library) + strlen(list) + 2;
}

void mp_preload_list_write(char *entry, size_t size, const char *list, const char *library,
                           bool with_library)
{
    entry[0] = '\0';
    mp_string_append(entry, size, MP_ENV_PRELOAD "=");
    mp_string_append(entry, size, with_library ? library : "");
    char *end = entry + strlen(entry);
    while (*(list += strspn(list, ": "))) {
        size_t length = strcspn(list, ": ");
        if (!names_library(list, length, library)) {
            if (end != entry + sizeof MP_ENV_PRELOAD)
                *end++ = ':';
            end = mempcpy(end, list, length);
        }
        list += length;
    }
    *end = '\0';
}
