#include "record/track/proc_maps.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <inttypes.h>

static void describe(GString *text, const struct mp_map *map)
{
    g_string_append_printf(text, "<%" PRIx64 "-%" PRIx64 " %d%d %" PRIu64 " %zu %s>", map->start,
                           map->end, map->executable, map->shared, map->inode, map->build_id_bytes,
                           map->path);
}

Test(proc_maps, paths_are_read_as_the_kernels_own_records_spell_them)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char listing[] = "1000-2000 r-xp 00000000 fe:00 7      /a b/c\\012d\n"
                     "not a mapping\n"
                     "2000-3000 rw-s 00000000 00:00 0 \n"
                     "3000-4000 r-xp 00001000 fe:00 8 /lib.so\t0123456789abcdef";
    struct mp_map map;
    for (char *rest = listing; mp_proc_maps_next(&rest, &map);)
        describe(text, &map);
    cr_assert_str_eq(text->str, "<1000-2000 10 7 0 /a b/c\nd><2000-3000 01 0 0 //anon>"
                                "<3000-4000 10 8 8 /lib.so>");
}
