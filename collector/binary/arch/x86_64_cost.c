/* x86_64_cost.c: what an instruction depends on and how long it takes, on a typical x86-64 core of
 * the 2020s. Makers differ by a cycle or two, which the model of a trace can bear. */
#include "binary/arch.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <string.h>

enum { FLAGS_BIT = 16, FIRST_VECTOR_BIT, FIRST_MASK_BIT = FIRST_VECTOR_BIT + 32 };

static uint64_t bit_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
        return UINT64_C(1) << (whole - ZYDIS_REGISTER_RAX);
    if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
        return UINT64_C(1) << (FIRST_VECTOR_BIT + whole - ZYDIS_REGISTER_ZMM0);
    if (name >= ZYDIS_REGISTER_K1 && name <= ZYDIS_REGISTER_K7)
        return UINT64_C(1) << (FIRST_MASK_BIT + name - ZYDIS_REGISTER_K0);
    return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_FLAGS ? UINT64_C(1) << FLAGS_BIT : 0;
}

/* By the mnemonic, without the v of AVX. The first match counts. */
static const struct {
    const char *pattern;
    float latency, divider;
} timings[] = {
    {"div", 14, 8},     {"idiv", 16, 9},      {"div?s", 11, 3.5F}, {"div?d", 13, 5},
    {"sqrt?s", 14, 5},  {"sqrt?d", 20, 8},    {"*mul*", 3.3F, 0},  {"f*", 4, 0},
    {"add??", 3.3F, 0}, {"sub??", 3.3F, 0},   {"cvt*", 5, 0},      {"*comis?", 4, 0},
    {"min??", 2, 0},    {"max??", 2, 0},      {"round*", 5, 0},    {"*movmsk*", 4, 0},
    {"kmov?", 3, 0},    {"movd", 2, 0},       {"movq", 2, 0},      {"perm*", 3, 0},
    {"extract*", 3, 0}, {"pcmp?str?", 10, 3}, {"aes*", 4, 0},      {"pclmul*", 5, 0},
    {"crc32", 3, 0},    {"pdep", 3, 0},       {"pext*", 3, 0},     {"??cnt", 2, 0},
    {"bs?", 3, 0},      {"rdtsc", 30, 30},    {"pop", 0, 0},       {"mov", 0, 0},
    {"mov?p?", 0, 0},   {"movdq*", 0, 0},
};

static void find_timing(const ZydisDecodedInstruction *info, struct mp_instruction_cost *cost)
{
    const char *mnemonic = ZydisMnemonicGetString(info->mnemonic);
    mnemonic += info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY && *mnemonic == 'v';
    cost->latency_cycles = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(timings); i++) {
        if (g_pattern_match_simple(timings[i].pattern, mnemonic)) {
            cost->latency_cycles = timings[i].latency;
            cost->divider_cycles = timings[i].divider;
            return;
        }
    }
}

/* The CPU knows that x ^ x and x - x need no x. */
static bool is_zeroing(const ZydisDecodedInstruction *info, const ZydisDecodedOperand *operands)
{
    const char *mnemonic = ZydisMnemonicGetString(info->mnemonic);
    int last = info->operand_count_visible - 1;
    return last > 0 && (strstr(mnemonic, "xor") || info->mnemonic == ZYDIS_MNEMONIC_SUB) &&
           operands[last].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[last - 1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[last].reg.value == operands[last - 1].reg.value;
}

static void add_operand(const ZydisDecodedOperand *operand, struct mp_instruction_cost *cost)
{
    /* The CPU follows what pushes and pops do to the stack pointer without waiting. */
    bool is_hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        uint64_t used = bit_of(operand->mem.base) | bit_of(operand->mem.index);
        *(operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? &cost->reads : &cost->address_reads) |= used;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
               !(is_hidden && operand->reg.value == ZYDIS_REGISTER_RSP)) {
        uint64_t bit = bit_of(operand->reg.value);
        bool reads = operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ) ||
                     (operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE && bit >> FLAGS_BIT != 1);
        cost->reads |= reads ? bit : 0;
        cost->writes |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit : 0;
    }
}

bool mp_instruction_cost(const uint8_t *bytes, size_t size, struct mp_instruction_cost *cost)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &info, operands)))
        return false;
    ZydisInstructionCategory category = info.meta.category;
    *cost = (struct mp_instruction_cost){
        .is_predicted = info.meta.branch_type && category != ZYDIS_CATEGORY_RET,
        .fuses = category == ZYDIS_CATEGORY_COND_BR,
        .locked = info.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                  (info.mnemonic == ZYDIS_MNEMONIC_XCHG && info.raw.modrm.mod != 3 &&
                   info.attributes & ZYDIS_ATTRIB_HAS_MODRM)};
    /* A repeated copy moves whole lines, and does not wait for its own pointers. */
    if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_STRINGOP)
        return true;
    find_timing(&info, cost);
    for (int i = 0; i < info.operand_count; i++)
        add_operand(&operands[i], cost);
    cost->is_vector = cost->writes >> FIRST_VECTOR_BIT && cost->latency_cycles > 0;
    if (is_zeroing(&info, operands))
        cost->reads = 0;
    return true;
}

void mp_arch_flush_line(const void *address)
{
    __builtin_ia32_clflush(address);
}
