/* x86_64_make_forms.c: prints the tables that preload/arch/x86_64_forms.h declares. A form stops a
 * trace unless it is positively known to be safe. */
#include "arch/x86_64_forms.h"
#include "memprof_trace.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <stdio.h>

/* The fields that select a row. */
struct row_prefix {
    ZydisInstructionEncoding encoding;
    unsigned map, pp, length;
    bool is_16_bit, w;
};

struct specimen {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static ZydisDecoder decoder;

static uint8_t *encode_prefix(uint8_t *at, const struct row_prefix *row, unsigned fields)
{
    unsigned rxb =
        !!(fields & MP_USES_R) << 2 | !!(fields & MP_USES_X) << 1 | !!(fields & MP_USES_B);
    unsigned vvvv = !!(fields & MP_USES_UPPER_V) << 3 | (fields & MP_USES_V ? 7 : 0);
    unsigned middle = (unsigned)row->w << 7 | (vvvv ^ 15) << 3 | row->pp;
    if (row->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX) {
        *at++ = 0xc4;
        *at++ = (rxb ^ 7) << 5 | row->map;
        *at++ = middle | row->length << 2;
    } else if (row->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX) {
        *at++ = 0x62;
        *at++ = (rxb ^ 7) << 5 | !(fields & MP_USES_HIGH_R) << 4 | row->map;
        *at++ = middle | 4;
        *at++ = !!(fields & MP_USES_ZEROING) << 7 | row->length << 4 |
                !(fields & MP_USES_HIGH_V) << 3 | !!(fields & (MP_USES_MASK | MP_USES_ZEROING));
    } else {
        if (row->is_16_bit)
            *at++ = 0x66;
        if (row->pp)
            *at++ = row->pp == 1 ? 0xf3 : 0xf2;
        *at++ = 0x40 | row->w << 3 | rxb;
        if (row->map)
            *at++ = 0x0f;
        if (row->map > 1)
            *at++ = row->map == 2 ? 0x38 : 0x3a;
    }
    return at;
}

/* A memory operand gets a one-byte displacement of 1, which shows its scale. */
static bool decode(const struct row_prefix *row, unsigned opcode, unsigned modrm, unsigned fields,
                   struct specimen *specimen)
{
    uint8_t bytes[2 * ZYDIS_MAX_INSTRUCTION_LENGTH] = {0};
    uint8_t *at = encode_prefix(bytes, row, fields);
    at[0] = opcode;
    at[1] = modrm;
    at[2] = 1;
    const ZydisDecodedInstruction *info = &specimen->info;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, sizeof bytes, &specimen->info,
                                             specimen->operands)))
        return false;
    /* The opcode may have been taken for another prefix. */
    int rest = (info->attributes & ZYDIS_ATTRIB_HAS_MODRM ? 1 : 0) + info->raw.disp.size / 8 +
               info->raw.imm[0].size / 8;
    return info->encoding == row->encoding && info->opcode_map == row->map &&
           info->opcode == opcode && info->length == at + 1 - bytes + rest;
}

/* MP_FEATURE_COUNT for the sets that are left out. */
static enum mp_feature feature_of(const ZydisDecodedInstruction *info)
{
    static const char *const sets[MP_FEATURE_COUNT] = {
        [MP_FEATURE_BASE] =
            "I86 I186 I386 I486REAL PENTIUMREAL LONGMODE CMOV SSE SSE2 SSEMXCSR LZCNT",
        [MP_FEATURE_SSE4] = "SSE3 SSSE3 SSE4 SSE42 POPCNT CMPXCHG16B",
        [MP_FEATURE_AES] = "AES PCLMULQDQ",
        [MP_FEATURE_AVX] = "AVX",
        [MP_FEATURE_AVX2] = "AVX2 FMA F16C BMI1 BMI2 MOVBE AVXAES",
        [MP_FEATURE_ADX] = "ADOX_ADCX",
        [MP_FEATURE_SHA] = "SHA",
        [MP_FEATURE_AVX512] = "AVX512F_* AVX512BW_* AVX512CD_* AVX512DQ_*",
        [MP_FEATURE_AVX512_VBMI2] = "AVX512_VBMI* AVX512_VNNI_* AVX512_BITALG_* AVX512_VPOPCNTDQ_*",
    };
    static GStrv patterns[MP_FEATURE_COUNT];
    for (enum mp_feature feature = 0; feature < MP_FEATURE_COUNT; feature++) {
        if (!patterns[feature])
            patterns[feature] = g_strsplit(sets[feature], " ", 0);
        for (char **pattern = patterns[feature]; *pattern; pattern++) {
            if (g_pattern_match_simple(*pattern, ZydisISASetGetString(info->meta.isa_set)))
                return feature;
        }
    }
    return MP_FEATURE_COUNT;
}

static bool is_plain_operand(const ZydisDecodedInstruction *info,
                             const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM &&
               operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->size >= 8 &&
               operand->size <= 8 * MP_TRACE_LINE_BYTES;
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (ZydisRegisterGetClass(operand->reg.value)) {
    case ZYDIS_REGCLASS_GPR8 ... ZYDIS_REGCLASS_GPR64:
    case ZYDIS_REGCLASS_XMM ... ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_MASK:
    case ZYDIS_REGCLASS_FLAGS:
        return true;
    default: /* such as the time stamp counter, and the control word for floating point */
        return info->mnemonic == ZYDIS_MNEMONIC_RDTSC ||
               (operand->reg.value == ZYDIS_REGISTER_MXCSR &&
                operand->actions == ZYDIS_OPERAND_ACTION_READ);
    }
}

/* Whether it can only change registers and its one memory operand, and cannot fault. */
static bool is_harmless(const struct specimen *specimen)
{
    const ZydisDecodedInstruction *info = &specimen->info;
    for (int i = 0; i < info->operand_count; i++) {
        if (!is_plain_operand(info, &specimen->operands[i]))
            return false;
    }
    /* A newer CPU may give a meaning to a prefix that older ones ignore. */
    for (int i = 0; i < info->raw.prefix_count; i++) {
        if ((info->raw.prefixes[i].value | 1) == 0xf3 &&
            info->raw.prefixes[i].type != ZYDIS_PREFIX_TYPE_MANDATORY)
            return false;
    }
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_BITBYTE: /* a bit number in a register reaches beyond the operand */
        return specimen->operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY ||
               specimen->operands[1].type != ZYDIS_OPERAND_TYPE_REGISTER;
    case ZYDIS_CATEGORY_SYSTEM:
        return info->mnemonic == ZYDIS_MNEMONIC_RDTSC;
    case ZYDIS_CATEGORY_FLAGOP:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_MISC: /* fences, pause, cpuid and ud2 */
    case ZYDIS_CATEGORY_MMX:
        return false;
    default:
        return !(info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) &&
               !strstr(ZydisMnemonicGetString(info->mnemonic), "ldmxcsr");
    }
}

static enum mp_action control_action(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        return info->opcode_map == 0 ? MP_ACTION_PUSH : MP_ACTION_STOP;
    case ZYDIS_MNEMONIC_POP:
        return info->opcode_map == 0 && info->opcode != 0x8f ? MP_ACTION_POP : MP_ACTION_STOP;
    case ZYDIS_MNEMONIC_LEAVE:
        return MP_ACTION_LEAVE;
    case ZYDIS_MNEMONIC_JMP:
        return MP_ACTION_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return MP_ACTION_CALL;
    case ZYDIS_MNEMONIC_RET:
        return info->raw.imm[0].size ? MP_ACTION_STOP : MP_ACTION_RETURN;
    default:
        return info->opcode >> 4 == (info->opcode_map ? 8 : 7) ? MP_ACTION_JUMP_IF : MP_ACTION_STOP;
    }
}

static enum mp_action string_action(const ZydisDecodedInstruction *info)
{
    if ((info->opcode | 1) == 0xa5)
        return MP_ACTION_COPY_STRING;
    return (info->opcode | 1) == 0xab ? MP_ACTION_FILL_STRING : MP_ACTION_STOP;
}

static enum mp_action action_of(const struct row_prefix *row, const struct specimen *specimen)
{
    const ZydisDecodedInstruction *info = &specimen->info;
    bool is_legacy = row->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    switch (is_legacy ? info->meta.category : ZYDIS_CATEGORY_INVALID) {
    case ZYDIS_CATEGORY_WIDENOP: /* AMD rejects 0F 0D with a register */
        return info->opcode == 0x0d ? MP_ACTION_STOP : MP_ACTION_NOTHING;
    case ZYDIS_CATEGORY_PREFETCH:
        return MP_ACTION_PREFETCH;
    case ZYDIS_CATEGORY_STRINGOP:
        return row->pp == 2 ? MP_ACTION_STOP : string_action(info);
    default:
        break;
    }
    if (info->mnemonic == ZYDIS_MNEMONIC_LEA)
        return MP_ACTION_LOAD_ADDRESS;
    if (is_legacy &&
        (info->meta.branch_type || info->mnemonic == ZYDIS_MNEMONIC_LEAVE ||
         info->meta.category == ZYDIS_CATEGORY_PUSH || info->meta.category == ZYDIS_CATEGORY_POP))
        return info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || (row->is_16_bit && !row->w)
                   ? MP_ACTION_STOP
                   : control_action(info);
    if (feature_of(info) == MP_FEATURE_COUNT || !is_harmless(specimen))
        return MP_ACTION_STOP;
    if (info->mnemonic == ZYDIS_MNEMONIC_XCHG && info->raw.modrm.mod == 1)
        return MP_ACTION_LOCKED;
    if (info->mnemonic != ZYDIS_MNEMONIC_DIV && info->mnemonic != ZYDIS_MNEMONIC_IDIV)
        return MP_ACTION_NATIVE;
    return info->operand_width == 8               ? MP_ACTION_STOP
           : info->mnemonic == ZYDIS_MNEMONIC_DIV ? MP_ACTION_DIVIDE
                                                  : MP_ACTION_DIVIDE_SIGNED;
}

static void describe_memory(const struct specimen *specimen, struct mp_form *form)
{
    for (int i = 0; i < specimen->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &specimen->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
            continue;
        form->displacement_scale = (uint8_t)operand->mem.disp.value;
        if (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM)
            continue;
        form->operand_bytes = operand->size / 8;
        form->access = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? MP_STEP_LOAD : 0) |
                       (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? MP_STEP_STORE : 0);
        /* These keep the bytes that their mask leaves out. */
        if (strstr(ZydisMnemonicGetString(specimen->info.mnemonic), "maskmov"))
            form->access |= MP_STEP_LOAD;
    }
}

static void describe(const struct row_prefix *row, unsigned opcode, unsigned index,
                     struct mp_form *form)
{
    unsigned modrm = (index < 8 ? 0x40 : 0xc0) | index % 8 << 3;
    struct specimen plain, varied;
    enum mp_action action =
        decode(row, opcode, modrm, 0, &plain) ? action_of(row, &plain) : MP_ACTION_STOP;
    /* In a few groups, ModRM.rm selects the instruction too. */
    for (unsigned rm = 1; action && index >= 8 && rm < 8; rm++) {
        if (!decode(row, opcode, modrm | rm, 0, &varied) ||
            varied.info.mnemonic != plain.info.mnemonic)
            return;
    }
    if (!action)
        return;
    bool is_native = action >= MP_ACTION_NATIVE && action <= MP_ACTION_DIVIDE_SIGNED;
    form->action = action;
    form->feature = is_native ? feature_of(&plain.info) : MP_FEATURE_BASE;
    form->operand_bytes = plain.info.operand_width / 8;
    form->immediate_bytes = plain.info.raw.imm[0].size / 8;
    form->has_modrm = plain.info.attributes & ZYDIS_ATTRIB_HAS_MODRM;
    describe_memory(&plain, form);
    for (unsigned field = 1; field <= MP_USES_LAST; field *= 2) {
        if (decode(row, opcode, modrm, field, &varied) && action_of(row, &varied) == action)
            form->allowed_fields |= field;
    }
}

/* The distinct entries of an array, as C text. */
struct interned_table {
    GHashTable *indexes;
    GString *text;
};

/* Takes over the entry. */
static unsigned intern(struct interned_table *table, char *entry)
{
    void *index;
    if (g_hash_table_lookup_extended(table->indexes, entry, NULL, &index)) {
        g_free(entry);
    } else {
        index = GUINT_TO_POINTER(g_hash_table_size(table->indexes));
        g_hash_table_insert(table->indexes, entry, index);
        g_string_append_printf(table->text, "{%s},\n", entry);
    }
    return GPOINTER_TO_UINT(index);
}

static struct interned_table forms, groups;

static void print_row(unsigned number, struct row_prefix row)
{
    printf("[%u] = {", number);
    for (unsigned opcode = 0; opcode < 256; opcode++) {
        GString *group = g_string_new(NULL);
        for (unsigned index = 0; index < MP_GROUP_FORMS; index++) {
            struct mp_form form = {0};
            describe(&row, opcode, index, &form);
            unsigned id =
                !form.action
                    ? 0
                    : intern(&forms, g_strdup_printf("%u,%u,%u,%u,%u,%u,%u,%u", form.allowed_fields,
                                                     form.action, form.feature, form.operand_bytes,
                                                     form.access, form.immediate_bytes,
                                                     form.displacement_scale, form.has_modrm));
            g_string_append_printf(group, "%u,", id);
        }
        printf("%u,", intern(&groups, g_string_free(group, FALSE)));
    }
    puts("},");
}

static void print_rows(unsigned map, unsigned pp, bool w)
{
    for (unsigned is_16_bit = 0; pp < 3 && is_16_bit < 2; is_16_bit++)
        print_row(mp_legacy_row(map, pp, is_16_bit, w),
                  (struct row_prefix){ZYDIS_INSTRUCTION_ENCODING_LEGACY, map, pp, 0, is_16_bit, w});
    for (unsigned l = 0; map && l < 2; l++)
        print_row(mp_vex_row(map, pp, w, l),
                  (struct row_prefix){ZYDIS_INSTRUCTION_ENCODING_VEX, map, pp, l, false, w});
    for (unsigned llb = 0; map && llb < 8; llb++)
        print_row(mp_evex_row(map, pp, w, llb),
                  (struct row_prefix){ZYDIS_INSTRUCTION_ENCODING_EVEX, map, pp, llb, false, w});
}

int main(void)
{
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    /* These lie among the opcodes that do nothing, and may be taken as such. */
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_CET, ZYAN_FALSE);
    forms = (struct interned_table){g_hash_table_new(g_str_hash, g_str_equal), g_string_new(NULL)};
    groups = (struct interned_table){g_hash_table_new(g_str_hash, g_str_equal), g_string_new(NULL)};
    intern(&forms, g_strdup("0"));

    puts(
        "#include \"arch/x86_64_forms.h\"\nconst uint16_t mp_opcode_groups[MP_FORM_ROWS][256] = {");
    for (unsigned row = 0; row < 4 * 4 * 2; row++)
        print_rows(row / 8, row / 2 % 4, row % 2);
    printf("};\nconst uint16_t mp_group_forms[][MP_GROUP_FORMS] = {\n%s};\n"
           "const struct mp_form mp_forms[] = {\n%s};\n",
           groups.text->str, forms.text->str);
    return fflush(stdout) != 0;
}
