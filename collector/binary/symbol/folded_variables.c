/* Often only one of the folded functions has locations for its variables. Another's parameters
 * arrive in the same places if they are of the same kinds. Type inference traces the rest. */
#include "binary/symbol/folded_variables.h"

#include "binary/symbol/local_variables.h"

#include <dwarf.h>

static bool visit_parameter(void *parameters, Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_formal_parameter)
        g_array_append_val(parameters, *die);
    return false;
}

/* In the order of the source. A clone may list its own in another order. */
static GArray *list_parameters(Dwarf_Die function)
{
    GArray *parameters = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    mp_die_follow(&function, DW_AT_abstract_origin);
    mp_die_walk(&function, visit_parameter, parameters);
    return parameters;
}

static bool are_passed_alike(struct mp_types *types, GArray *these, GArray *those)
{
    for (size_t i = 0; i < MIN(these->len, those->len); i++) {
        const struct mp_type *a = mp_types_of(types, &g_array_index(these, Dwarf_Die, i));
        const struct mp_type *b = mp_types_of(types, &g_array_index(those, Dwarf_Die, i));
        if (!a || !b || a->kind != b->kind || a->bytes != b->bytes)
            return false;
    }
    return these->len == those->len;
}

/* False unless the variable is one of the parameters. */
static bool find_position(const GArray *parameters, Dwarf_Die variable, size_t *position)
{
    for (*position = 0; *position < parameters->len; ++*position) {
        if (g_array_index(parameters, Dwarf_Die, *position).addr == mp_die_origin(variable))
            return true;
    }
    return false;
}

GArray *mp_folded_variables(struct mp_scopes *scopes, struct mp_types *types,
                            const struct mp_folded_function *folded, uint64_t address)
{
    Dwarf_Die function = folded->die, code;
    if (folded->is_described && mp_scopes_code_of(scopes, &function, address, &code))
        return mp_variables_in(&code, address);
    if (!folded->is_described || !mp_scopes_function(scopes, address, &code))
        return mp_variables_in(NULL, address);
    g_autoptr(GArray) own = list_parameters(function);
    g_autoptr(GArray) located = list_parameters(code);
    GArray *places = mp_variables_in(are_passed_alike(types, own, located) ? &code : NULL, address);
    size_t kept = 0;
    for (size_t i = 0, position; i < places->len; i++) {
        struct mp_variable_place place = g_array_index(places, struct mp_variable_place, i);
        /* Past the start, a register may hold one function's parameter but another's local. */
        if ((address == folded->fold->start || place.kind == MP_VARIABLE_MEMORY) &&
            find_position(located, place.variable, &position)) {
            place.variable = g_array_index(own, Dwarf_Die, position);
            g_array_index(places, struct mp_variable_place, kept++) = place;
        }
    }
    return g_array_set_size(places, kept);
}
