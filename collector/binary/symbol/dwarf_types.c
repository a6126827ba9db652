#include "binary/symbol/dwarf_types.h"

#include "util/search.h"

#include <dwarf.h>

/* These bound the work that damaged DWARF can cause. */
enum { MAX_ALIASES = 32, MAX_MEMBERS = 4096, MAX_NAME_PARTS = 6, MAX_DIMENSIONS = 32 };
#define MAX_BYTES (UINT64_C(1) << 47)

struct cached_type {
    struct mp_type type;
    Dwarf_Die die;
    Dwarf_Die marked; /* the parameter for mp_types_marked; addr is NULL for none */
    bool is_complete; /* false while it is being read, and if that failed */
};

struct mp_types {
    struct mp_scopes *scopes;
    GHashTable *entries; /* by the address of their DIE */
    int depth;
};

static void free_entry(void *pointer)
{
    struct cached_type *entry = pointer;
    g_free((char *)entry->type.name);
    g_free(entry->type.members);
    g_free(entry);
}

struct mp_types *mp_types_open(struct mp_scopes *scopes)
{
    struct mp_types *types = g_new0(struct mp_types, 1);
    types->scopes = scopes;
    types->entries = g_hash_table_new_full(NULL, NULL, NULL, free_entry);
    return types;
}

void mp_types_close(struct mp_types *types)
{
    if (!types)
        return;
    g_hash_table_unref(types->entries);
    g_free(types);
}

static bool follow(struct mp_types *types, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return mp_scopes_follow(types->scopes, dwarf_attr_integrate(die, name, &attribute), die);
}

static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *value)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), value) == 0 && *value < MAX_BYTES;
}

/* Goes to the DIE's type, past qualifiers and typedefs. *alias is the last typedef's name. */
static bool go_to_type(struct mp_types *types, Dwarf_Die *die, const char **alias)
{
    *alias = NULL;
    for (int i = 0; i < MAX_ALIASES && follow(types, die, DW_AT_type); i++) {
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_typedef) {
            *alias = dwarf_diename(die);
        } else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
                   tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type) {
            if (dwarf_hasattr(die, DW_AT_signature))
                return follow(types, die, DW_AT_signature);
            return true;
        }
    }
    return false;
}

static enum mp_type_kind kind_of(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return MP_TYPE_STRUCT;
    case DW_TAG_union_type:
        return MP_TYPE_UNION;
    case DW_TAG_array_type:
        /* A Fortran descriptor, whose first word points to the elements. */
        return dwarf_hasattr(die, DW_AT_data_location) ? MP_TYPE_POINTER : MP_TYPE_ARRAY;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return MP_TYPE_POINTER;
    default:
        return MP_TYPE_SCALAR;
    }
}

static char *format_name(struct mp_types *types, Dwarf_Die die, const char *alias)
{
    g_autoptr(GString) suffix = g_string_new(NULL);
    for (int i = 0; i < MAX_NAME_PARTS && !dwarf_diename(&die); i++) {
        bool is_array = dwarf_tag(&die) == DW_TAG_array_type;
        if (!is_array && kind_of(&die) != MP_TYPE_POINTER)
            break;
        g_string_prepend(suffix, is_array ? "[]" : " *");
        if (!go_to_type(types, &die, &alias))
            return g_strconcat("void", suffix->str, NULL);
    }
    g_autofree char *name = mp_scopes_type_name(types->scopes, &die);
    return g_strconcat(name ? name : alias ? alias : "(unnamed)", suffix->str, NULL);
}

/* Before DWARF 5, a bit field's place was counted from the top of its storage unit. */
static bool place_member(Dwarf_Die *die, struct mp_member *member)
{
    Dwarf_Word offset = 0, bits, first_bit, unit = member->type->bytes;
    if (dwarf_hasattr(die, DW_AT_data_member_location) &&
        !read_number(die, DW_AT_data_member_location, &offset))
        return false; /* a virtual base has no fixed place */
    member->offset = offset;
    member->bytes = member->type->bytes;
    if (!read_number(die, DW_AT_bit_size, &bits))
        return member->bytes > 0 || member->type->element;
    if (!read_number(die, DW_AT_data_bit_offset, &first_bit)) {
        if (!read_number(die, DW_AT_bit_offset, &first_bit))
            return false;
        if (dwarf_bytesize(die) > 0)
            unit = dwarf_bytesize(die);
        first_bit = 8 * (offset + unit) - first_bit - bits;
    }
    member->offset = first_bit / 8;
    member->bytes = (first_bit % 8 + bits + 7) / 8;
    member->bits = bits;
    return bits > 0;
}

static bool is_empty(const struct mp_type *type)
{
    return type->kind == MP_TYPE_STRUCT && type->member_count == 0 && type->bytes <= 1;
}

static int by_offset(const void *a, const void *b)
{
    const struct mp_member *left = a, *right = b;
    return MP_COMPARE(left->offset, right->offset);
}

/* C++ puts members into the padding at the end of a base, and an array of length 0 in the middle
 * of a struct is only a marker. */
static void remove_overlaps(GArray *members)
{
    for (size_t i = members->len; i-- > 1;) {
        struct mp_member *next = &g_array_index(members, struct mp_member, i), *member = next - 1;
        if (member->bytes == 0)
            g_array_remove_index(members, i - 1);
        else if (!member->bits && next->offset > member->offset)
            member->bytes = MIN(member->bytes, next->offset - member->offset);
    }
}

/* 0 where it is not a constant. */
static uint64_t dimension_length(Dwarf_Die *range)
{
    Dwarf_Attribute attribute;
    Dwarf_Die unit;
    Dwarf_Word count, upper;
    Dwarf_Sword lower = 0;
    if (read_number(range, DW_AT_count, &count))
        return count;
    if (!read_number(range, DW_AT_upper_bound, &upper))
        return 0;
    if (dwarf_attr(range, DW_AT_lower_bound, &attribute))
        return dwarf_formsdata(&attribute, &lower) == 0 ? upper + 1 - (uint64_t)lower : 0;
    if (dwarf_diecu(range, &unit, NULL, NULL))
        dwarf_default_lower_bound(dwarf_srclang(&unit), &lower);
    return upper + 1 - (uint64_t)lower;
}

/* For the arrays that libdw cannot measure: those whose elements are defined in a type unit, and
 * those that dwz has moved to a unit without a language. */
static uint64_t array_bytes(Dwarf_Die *array, uint64_t element_bytes)
{
    uint64_t bytes = element_bytes;
    Dwarf_Die range;
    int dimensions = 0;
    for (bool more = dwarf_child(array, &range) == 0; more && dimensions < MAX_DIMENSIONS;
         more = dwarf_siblingof(&range, &range) == 0, dimensions++) {
        if (__builtin_mul_overflow(bytes, dimension_length(&range), &bytes))
            return 0;
    }
    return dimensions > 0 && bytes < MAX_BYTES ? bytes : 0;
}

static void note_marker(struct mp_types *types, struct cached_type *entry, Dwarf_Die member)
{
    const char *alias;
    Dwarf_Die parameter;
    if (go_to_type(types, &member, &alias) && dwarf_bytesize(&member) == 0 &&
        dwarf_child(&member, &parameter) == 0 &&
        dwarf_tag(&parameter) == DW_TAG_template_type_parameter)
        entry->marked = parameter;
}

/* NOLINTBEGIN(misc-no-recursion): types nest, and types->depth bounds how far. */
static void read_members(struct mp_types *types, struct cached_type *entry)
{
    struct mp_type *type = &entry->type;
    GArray *members = g_array_new(FALSE, FALSE, sizeof(struct mp_member));
    Dwarf_Die die;
    bool more = dwarf_child(&entry->die, &die) == 0;
    for (int i = 0; more && i < MAX_MEMBERS; i++, more = dwarf_siblingof(&die, &die) == 0) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variant_part)
            type->kind = MP_TYPE_UNION;
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&die, DW_AT_declaration))
            continue;
        struct mp_member member = {.name = dwarf_diename(&die),
                                   .type = mp_types_of(types, &die),
                                   .is_base = tag == DW_TAG_inheritance};
        if (!member.type)
            note_marker(types, entry, die);
        if (member.type && !is_empty(member.type) && place_member(&die, &member) &&
            member.offset <= type->bytes && member.bytes <= type->bytes - member.offset)
            g_array_append_val(members, member);
    }
    g_array_sort(members, by_offset);
    if (type->kind == MP_TYPE_STRUCT)
        remove_overlaps(members);
    type->member_count = members->len;
    type->members = (void *)g_array_free(members, FALSE);
}

static bool read_layout(struct mp_types *types, struct cached_type *entry)
{
    struct mp_type *type = &entry->type;
    Dwarf_Word bytes = 0;
    type->kind = kind_of(&entry->die);
    if (type->kind == MP_TYPE_POINTER)
        bytes = sizeof(void *);
    else if (dwarf_aggregate_size(&entry->die, &bytes) != 0 || bytes >= MAX_BYTES)
        bytes = 0;
    type->bytes = bytes;
    if (type->kind == MP_TYPE_ARRAY) {
        type->element = mp_types_of(types, &entry->die);
        if (type->element && bytes == 0)
            type->bytes = array_bytes(&entry->die, type->element->bytes);
        return type->element && type->element->bytes > 0;
    }
    if (mp_type_has_members(type))
        read_members(types, entry);
    return bytes > 0;
}

const struct mp_type *mp_types_of(struct mp_types *types, Dwarf_Die *variable)
{
    Dwarf_Die die = *variable;
    const char *alias;
    if (!go_to_type(types, &die, &alias) || types->depth == MP_TYPE_MAX_NESTING)
        return NULL;
    struct cached_type *entry = g_hash_table_lookup(types->entries, die.addr);
    if (!entry) {
        entry = g_new0(struct cached_type, 1);
        entry->die = die;
        g_hash_table_insert(types->entries, die.addr, entry);
        entry->type.name = format_name(types, die, alias);
        types->depth++;
        entry->is_complete = read_layout(types, entry);
        types->depth--;
    }
    return entry->is_complete ? &entry->type : NULL;
}
/* NOLINTEND(misc-no-recursion) */

struct payload_search {
    struct mp_types *types;
    const struct mp_type *parameter, *payload;
    unsigned payloads;
    bool in_variant;
};

static bool visit_payload(void *context, Dwarf_Die *die, int tag)
{
    struct payload_search *search = context;
    if (tag == DW_TAG_template_type_parameter)
        search->parameter = mp_types_of(search->types, die);
    /* A variant's member is a struct of its values. The member before those is the tag. */
    search->in_variant |= tag == DW_TAG_variant;
    const struct mp_type *values =
        tag == DW_TAG_member && search->in_variant ? mp_types_of(search->types, die) : NULL;
    if (values && values->member_count > 0) {
        search->payload = values->members[0].type;
        search->payloads += values->member_count;
    }
    return tag == DW_TAG_variant_part || tag == DW_TAG_variant;
}

/* Returns inner if the type is only wrappers around that, and otherwise NULL. */
static const struct mp_type *find_wrapped(const struct mp_type *type, const struct mp_type *inner)
{
    while (type != inner && type->member_count == 1)
        type = type->members[0].type;
    return type == inner ? inner : NULL;
}

const struct mp_type *mp_types_unwrap(struct mp_types *types, const struct mp_type *type)
{
    if (!type || type->kind != MP_TYPE_UNION || type->member_count > 1)
        return type;
    Dwarf_Die die = ((const struct cached_type *)type)->die;
    struct payload_search search = {.types = types};
    mp_die_walk(&die, visit_payload, &search);
    const struct mp_type *inner = type->member_count == 1 ? find_wrapped(type, search.parameter)
                                  : search.payloads == 1  ? search.payload
                                                          : NULL;
    return inner && inner->bytes == type->bytes ? inner : type;
}

const struct mp_type *mp_types_marked(struct mp_types *types, const struct mp_type *holder)
{
    Dwarf_Die parameter = ((const struct cached_type *)holder)->marked;
    return parameter.addr ? mp_types_of(types, &parameter) : NULL;
}

const struct mp_type *mp_types_target(struct mp_types *types, const struct mp_type *pointer)
{
    Dwarf_Die die = ((const struct cached_type *)pointer)->die;
    return pointer->kind == MP_TYPE_POINTER ? mp_types_of(types, &die) : NULL;
}
