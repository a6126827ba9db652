/* data_paths.h: spells the way from a variable to a part of it, such as "graph->edges". Plain
 * values, whose types are borrowed. */
#pragma once

#include "binary/symbol/dwarf_types.h"

enum { MP_MAX_PATH_BYTES = 96 };

/* An address: `offset` bytes into a value of the type, plus an unknown multiple of stride. */
struct mp_data_path {
    const struct mp_type *type; /* NULL where not known */
    int64_t offset;
    uint64_t stride;
    enum {
        MP_PATH_VALUE,
        MP_PATH_POINTER,
        MP_PATH_REFERENCE
    } form;            /* what text is, of that value */
    bool is_reference; /* text is a variable that is declared as a C++ reference */
    /* The container that text ends at. The members on the way from there are its own business. */
    const struct mp_type *container;
    char text[MP_MAX_PATH_BYTES];
};

/* Accepts NULL for either argument. */
struct mp_data_path mp_data_path_of(const char *variable, const struct mp_type *type);
struct mp_data_path mp_data_path_moved(struct mp_data_path path, int64_t offset, uint64_t stride);

/* Goes down to the pointer at the address. Its text stops at a standard container, or at the class
 * `container`, which may be NULL. Inside those, or a union, the type may end up as another. */
struct mp_data_path mp_data_path_to_pointer(struct mp_data_path path,
                                            const struct mp_type *container);
/* Goes down to the object of the class that the address is in. */
struct mp_data_path mp_data_path_to_object(struct mp_data_path path, const struct mp_type *class);
/* What a result of mp_data_path_to_pointer points to; NULL unless that is the type of its block. */
const struct mp_type *mp_data_path_target(struct mp_types *types,
                                          const struct mp_data_path *pointer);
/* Where the pointer that is stored at the address leads. */
struct mp_data_path mp_data_path_follow(struct mp_types *types, struct mp_data_path path);
