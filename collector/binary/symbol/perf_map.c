#include "binary/symbol/perf_map.h"

#include "util/ranges.h"
#include "util/search.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINE_BYTES = 1024, /* a longer name is cut */
    MAX_FUNCTION_BYTES = 1 << 30,
    MAX_ENTRIES = 1 << 21,
    MAX_BYTES_PER_UPDATE = 64 << 20,
    MAX_WHOLE_BYTES = 256 << 20,
    TAIL_BYTES = 128,
    FILE_CLOCK_LAG_US = 20 * 1000, /* files get their times from the tick */
};

struct mp_perf_map {
    int fd;
    off_t offset;
    GString *line; /* the unfinished one */
    uint64_t line_count, first_bad_line;
    GTree *entries;             /* disjoint, each keyed by its start */
    struct mp_ranges *replaced; /* NULL if the latest update replaced nothing */
    uint64_t updates, generation;
    int64_t written_by_us;
    char tail[TAIL_BYTES]; /* the bytes just before offset, as they were last read */
};

static int compare_addresses(const void *left, const void *right, void *unused)
{
    (void)unused;
    const uint64_t *a = left, *b = right;
    return MP_COMPARE(*a, *b);
}

struct mp_perf_map *mp_perf_map_open(int fd)
{
    struct mp_perf_map *map = g_new(struct mp_perf_map, 1);
    *map = (struct mp_perf_map){.fd = fd,
                                .line = g_string_new(NULL),
                                .entries = g_tree_new_full(compare_addresses, NULL, NULL, g_free)};
    return map;
}

void mp_perf_map_close(struct mp_perf_map *map)
{
    if (!map)
        return;
    close(map->fd);
    g_string_free(map->line, TRUE);
    g_tree_unref(map->entries);
    mp_ranges_close(map->replaced);
    g_free(map);
}

/* The last entry that overlaps [start, last]. */
static const struct mp_generated *find_overlap(const struct mp_perf_map *map, uint64_t start,
                                               uint64_t last)
{
    GTreeNode *above = g_tree_upper_bound(map->entries, &last);
    GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(map->entries);
    const struct mp_generated *entry = node ? g_tree_node_value(node) : NULL;
    return entry && entry->end > start ? entry : NULL;
}

bool mp_perf_map_was_replaced(const struct mp_perf_map *map, uint64_t address)
{
    return map->replaced && mp_ranges_find(map->replaced, address);
}

const struct mp_generated *mp_perf_map_find(const struct mp_perf_map *map, uint64_t address)
{
    return mp_perf_map_was_replaced(map, address) ? NULL : find_overlap(map, address, address);
}

static void replace(struct mp_perf_map *map, uint64_t start, uint64_t last)
{
    for (const struct mp_generated *old; (old = find_overlap(map, start, last));) {
        if (!map->replaced)
            map->replaced = mp_ranges_open(NULL);
        char *no_value = g_rc_box_new(char);
        mp_ranges_set(map->replaced, old->start, old->end, no_value);
        g_rc_box_release(no_value);
        g_tree_remove(map->entries, &old->start);
        map->generation++;
    }
}

void mp_perf_map_forget(struct mp_perf_map *map, uint64_t start, uint64_t end, int64_t before_us)
{
    for (const struct mp_generated *old;
         start < end && (old = find_overlap(map, start, end - 1));) {
        end = old->start;
        if (old->update < map->updates || map->written_by_us < before_us) {
            g_tree_remove(map->entries, &old->start);
            map->generation++;
        }
    }
}

static bool take_number(char **cursor, uint64_t *number)
{
    if (!g_ascii_isxdigit(**cursor))
        return false;
    *number = g_ascii_strtoull(*cursor, cursor, 16);
    size_t blanks = strspn(*cursor, " \t");
    *cursor += blanks;
    return blanks > 0;
}

static bool add_entry(struct mp_perf_map *map, char *line)
{
    uint64_t start, size;
    if (!take_number(&line, &start) || !take_number(&line, &size) || !*line ||
        size > MAX_FUNCTION_BYTES || start + size < start)
        return false;
    if (size == 0)
        return true;
    struct mp_generated *same = g_tree_lookup(map->entries, &start);
    if (same && same->end == start + size && strcmp(same->name, line) == 0) {
        same->update = map->updates;
        return true;
    }
    replace(map, start, start + size - 1);
    if (g_tree_nnodes(map->entries) == MAX_ENTRIES)
        return true;
    size_t name_bytes = strlen(line) + 1;
    struct mp_generated *entry = g_malloc(sizeof *entry + name_bytes);
    entry->start = start;
    entry->end = start + size;
    entry->update = map->updates;
    memcpy(entry->name, line, name_bytes);
    g_tree_insert(map->entries, &entry->start, entry);
    return true;
}

static void add_text(struct mp_perf_map *map, const char *text, const char *end)
{
    for (const char *newline; text < end; text = newline + 1) {
        newline = memchr(text, '\n', end - text);
        size_t length = (newline ? newline : end) - text;
        g_string_append_len(map->line, text, (gssize)MIN(length, MAX_LINE_BYTES - map->line->len));
        if (!newline)
            return;
        map->line_count++;
        char *line = g_strchomp(map->line->str);
        if (*line && !add_entry(map, line) && !map->first_bad_line)
            map->first_bad_line = map->line_count;
        g_string_truncate(map->line, 0);
    }
}

static size_t tail_bytes(const struct mp_perf_map *map)
{
    return MIN(map->offset, TAIL_BYTES);
}

static bool read_tail(const struct mp_perf_map *map, char *tail)
{
    size_t bytes = tail_bytes(map);
    return pread(map->fd, tail, bytes, map->offset - (off_t)bytes) == (ssize_t)bytes;
}

/* Compares contents, not sizes: a rewritten file may have grown past its former end already. */
static bool was_rewritten(const struct mp_perf_map *map)
{
    char tail[TAIL_BYTES];
    return !read_tail(map, tail) || memcmp(tail, map->tail, tail_bytes(map)) != 0;
}

static void update(struct mp_perf_map *map, off_t most_bytes)
{
    struct stat status;
    if (fstat(map->fd, &status) != 0)
        return;
    map->updates++;
    map->generation += map->replaced != NULL;
    g_clear_pointer(&map->replaced, mp_ranges_close);
    map->written_by_us =
        CLAMP(status.st_mtim.tv_sec, 0, INT64_MAX / 2 / G_USEC_PER_SEC) * G_USEC_PER_SEC +
        status.st_mtim.tv_nsec / 1000 + FILE_CLOCK_LAG_US;
    if (was_rewritten(map)) {
        replace(map, 0, UINT64_MAX);
        map->offset = 0;
        map->line_count = 0;
        g_string_truncate(map->line, 0);
    }
    char text[16 << 10];
    off_t start = map->offset, end = MIN(status.st_size, start + most_bytes);
    for (ssize_t got; map->offset < end &&
                      (got = pread(map->fd, text, MIN(sizeof text, (size_t)(end - map->offset)),
                                   map->offset)) > 0;
         map->offset += got)
        add_text(map, text, text + got);
    if (map->offset != start)
        read_tail(map, map->tail);
}

void mp_perf_map_update(struct mp_perf_map *map)
{
    update(map, MAX_BYTES_PER_UPDATE);
}

struct mp_perf_map *mp_perf_map_read_whole(int fd)
{
    static const char newline[] = "\n";
    struct mp_perf_map *map = mp_perf_map_open(fd);
    update(map, MAX_WHOLE_BYTES);
    add_text(map, newline, newline + 1);
    return map;
}

bool mp_perf_map_is_empty(const struct mp_perf_map *map)
{
    return g_tree_nnodes(map->entries) == 0;
}

bool mp_perf_map_is_unlinked(const struct mp_perf_map *map)
{
    struct stat status;
    return fstat(map->fd, &status) == 0 && status.st_nlink == 0;
}

void mp_perf_map_switch_file(struct mp_perf_map *map, int fd)
{
    close(map->fd);
    map->fd = fd;
}

uint64_t mp_perf_map_generation(const struct mp_perf_map *map)
{
    return map->generation;
}

uint64_t mp_perf_map_first_bad_line(const struct mp_perf_map *map)
{
    return map->first_bad_line;
}
