#include "binary/symbol/perf_map.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int file;
static struct mp_perf_map *map;

static void open_file(void)
{
    file = memfd_create("list", 0);
    map = mp_perf_map_open(file);
}

static void close_file(void)
{
    mp_perf_map_close(map);
}

TestSuite(perf_map, .init = open_file, .fini = close_file);

static void append(const char *text)
{
    cr_assert_eq(write(file, text, strlen(text)), (ssize_t)strlen(text));
    mp_perf_map_update(map);
}

static const char *name_at(uint64_t address)
{
    const struct mp_generated *code = mp_perf_map_find(map, address);
    return code ? code->name : "none";
}

Test(perf_map, a_perf_map_line_counts_once_it_is_whole)
{
    append("1000 20 JS:*one a.js:1\n0x2000 0x10 tw");
    cr_assert_str_eq(name_at(0x101f), "JS:*one a.js:1");
    cr_assert_str_eq(name_at(0x1020), "none");
    cr_assert_str_eq(name_at(0x2000), "none");
    append("o\r\n");
    cr_assert_str_eq(name_at(0x2000), "two");
    cr_assert_eq(mp_perf_map_first_bad_line(map), 0);
}

Test(perf_map, a_later_entry_ends_the_whole_of_those_that_it_overlaps)
{
    append("1000 100 a\n1100 100 b\n1200 100 c\n10f0 20 new\n");
    /* Until the next reading, nothing tells which of the two a sample was in. */
    cr_assert_str_eq(name_at(0x1100), "none");
    mp_perf_map_update(map);
    cr_assert_str_eq(name_at(0x1000), "none");
    cr_assert_str_eq(name_at(0x1100), "new");
    cr_assert_str_eq(name_at(0x11ff), "none");
    cr_assert_str_eq(name_at(0x1200), "c");
}

Test(perf_map, malformed_lines_leave_the_others_alone)
{
    g_autofree char *endless = g_strnfill(100000, 'f');
    append("1000 10 good\n1000\n1000 10\n1000 -1 x\nzz 1 x\n0 ffffffffffff all\n");
    append(endless);
    append("\n2000 10 after\n");
    cr_assert_eq(mp_perf_map_first_bad_line(map), 2);
    cr_assert_str_eq(name_at(0x1000), "good");
    cr_assert_str_eq(name_at(0x2000), "after");
}
