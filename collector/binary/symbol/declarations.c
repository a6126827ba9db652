#include "binary/symbol/declarations.h"

#include <dwarf.h>

/* The attribute may come from another unit. Its index is then into that unit's list of files. */
struct mp_source_position mp_declared_at(struct mp_scopes *scopes, Dwarf_Die function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    int line;
    if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) || dwarf_decl_line(&function, &line))
        return (struct mp_source_position){0};
    return (struct mp_source_position){
        mp_scopes_path(scopes, &unit, dwarf_filesrc(files, index, NULL, NULL)), line};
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
