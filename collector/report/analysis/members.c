#include "report/analysis/members.h"

#include <string.h>

enum { MOST_LISTED = 4096 };

/* The insides of std::atomic<long> or Cell<u64> are of no interest to the user. */
static bool is_library_wrapper(const struct mp_type *type)
{
    static const char *const prefixes[] = {"std::", "__gnu_cxx::", "core::", "alloc::"};
    for (size_t i = 0; type->member_count == 1 && i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(type->name, prefixes[i]))
            return type->bytes <= sizeof(uint64_t);
    }
    return false;
}

static void append_member(GString *name, const struct mp_member *member)
{
    if (member->name)
        g_string_append(name, member->name);
    else if (member->is_base)
        g_string_append_len(name, member->type->name, (gssize)strcspn(member->type->name, "<"));
    else /* an anonymous union has no name but those of its members */
        for (uint32_t i = 0; i < member->type->member_count; i++) {
            const char *inner = member->type->members[i].name;
            g_string_append_printf(name, "%s%s", i ? "|" : "", inner ? inner : "{...}");
        }
}

struct member_walk {
    GString *name;
    const char *separator;
    struct mp_member_path part;
    uint64_t offset, size_bytes; /* of the access, in part.type */
};

static void name_several(struct member_walk *at, const struct mp_member *first,
                         const struct mp_member *last)
{
    bool are_bits = first->bits && last->bits;
    g_string_append(at->name, at->separator);
    append_member(at->name, first);
    for (const struct mp_member *next = are_bits ? first + 1 : last; next <= last; next++)
        append_member(g_string_append(at->name, are_bits ? "|" : ".."), next);
    at->part.offset += first->offset;
    at->part.bytes = last->offset + last->bytes - first->offset;
    at->part.type = NULL;
}

static void enter_member(struct member_walk *at, const struct mp_member *member)
{
    /* A library's bases, and anonymous structs, only lengthen the name. */
    bool is_silent = !member->name && member->type->kind == MP_TYPE_STRUCT &&
                     (!member->is_base || strstr(member->type->name, "::_"));
    if (!is_silent) {
        append_member(g_string_append(at->name, at->separator), member);
        at->separator = member->is_base ? "::" : ".";
    }
    uint64_t skipped = member->offset - MIN(member->offset, at->offset);
    at->size_bytes -= skipped;
    at->offset = at->offset + skipped - member->offset;
    at->part.offset += member->offset;
    at->part.bytes = member->bytes;
    at->part.type = member->type;
}

/* False once the access can be placed no further. */
static bool descend_struct(struct member_walk *at)
{
    const struct mp_type *type = at->part.type;
    const struct mp_member *first = NULL, *last = NULL;
    for (uint32_t i = 0; i < type->member_count; i++) {
        if (mp_member_overlaps(&type->members[i], at->offset, at->size_bytes)) {
            last = &type->members[i];
            first = first ? first : last;
        }
    }
    if (!first) {
        g_string_append(g_string_append(at->name, at->separator), "(no member)");
        at->part = (struct mp_member_path){.offset = at->part.offset + at->offset,
                                           .bytes = at->size_bytes};
        return false;
    }
    if (first != last) {
        name_several(at, first, last);
        return false;
    }
    enter_member(at, first);
    return !first->name || !is_library_wrapper(first->type);
}

static bool descend(struct member_walk *at)
{
    const struct mp_type *type = at->part.type;
    if (!type->element)
        return type->kind == MP_TYPE_STRUCT && descend_struct(at);
    g_string_append(at->name, "[]");
    at->offset %= type->element->bytes;
    at->part.array_bytes = MAX(at->part.array_bytes, type->bytes);
    at->part.type = type->element;
    at->part.bytes = type->element->bytes;
    return !is_library_wrapper(type->element);
}

struct mp_member_path mp_members_find(const struct mp_type *type, uint64_t offset,
                                      uint64_t size_bytes, GStringChunk *strings)
{
    g_autoptr(GString) name = g_string_new(NULL);
    struct member_walk at = {
        name, "", {.type = type, .bytes = type->bytes}, offset, MAX(size_bytes, 1)};
    while (descend(&at))
        continue;
    at.part.name = g_string_chunk_insert_const(strings, name->len ? name->str : "(any member)");
    return at.part;
}

struct member_lister {
    const struct mp_type *root;
    GStringChunk *strings;
    GArray *parts;
    size_t visited;
};

/* NOLINTNEXTLINE(misc-no-recursion): types nest only MP_TYPE_MAX_NESTING deep */
static void list_parts(struct member_lister *lister, const struct mp_type *type, uint64_t offset)
{
    type = mp_type_element(type);
    if (lister->visited++ > MOST_LISTED)
        return;
    if (type->kind == MP_TYPE_STRUCT && type->member_count > 0) {
        for (uint32_t i = 0; i < type->member_count; i++)
            list_parts(lister, type->members[i].type, offset + type->members[i].offset);
        return;
    }
    GArray *parts = lister->parts;
    struct mp_member_path part = mp_members_find(lister->root, offset, 1, lister->strings);
    if (parts->len == 0 ||
        g_array_index(parts, struct mp_member_path, parts->len - 1).name != part.name)
        g_array_append_val(parts, part);
}

GArray *mp_members_list(const struct mp_type *type, GStringChunk *strings)
{
    struct member_lister lister = {type, strings,
                                   g_array_new(FALSE, FALSE, sizeof(struct mp_member_path)), 0};
    list_parts(&lister, type, 0);
    return lister.parts;
}
