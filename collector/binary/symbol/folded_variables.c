/* Only one twin's variables may have locations. The parameters of another arrive in the same places
 * if they are of the same kinds, and the rest follows from tracing the code. */
#include "binary/symbol/folded_variables.h"

#include "binary/symbol/local_variables.h"

#include <dwarf.h>

/* In the order of the source, which a clone's own need not keep. */
static GArray *list_parameters(Dwarf_Die function)
{
    GArray *parameters = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    Dwarf_Die die;
    mp_die_follow(&function, DW_AT_abstract_origin);
    for (bool more = dwarf_child(&function, &die) == 0; more; more = mp_die_go_to_sibling(&die)) {
        if (dwarf_tag(&die) == DW_TAG_formal_parameter)
            g_array_append_val(parameters, die);
    }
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
    mp_die_follow(&variable, DW_AT_abstract_origin);
    for (*position = 0; *position < parameters->len; ++*position) {
        if (g_array_index(parameters, Dwarf_Die, *position).addr == variable.addr)
            return true;
    }
    return false;
}

GArray *mp_folded_variables(struct mp_scopes *scopes, struct mp_types *types,
                            const struct mp_folded_function *twin, uint64_t address)
{
    Dwarf_Die function = twin->die, code;
    if (twin->is_described && mp_scopes_code_of(scopes, &function, address, &code))
        return mp_variables_in(&code, address);
    if (!twin->is_described || !mp_scopes_function(scopes, address, &code))
        return mp_variables_in(NULL, address);
    g_autoptr(GArray) own = list_parameters(function);
    g_autoptr(GArray) located = list_parameters(code);
    GArray *homes = mp_variables_in(are_passed_alike(types, own, located) ? &code : NULL, address);
    size_t kept = 0;
    for (size_t i = 0, position; i < homes->len; i++) {
        struct mp_home home = g_array_index(homes, struct mp_home, i);
        /* Later on, a register may hold a parameter of one twin and a local variable of another. */
        if ((address == twin->fold->start || home.kind == MP_HOME_MEMORY) &&
            find_position(located, home.variable, &position)) {
            home.variable = g_array_index(own, Dwarf_Die, position);
            g_array_index(homes, struct mp_home, kept++) = home;
        }
    }
    return g_array_set_size(homes, kept);
}
