#include "binary/elf/cfi.h"

#include "binary/elf/eh_frame.h"
#include "memprof_arch.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

struct mp_frame_rules {
    Elf *elf;
    Dwarf_CFI *eh_frame;
    struct mp_isolated_section unnamed_eh_frame;
    GHashTable *by_address; /* to struct mp_frame_rule, or to NULL where there is none */
    struct {
        bool tried;
        struct mp_isolated_section section;
        Dwarf *dwarf;
    } debug_frame;
};

static void free_frame_rule(void *pointer)
{
    struct mp_frame_rule *rule = pointer;
    if (!rule)
        return;
    g_free(rule->cfa.operations);
    for (int i = 0; i < rule->register_count; i++)
        g_free(rule->registers[i].operations);
    g_free(rule);
}

struct mp_frame_rules *mp_frame_rules_open(Elf *elf)
{
    struct mp_frame_rules *rules = g_new0(struct mp_frame_rules, 1);
    rules->elf = elf;
    if (!mp_frame_section_is_named(elf)) {
        rules->unnamed_eh_frame = mp_frame_section_isolate_eh(elf);
        elf = rules->unnamed_eh_frame.elf;
    }
    rules->eh_frame = elf ? dwarf_getcfi_elf(elf) : NULL;
    rules->by_address = g_hash_table_new_full(NULL, NULL, NULL, free_frame_rule);
    return rules;
}

void mp_frame_rules_close(struct mp_frame_rules *rules)
{
    if (!rules)
        return;
    g_hash_table_unref(rules->by_address);
    dwarf_cfi_end(rules->eh_frame);
    dwarf_end(rules->debug_frame.dwarf);
    mp_isolated_section_close(&rules->debug_frame.section);
    mp_isolated_section_close(&rules->unnamed_eh_frame);
    g_free(rules);
}

static Dwarf_CFI *debug_frame(struct mp_frame_rules *rules)
{
    if (!rules->debug_frame.tried) {
        rules->debug_frame.tried = true;
        rules->debug_frame.section = mp_frame_section_isolate_debug(rules->elf);
        if (rules->debug_frame.section.elf)
            rules->debug_frame.dwarf =
                dwarf_begin_elf(rules->debug_frame.section.elf, DWARF_C_READ, NULL);
    }
    return rules->debug_frame.dwarf ? dwarf_getcfi(rules->debug_frame.dwarf) : NULL;
}

static bool fits_offset(Dwarf_Word offset)
{
    return (int64_t)offset == (int32_t)offset;
}

static struct mp_rule expression_rule(int kind, int number, const Dwarf_Op *operations,
                                      size_t count)
{
    count = count <= UINT16_MAX ? count : 0; /* an empty expression has no value */
    return (struct mp_rule){kind, number, count, 0,
                            g_memdup2(operations, count * sizeof *operations)};
}

static struct mp_rule cfa_rule(const Dwarf_Op *operations, size_t count)
{
    const Dwarf_Op *first = &operations[0];
    if (count == 1 && first->atom == DW_OP_bregx && first->number < MP_RIP &&
        fits_offset(first->number2))
        return (struct mp_rule){MP_RULE_OFFSET, first->number, .offset = (int32_t)first->number2};
    return expression_rule(MP_RULE_COMPUTED_VALUE, 0, operations, count);
}

static struct mp_rule register_rule(int number, const Dwarf_Op *operations, size_t count)
{
    const Dwarf_Op *last = &operations[count - 1];
    if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
        last->atom == DW_OP_plus_uconst && fits_offset(last->number))
        return (struct mp_rule){MP_RULE_OFFSET, number, .offset = (int32_t)last->number};
    if (last->atom == DW_OP_stack_value)
        return expression_rule(MP_RULE_COMPUTED_VALUE, number, operations, count - 1);
    return expression_rule(last->atom == DW_OP_regx ? MP_RULE_COMPUTED_VALUE : MP_RULE_SAVED_AT,
                           number, operations, count);
}

/* The caller's stack pointer is the CFA unless a rule says otherwise. */
static bool is_default_rule(int number, const Dwarf_Op *operations, size_t count)
{
    return number == MP_RSP && count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
           operations[1].atom == DW_OP_stack_value;
}

static struct mp_frame_rule *translate(Dwarf_Frame *frame)
{
    struct mp_frame_rule head = {0};
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_info(frame, NULL, NULL, &head.is_signal_frame) != MP_RIP ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || count == 0)
        return NULL;
    head.cfa = cfa_rule(operations, count);

    struct mp_rule registers[MP_RIP + 1];
    for (int number = 0; number <= MP_RIP; number++) {
        Dwarf_Op room[3];
        if (dwarf_frame_register(frame, number, room, &operations, &count) != 0)
            continue;
        if (count == 0 && number == MP_RIP)
            head.is_first_frame = operations != NULL;
        else if (count > 0 && !is_default_rule(number, operations, count))
            registers[head.register_count++] = register_rule(number, operations, count);
    }
    size_t register_bytes = head.register_count * sizeof *registers;
    struct mp_frame_rule *rule = g_malloc(sizeof head + register_bytes);
    *rule = head;
    memcpy(rule->registers, registers, register_bytes);
    return rule;
}

static struct mp_frame_rule *read_rule(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return NULL;
    struct mp_frame_rule *rule = translate(frame);
    free(frame);
    return rule;
}

const struct mp_frame_rule *mp_frame_rules_find(struct mp_frame_rules *rules, uint64_t address)
{
    void *key = GSIZE_TO_POINTER(address), *rule;
    if (g_hash_table_lookup_extended(rules->by_address, key, NULL, &rule))
        return rule;
    rule = read_rule(rules->eh_frame, address);
    /* Go, and C built without unwind tables, have .eh_frame for their start-up code at most. */
    if (!rule)
        rule = read_rule(debug_frame(rules), address);
    g_hash_table_insert(rules->by_address, key, rule);
    return rule;
}

bool mp_cfi_find_cfa(struct mp_image *image, uint64_t address, struct mp_cfa *cfa)
{
    const struct mp_frame_rule *rule = mp_frame_rules_find(mp_image_frame_rules(image), address);
    if (!rule || rule->cfa.kind != MP_RULE_OFFSET)
        return false;
    *cfa = (struct mp_cfa){rule->cfa.number, rule->cfa.offset};
    return true;
}
