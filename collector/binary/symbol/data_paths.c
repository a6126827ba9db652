#include "binary/symbol/data_paths.h"

#include <string.h>

static const struct mp_data_path unknown;

struct mp_data_path mp_data_path_of(const char *variable, const struct mp_type *type)
{
    struct mp_data_path path = {.type = type};
    return variable && g_strlcpy(path.text, variable, sizeof path.text) < sizeof path.text
               ? path
               : unknown;
}

struct mp_data_path mp_data_path_moved(struct mp_data_path path, int64_t offset, uint64_t stride)
{
    path.offset = (int64_t)((uint64_t)path.offset + (uint64_t)offset);
    while (stride) { /* Euclid */
        uint64_t rest = path.stride % stride;
        path.stride = stride;
        stride = rest;
    }
    return path;
}

static void append(struct mp_data_path *path, const char *first, const char *second)
{
    path->form = MP_PATH_VALUE;
    path->is_reference = false;
    if (path->container)
        return;
    g_strlcat(path->text, first, sizeof path->text);
    if (g_strlcat(path->text, second, sizeof path->text) >= sizeof path->text - 1)
        path->type = NULL;
}

static bool is_standard(const struct mp_type *type)
{
    static const char *const scopes[] = {
        "std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::"};
    for (size_t i = 0; mp_type_has_members(type) && i < G_N_ELEMENTS(scopes); i++) {
        if (g_str_has_prefix(type->name, scopes[i]))
            return true;
    }
    return false;
}

/* Each unit has its own copy of a type. */
static bool is_same_type(const struct mp_type *type, const struct mp_type *other)
{
    return other && type->bytes == other->bytes && strcmp(type->name, other->name) == 0;
}

/* A pointer may point to the first of many. */
static struct mp_data_path choose_element(struct mp_data_path path)
{
    if (!path.type || path.offset < 0 || path.type->bytes == 0)
        return unknown;
    uint64_t bytes = path.type->bytes;
    bool is_indexed = path.stride && path.stride % bytes == 0;
    bool is_beyond = (uint64_t)path.offset >= bytes && !mp_type_has_members(path.type);
    if (path.form == MP_PATH_POINTER && !mp_type_is_open_ended(path.type) &&
        (is_indexed || is_beyond)) {
        path.offset %= (int64_t)bytes;
        path.stride = is_indexed ? 0 : path.stride;
        append(&path, "[]", "");
    }
    return path;
}

static struct mp_data_path enter(struct mp_data_path path)
{
    const struct mp_type *type = path.type;
    if (type->element) {
        path.type = type->element;
        path.offset %= (int64_t)path.type->bytes;
        path.stride = path.stride % path.type->bytes == 0 ? 0 : path.stride;
        append(&path, "[]", "");
        return path;
    }
    for (uint32_t i = 0; type->kind == MP_TYPE_STRUCT && i < type->member_count; i++) {
        const struct mp_member *member = &type->members[i];
        if (member->bits || !mp_member_overlaps(member, path.offset, 1))
            continue;
        path.type = member->type;
        path.offset -= (int64_t)member->offset;
        if (member->name)
            append(&path, path.form == MP_PATH_POINTER ? "->" : ".", member->name);
        return path;
    }
    return unknown;
}

struct mp_data_path mp_data_path_to_pointer(struct mp_data_path path,
                                            const struct mp_type *container)
{
    for (path = choose_element(path); path.type && path.type->kind != MP_TYPE_POINTER;) {
        if (!path.container && (is_standard(path.type) || is_same_type(path.type, container)))
            path.container = path.type;
        struct mp_data_path inner = enter(path);
        if (!inner.type && (path.container || path.type->kind == MP_TYPE_UNION))
            return path.stride || (uint64_t)path.offset >= path.type->bytes ? unknown : path;
        path = inner;
    }
    if (!path.type || path.offset || path.stride)
        return unknown;
    if (path.form == MP_PATH_POINTER && !path.container) {
        g_autofree char *pointed_to = g_strconcat("*", path.text, NULL);
        return mp_data_path_of(pointed_to, path.type);
    }
    return path;
}

struct mp_data_path mp_data_path_to_object(struct mp_data_path path, const struct mp_type *class)
{
    for (path = choose_element(path); path.type && !is_same_type(path.type, class);
         path = enter(path)) {
        if (!path.container && is_standard(path.type))
            path.container = path.type;
    }
    return path.type && !path.stride && (uint64_t)path.offset < path.type->bytes ? path : unknown;
}

static bool is_standard_array(const struct mp_type *type)
{
    return g_str_has_prefix(type->name, "std::vector<") ||
           g_str_has_prefix(type->name, "std::__1::vector<");
}

/* The pointers in other standard containers are to a node's base class, or to bytes. */
const struct mp_type *mp_data_path_target(struct mp_types *types,
                                          const struct mp_data_path *pointer)
{
    const struct mp_type *container = pointer->container;
    bool is_exact = !container || !is_standard(container) ||
                    g_str_has_prefix(container->name, "std::unique_ptr<") ||
                    (is_standard_array(container) && !strstr(container->name, "vector<bool"));
    return pointer->type && is_exact ? mp_types_target(types, pointer->type) : NULL;
}

struct mp_data_path mp_data_path_follow(struct mp_types *types, struct mp_data_path path)
{
    path = mp_data_path_to_pointer(path, NULL);
    const struct mp_type *target = mp_data_path_target(types, &path);
    if (!target || path.text[0] == '*')
        return unknown;
    struct mp_data_path result = mp_data_path_of(path.text, target);
    result.form =
        path.is_reference || path.type->name[0] == '&' ? MP_PATH_REFERENCE : MP_PATH_POINTER;
    return path.container && is_standard_array(path.container)
               ? mp_data_path_moved(result, 0, target->bytes)
               : result;
}
