#include "loaded_object.h"

#include "linkmap.h"
#include "module_table.h"
#include "segments.h"

/* glibc's struct dl_find_object, which older headers lack. */
struct libc_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *map;
    const uint8_t *frame_index;
    uint64_t reserved[7];
};

static int (*find_in_libc)(uintptr_t address, struct libc_object *object);

void mp_loaded_object_prepare(void)
{
    find_in_libc = mp_linkmap_libc_function("_dl_find_object");
    if (!find_in_libc)
        mp_module_table_fill();
}

enum mp_object_search mp_loaded_object_find(uintptr_t address, struct mp_loaded_object *object)
{
    if (!find_in_libc)
        return mp_module_table_find(address, object);
    struct libc_object found;
    if (find_in_libc(address, &found) != 0)
        return MP_OBJECT_NONE;
    *object = (struct mp_loaded_object){found.start, found.end, found.map->l_addr,
                                        found.frame_index, found.map == _r_debug.r_map};
    return MP_OBJECT_FOUND;
}

struct mp_loaded_object mp_loaded_object_self(void)
{
    struct mp_loaded_object self = {0};
    mp_loaded_object_find((uintptr_t)mp_loaded_object_self, &self);
    return self;
}

struct dl_phdr_info mp_loaded_object_segments(const struct mp_loaded_object *object)
{
    /* The program's segments may be found one by one, so the mapping need not hold its header. */
    return object->is_program ? mp_segments_of_program() : mp_segments_at(object->start);
}
