#include "record/track/proc_maps.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LISTING_BYTES = 64 << 20, MAX_BUILD_ID_BYTES = 32 };

char *mp_proc_maps_read(int maps_fd)
{
    GString *text = g_string_new(NULL);
    char part[16 << 10];
    for (ssize_t got; text->len < MAX_LISTING_BYTES &&
                      (got = pread(maps_fd, part, sizeof part, (off_t)text->len)) > 0;)
        g_string_append_len(text, part, got);
    return g_string_free(text, FALSE);
}

/* Reads a number that must be followed by separator. */
static bool take_number(char **cursor, unsigned base, char separator, uint64_t *number)
{
    char *end;
    *number = g_ascii_strtoull(*cursor, &end, base);
    if (end == *cursor || (*end != separator && *end != '\0'))
        return false;
    *cursor = end + (*end != '\0');
    return true;
}

/* Cuts the build id off the path, and decodes it in place. */
static void take_build_id(char *path, struct mp_map *map)
{
    char *tab = strrchr(path, '\t');
    size_t digits = tab ? strspn(tab + 1, "0123456789abcdef") : 0;
    if (digits < 8 || digits / 2 > MAX_BUILD_ID_BYTES || tab[1 + digits] != '\0')
        return;
    for (size_t i = 0; i < digits / 2; i++)
        tab[1 + i] = (char)(g_ascii_xdigit_value(tab[1 + 2 * i]) << 4 |
                            g_ascii_xdigit_value(tab[2 + 2 * i]));
    *tab = '\0';
    map->build_id = (const uint8_t *)tab + 1;
    map->build_id_bytes = digits / 2;
}

/* The kernel escapes newlines, and nothing else, in this file, but not in its perf records. */
static void restore_newlines(char *path)
{
    static const char escape[] = "\\012";
    for (char *at = path; (at = strstr(at, escape)) != NULL; at++) {
        *at = '\n';
        memmove(at + 1, at + strlen(escape), strlen(at + strlen(escape)) + 1);
    }
}

/* "start-end rwxp offset major:minor inode   path" */
static bool parse_line(char *line, struct mp_map *map)
{
    uint64_t device;
    if (!take_number(&line, 16, '-', &map->start) || !take_number(&line, 16, ' ', &map->end) ||
        strnlen(line, 5) < 5)
        return false;
    map->executable = line[2] == 'x';
    map->shared = line[3] == 's';
    line += 5;
    if (!take_number(&line, 16, ' ', &map->file_offset) || !take_number(&line, 16, ':', &device) ||
        !take_number(&line, 16, ' ', &device) || !take_number(&line, 10, ' ', &map->inode))
        return false;
    line += strspn(line, " ");
    take_build_id(line, map);
    restore_newlines(line);
    map->path = *line ? line : "//anon";
    return map->start < map->end;
}

bool mp_proc_maps_next(char **text, struct mp_map *map)
{
    while (*text) {
        *map = (struct mp_map){0};
        if (parse_line(strsep(text, "\n"), map))
            return true;
    }
    return false;
}
