#include "binary/symbol/declarations.h"

#include <dwarf.h>
#include <string.h>

/* The attribute may come from another unit. Its index is then into that unit's list of files. */
struct mp_source_position mp_declared_at(struct mp_scopes *scopes, Dwarf_Die function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    int line;
    if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_decl_line(&function, &line))
        return (struct mp_source_position){0};
    return (struct mp_source_position){mp_scopes_file(scopes, &unit, index), line};
}

static bool is_region(const char *function)
{
    return function && g_str_has_prefix(function, ".omp");
}

const char *mp_declared_home(struct mp_scopes *scopes, uint64_t address)
{
    Dwarf_Die function;
    if (!mp_scopes_function(scopes, address, &function) ||
        dwarf_hasattr_integrate(&function, DW_AT_artificial) || is_region(dwarf_diename(&function)))
        return NULL;
    return dwarf_hasattr_integrate(&function, DW_AT_external)
               ? ""
               : mp_declared_at(scopes, function).file;
}

struct declaration_walk {
    struct mp_scopes *scopes;
    GArray *declarations;
};

static void add_declaration(const struct declaration_walk *walk, Dwarf_Die *function)
{
    struct mp_source_position position = mp_declared_at(walk->scopes, *function);
    struct mp_source_frame frame = {dwarf_diename(function), position.file, position.line};
    if (frame.function && frame.file && position.line > 0 &&
        !dwarf_hasattr_integrate(function, DW_AT_artificial))
        g_array_append_val(walk->declarations, frame);
}

static bool visit_inlined(void *walk, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_inlined_subroutine)
        add_declaration(walk, die);
    return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
}

void mp_declarations_around(struct mp_scopes *scopes, uint64_t address, GArray *declarations)
{
    struct declaration_walk walk = {scopes, declarations};
    Dwarf_Die function;
    /* Fortran ignores case, and its line may be the last of a continued statement. */
    if (!mp_scopes_function(scopes, address, &function) || mp_scopes_is_fortran(scopes, address))
        return;
    add_declaration(&walk, &function);
    mp_die_walk(&function, visit_inlined, &walk);
}

/* A lambda's lines lie among those of the function that holds it. */
static bool visit_definition(void *context, Dwarf_Die *die, int tag)
{
    const struct declaration_walk *walk = context;
    const char *name = tag == DW_TAG_subprogram ? dwarf_diename(die) : NULL;
    if (name && !is_region(name) && !g_str_has_prefix(name, "operator()") &&
        !dwarf_hasattr(die, DW_AT_declaration) && !dwarf_hasattr_integrate(die, DW_AT_artificial)) {
        struct mp_source_position at = mp_declared_at(walk->scopes, *die);
        struct mp_source_frame frame = {mp_scopes_function_name(walk->scopes, *die), at.file,
                                        at.line};
        g_array_append_val(walk->declarations, frame);
    }
    return tag == DW_TAG_namespace;
}

static const GArray *definitions_in(struct mp_scopes *scopes, GHashTable *cache, Dwarf_Die *unit)
{
    struct declaration_walk walk = {scopes, g_hash_table_lookup(cache, unit->addr)};
    if (!walk.declarations) {
        walk.declarations = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
        mp_die_walk(unit, visit_definition, &walk);
        g_hash_table_insert(cache, unit->addr, walk.declarations);
    }
    return walk.declarations;
}

/* The last function that begins before the line. Of a template's instances, it is any one. */
static const char *function_at(const GArray *definitions, struct mp_source_position position)
{
    const struct mp_source_frame *last = NULL;
    for (guint i = 0; position.file && i < definitions->len; i++) {
        const struct mp_source_frame *one = &g_array_index(definitions, struct mp_source_frame, i);
        if ((int)one->line <= position.line && (!last || one->line > last->line) &&
            g_strcmp0(one->file, position.file) == 0)
            last = one;
    }
    return last ? last->function : NULL;
}

void mp_declarations_name_regions(struct mp_scopes *scopes, GHashTable *cache, uint64_t address,
                                  GArray *frames)
{
    struct mp_source_frame *all = (void *)frames->data;
    Dwarf_Die region, unit;
    if (!is_region(all[frames->len - 1].function) ||
        !mp_scopes_function(scopes, address, &region) || !mp_scopes_unit(scopes, address, &unit))
        return;
    const char *name =
        function_at(definitions_in(scopes, cache, &unit), mp_declared_at(scopes, region));
    if (!name)
        return;
    /* The region's body is inlined into a stub. */
    while (frames->len > 1 && is_region(all[frames->len - 2].function))
        g_array_set_size(frames, frames->len - 1);
    all[frames->len - 1].function = name;
}

GHashTable *mp_region_cache_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}
