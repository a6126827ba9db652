#include "util/kernel_files.h"

#include <string.h>

char *mp_read_text(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

uint64_t mp_read_number(const char *folder, const char *name, unsigned base)
{
    g_autofree char *text = mp_read_text(folder, name);
    return text ? g_ascii_strtoull(text, NULL, base) : 0;
}

GArray *mp_numbered_entries(const char *folder, const char *prefix)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        const char *digits = g_str_has_prefix(name, prefix) ? name + strlen(prefix) : "";
        if (g_ascii_isdigit(*digits))
            g_array_append_vals(numbers, &(int32_t){(int32_t)strtol(digits, NULL, 10)}, 1);
    }
    return numbers;
}
