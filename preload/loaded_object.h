/* loaded_object.h: finds the program or library that holds an address, without a lock, for any
 * thread. glibc 2.35 and later answer that themselves; before, module_table.h does. The address
 * must be of code that cannot be unloaded meanwhile, such as a return address of this thread. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct mp_loaded_object {
    uintptr_t start, end, bias;
    const uint8_t *frame_index; /* its .eh_frame_hdr, or NULL */
    bool is_program;
};

enum mp_object_search {
    MP_OBJECT_FOUND,
    MP_OBJECT_NONE,    /* as for generated code */
    MP_OBJECT_UNKNOWN, /* the search needed a system call, which failed */
};

/* Call once, before there is a second thread. */
void mp_loaded_object_prepare(void);
enum mp_object_search mp_loaded_object_find(uintptr_t address, struct mp_loaded_object *object);
struct mp_loaded_object mp_loaded_object_self(void);
/* Its bias and program headers. It has none of those if they cannot be found. */
struct dl_phdr_info mp_loaded_object_segments(const struct mp_loaded_object *object);
