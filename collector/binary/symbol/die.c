#include "binary/symbol/die.h"

#include "binary/symbol/demangle.h"
#include "binary/symbol/spans.h"

#include <dwarf.h>

enum { MAX_WALK_DEPTH = 64 };

bool mp_die_follow(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute reference;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, attribute, &reference), &target))
        return false;
    *die = target;
    return true;
}

void *mp_die_origin(Dwarf_Die die)
{
    mp_die_follow(&die, DW_AT_abstract_origin);
    return die.addr;
}

Dwarf_Die *mp_die_copy(const Dwarf_Die *die)
{
    return g_memdup2(die, sizeof *die);
}

const char *mp_die_mangled_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    return name && mp_is_mangled(name) ? name : NULL;
}

bool mp_die_add_ranges(Dwarf_Die *die, GArray *spans, size_t value)
{
    size_t before = spans->len;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (start > 1) /* linkers move the code that they discard to 0 or 1 */
            mp_spans_add(spans, start, end, value);
    }
    return spans->len > before;
}

/* A list of children ends with a zero byte, which has no tag. */
bool mp_die_next(Dwarf_Die *die, uint8_t **end)
{
    Dwarf_Die next = {.addr = *end ? *end + 1 : NULL, .cu = die->cu};
    int status = *end ? dwarf_tag(&next) == 0 : dwarf_siblingof(die, &next);
    /* A damaged sibling link could lead backwards. */
    bool leads_on = status >= 0 && (uintptr_t)next.addr > (uintptr_t)die->addr;
    *end = leads_on && status > 0 ? next.addr : NULL;
    if (leads_on && status == 0)
        *die = next;
    return leads_on && status == 0;
}

/* Returns where the children end, as mp_die_next takes it.
 * NOLINTNEXTLINE(misc-no-recursion): bounded by depth */
static uint8_t *walk(Dwarf_Die *parent, mp_die_visitor *visit, void *context, int depth)
{
    Dwarf_Die die;
    uint8_t *end = NULL;
    for (bool more = dwarf_child(parent, &die) == 0; more; more = mp_die_next(&die, &end)) {
        if (visit(context, &die, dwarf_tag(&die)) && depth < MAX_WALK_DEPTH)
            end = walk(&die, visit, context, depth + 1);
    }
    return end;
}

void mp_die_walk(Dwarf_Die *parent, mp_die_visitor *visit, void *context)
{
    walk(parent, visit, context, 0);
}

bool mp_unit_list_next(struct mp_unit_list *list, Dwarf_Die *unit)
{
    while (!list->has_ended &&
           dwarf_get_units(list->dwarf, list->last, &list->last, NULL, NULL, unit, NULL) == 0) {
        if (unit->addr) /* libdw gives no DIE for a kind of unit that it does not know */
            return true;
    }
    list->has_ended = true;
    return false;
}
