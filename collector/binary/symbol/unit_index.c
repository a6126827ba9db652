#include "binary/symbol/unit_index.h"

#include "binary/symbol/spans.h"
#include "util/search.h"

#include <dwarf.h>

enum {
    MAX_NESTING = 256, /* bounds the work that damaged or hostile DWARF can cause */
    /* Below this address, any of the unit's functions may matter: see note_discarded. */
    LARGEST_NESTED_FUNCTION_BYTES = 256 << 10,
};

/* A DIE of the outline whose children have been left out. */
struct unit_part {
    uintptr_t die; /* its address */
    void *qualifier;
    struct mp_code_scopes *scopes; /* NULL until it has been read */
};

struct mp_unit_index {
    Dwarf_Die unit;
    bool qualifies_names, is_fortran;
    GArray *parts;                /* in order; NULL until the outline has been read */
    GArray *part_spans;           /* of the functions among them; their values index parts */
    struct mp_code_scopes *whole; /* NULL until needed */
    GHashTable *parents;          /* by the addresses of DIEs */
    uint64_t discarded_end;
};

/* The position of a walk, at one depth. */
struct walk_level {
    Dwarf_Die die;
    void *qualifier;
    size_t scope;
};

bool mp_dwarf_language_is_fortran(int language)
{
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

bool mp_dwarf_language_qualifies_names(int language)
{
    return language != DW_LANG_C && language != DW_LANG_C89 && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

bool mp_dwarf_tag_is_qualifier(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

struct mp_unit_index *mp_unit_index_open(const Dwarf_Die *unit, int language)
{
    struct mp_unit_index *index = g_new(struct mp_unit_index, 1);
    *index = (struct mp_unit_index){.unit = *unit,
                                    .qualifies_names = mp_dwarf_language_qualifies_names(language),
                                    .is_fortran = mp_dwarf_language_is_fortran(language),
                                    .parents = g_hash_table_new(NULL, NULL)};
    return index;
}

static void free_scopes(struct mp_code_scopes *scopes)
{
    if (!scopes)
        return;
    g_array_unref(scopes->all);
    g_array_unref(scopes->spans);
    g_free(scopes);
}

void mp_unit_index_close(struct mp_unit_index *index)
{
    for (size_t i = 0; index->parts && i < index->parts->len; i++)
        free_scopes(g_array_index(index->parts, struct unit_part, i).scopes);
    g_clear_pointer(&index->parts, g_array_unref);
    g_clear_pointer(&index->part_spans, g_array_unref);
    free_scopes(index->whole);
    g_hash_table_unref(index->parents);
    g_free(index);
}

/* A discarded function keeps its rows in the line table, from address 0 up. libdw mixes them with
 * the rows of the code that really lies there, so no line below their end can be trusted. */
static void note_discarded(struct mp_unit_index *index, Dwarf_Die *function)
{
    Dwarf_Addr start, end;
    if (dwarf_lowpc(function, &start) == 0 && start == 0 && dwarf_highpc(function, &end) == 0)
        index->discarded_end = MAX(index->discarded_end, end);
}

/* A function with a mangled name needs no parent, and most have one. */
static void note_parent(struct mp_unit_index *index, struct walk_level *at)
{
    if (at->qualifier && (index->is_fortran || !dwarf_hasattr(&at->die, DW_AT_linkage_name)))
        g_hash_table_insert(index->parents, at->die.addr, at->qualifier);
}

/* Indexes one DIE. True, with *inner filled in, if its children may matter. */
static bool index_die(struct mp_unit_index *index, struct mp_code_scopes *scopes,
                      struct walk_level *at, struct walk_level *inner)
{
    int tag = dwarf_tag(&at->die);
    bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    bool qualifies = index->qualifies_names && mp_dwarf_tag_is_qualifier(tag);
    if (!is_code && !qualifies && tag != DW_TAG_lexical_block && tag != DW_TAG_try_block &&
        tag != DW_TAG_catch_block)
        return false;
    inner->qualifier = qualifies ? at->die.addr : at->qualifier;
    inner->scope = tag == DW_TAG_subprogram ? MP_NO_SCOPE : at->scope;
    if (qualifies)
        note_parent(index, at);
    bool in_live_code = tag == DW_TAG_subprogram || at->scope != MP_NO_SCOPE;
    if (is_code && in_live_code && mp_die_add_ranges(&at->die, scopes->spans, scopes->all->len)) {
        struct mp_code_scope scope = {at->die, inner->scope};
        inner->scope = scopes->all->len;
        g_array_append_val(scopes->all, scope);
    } else if (tag == DW_TAG_subprogram) {
        note_discarded(index, &at->die);
    }
    return true;
}

/* As index_die, for the outline. */
static bool outline_die(struct mp_unit_index *index, struct walk_level *at,
                        struct walk_level *inner)
{
    int tag = dwarf_tag(&at->die);
    if (index->qualifies_names && (tag == DW_TAG_namespace || tag == DW_TAG_module)) {
        note_parent(index, at);
        inner->qualifier = at->die.addr;
        return true;
    }
    if (tag == DW_TAG_subprogram &&
        !mp_die_add_ranges(&at->die, index->part_spans, index->parts->len))
        note_discarded(index, &at->die);
    struct unit_part part = {(uintptr_t)at->die.addr, at->qualifier, NULL};
    if (mp_dwarf_tag_is_qualifier(tag) || tag == DW_TAG_lexical_block)
        g_array_append_val(index->parts, part);
    return false;
}

/* Walks a part, or the whole unit if that is NULL. Without scopes, it reads the outline. */
static void walk_unit(struct mp_unit_index *index, const struct unit_part *part,
                      struct mp_code_scopes *scopes)
{
    struct walk_level levels[MAX_NESTING];
    levels[0] = (struct walk_level){.scope = MP_NO_SCOPE};
    if (part) {
        levels[0].die = (Dwarf_Die){.addr = GSIZE_TO_POINTER(part->die), .cu = index->unit.cu};
        levels[0].qualifier = part->qualifier;
    } else if (dwarf_child(&index->unit, &levels[0].die) != 0) {
        return;
    }
    const char *last = NULL;
    /* A damaged sibling link could lead back over what has been walked. */
    for (int depth = 0; (uintptr_t)levels[depth].die.addr > (uintptr_t)last;) {
        struct walk_level *at = &levels[depth];
        last = at->die.addr;
        if (depth + 1 < MAX_NESTING &&
            (scopes ? index_die(index, scopes, at, at + 1) : outline_die(index, at, at + 1)) &&
            dwarf_child(&at->die, &at[1].die) == 0) {
            depth++;
            continue;
        }
        int outermost = part ? 1 : 0; /* a part's siblings are other parts */
        for (uint8_t *end = NULL; depth >= outermost && !mp_die_next(&levels[depth].die, &end);)
            depth--;
        if (depth < outermost)
            return;
    }
}

static struct mp_code_scopes *read_scopes(struct mp_unit_index *index, const struct unit_part *part)
{
    struct mp_code_scopes *scopes = g_new(struct mp_code_scopes, 1);
    *scopes = (struct mp_code_scopes){g_array_new(FALSE, FALSE, sizeof(struct mp_code_scope)),
                                      mp_spans_new()};
    walk_unit(index, part, scopes);
    mp_spans_sort(scopes->spans);
    return scopes;
}

static void read_outline(struct mp_unit_index *index)
{
    if (index->parts)
        return;
    index->parts = g_array_new(FALSE, FALSE, sizeof(struct unit_part));
    index->part_spans = mp_spans_new();
    walk_unit(index, NULL, NULL);
    mp_spans_sort(index->part_spans);
}

static const struct mp_code_scopes *scopes_of_part(struct mp_unit_index *index, size_t number)
{
    struct unit_part *part = &g_array_index(index->parts, struct unit_part, number);
    if (!part->scopes)
        part->scopes = read_scopes(index, part);
    return part->scopes;
}

const struct mp_code_scopes *mp_unit_index_scopes(struct mp_unit_index *index)
{
    if (!index->whole)
        index->whole = read_scopes(index, NULL);
    return index->whole;
}

/* A function that is not in the outline lies in a class or in another function. */
const struct mp_code_scopes *mp_unit_index_scopes_at(struct mp_unit_index *index, uint64_t address)
{
    if (index->whole || address < LARGEST_NESTED_FUNCTION_BYTES)
        return mp_unit_index_scopes(index);
    read_outline(index);
    const struct mp_span *span = mp_spans_next(index->part_spans, address, NULL);
    return span && !mp_spans_next(index->part_spans, address, span)
               ? scopes_of_part(index, span->value)
               : mp_unit_index_scopes(index);
}

bool mp_unit_index_trusts_line(const struct mp_unit_index *index, uint64_t address)
{
    return address >= index->discarded_end;
}

bool mp_unit_index_go_to_parent(struct mp_unit_index *index, Dwarf_Die *die)
{
    if (index->qualifies_names && !index->whole) {
        read_outline(index);
        size_t count = MP_COUNT_UP_TO(index->parts, struct unit_part, die, (uintptr_t)die->addr);
        if (count > 0 && !g_hash_table_contains(index->parents, die->addr))
            scopes_of_part(index, count - 1);
    }
    void *parent = g_hash_table_lookup(index->parents, die->addr);
    if (parent)
        *die = (Dwarf_Die){.addr = parent, .cu = die->cu};
    return parent != NULL;
}
