/* x86_64_decode.c: turns what Zydis decodes into a struct mp_instruction. */
#include "binary/arch/x86_64_flags.h"
#include "binary/decode/instruction.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <string.h>

struct zydis_instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static int8_t register_number(ZydisRegister name)
{
    static const int8_t in_encoding_order[] = {MP_RAX, MP_RCX, MP_RDX, MP_RBX, MP_RSP, MP_RBP,
                                               MP_RSI, MP_RDI, MP_R8,  MP_R9,  MP_R10, MP_R11,
                                               MP_R12, MP_R13, MP_R14, MP_R15};
    if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_EIP)
        return MP_RIP;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return MP_NO_REGISTER;
    return in_encoding_order[whole - ZYDIS_REGISTER_RAX];
}

static bool is_general(int number)
{
    return number != MP_NO_REGISTER && number != MP_RIP;
}

static unsigned register_bit(int number)
{
    return is_general(number) ? 1U << number : 0;
}

static enum mp_operation operation_of_category(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return MP_OP_NOP;
    case ZYDIS_CATEGORY_CMOV:
        return MP_OP_MOVE_IF;
    case ZYDIS_CATEGORY_SETCC:
        return MP_OP_SET_IF;
    case ZYDIS_CATEGORY_STRINGOP:
        return MP_OP_STRING;
    case ZYDIS_CATEGORY_COND_BR:
        return info->mnemonic == ZYDIS_MNEMONIC_XEND ? MP_OP_OTHER : MP_OP_JUMP_IF;
    case ZYDIS_CATEGORY_RET:
        return MP_OP_RETURN;
    default:
        return MP_OP_OTHER;
    }
}

static enum mp_operation operation_of(const ZydisDecodedInstruction *info)
{
    static const uint8_t by_mnemonic[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
        [ZYDIS_MNEMONIC_MOV] = MP_OP_MOVE,          [ZYDIS_MNEMONIC_MOVZX] = MP_OP_MOVE,
        [ZYDIS_MNEMONIC_MOVSX] = MP_OP_SIGN_EXTEND, [ZYDIS_MNEMONIC_MOVSXD] = MP_OP_SIGN_EXTEND,
        [ZYDIS_MNEMONIC_CDQE] = MP_OP_SIGN_EXTEND,  [ZYDIS_MNEMONIC_LEA] = MP_OP_LOAD_ADDRESS,
        [ZYDIS_MNEMONIC_ADD] = MP_OP_ADD,           [ZYDIS_MNEMONIC_INC] = MP_OP_ADD,
        [ZYDIS_MNEMONIC_SUB] = MP_OP_SUBTRACT,      [ZYDIS_MNEMONIC_DEC] = MP_OP_SUBTRACT,
        [ZYDIS_MNEMONIC_NEG] = MP_OP_SUBTRACT,      [ZYDIS_MNEMONIC_CMP] = MP_OP_SUBTRACT,
        [ZYDIS_MNEMONIC_IMUL] = MP_OP_MULTIPLY,     [ZYDIS_MNEMONIC_AND] = MP_OP_AND,
        [ZYDIS_MNEMONIC_TEST] = MP_OP_AND,          [ZYDIS_MNEMONIC_OR] = MP_OP_OR,
        [ZYDIS_MNEMONIC_XOR] = MP_OP_XOR,           [ZYDIS_MNEMONIC_NOT] = MP_OP_XOR,
        [ZYDIS_MNEMONIC_SHL] = MP_OP_SHIFT_LEFT,    [ZYDIS_MNEMONIC_SHLX] = MP_OP_SHIFT_LEFT,
        [ZYDIS_MNEMONIC_SHR] = MP_OP_SHIFT_RIGHT,   [ZYDIS_MNEMONIC_SHRX] = MP_OP_SHIFT_RIGHT,
        [ZYDIS_MNEMONIC_SAR] = MP_OP_SHIFT_SIGNED,  [ZYDIS_MNEMONIC_SARX] = MP_OP_SHIFT_SIGNED,
        [ZYDIS_MNEMONIC_PUSH] = MP_OP_PUSH,         [ZYDIS_MNEMONIC_PUSHFQ] = MP_OP_PUSH,
        [ZYDIS_MNEMONIC_POP] = MP_OP_POP,           [ZYDIS_MNEMONIC_POPFQ] = MP_OP_POP,
        [ZYDIS_MNEMONIC_LEAVE] = MP_OP_LEAVE,       [ZYDIS_MNEMONIC_SYSCALL] = MP_OP_SYSTEM_CALL,
        [ZYDIS_MNEMONIC_JMP] = MP_OP_JUMP,          [ZYDIS_MNEMONIC_CALL] = MP_OP_CALL,
        [ZYDIS_MNEMONIC_UD2] = MP_OP_TRAP,          [ZYDIS_MNEMONIC_HLT] = MP_OP_TRAP,
        [ZYDIS_MNEMONIC_INT3] = MP_OP_TRAP,
    };
    if (info->mnemonic == ZYDIS_MNEMONIC_IMUL && info->operand_count_visible == 1)
        return MP_OP_OTHER; /* its result is twice as wide */
    enum mp_operation operation = by_mnemonic[info->mnemonic];
    return operation != MP_OP_OTHER ? operation : operation_of_category(info);
}

static struct mp_operand convert_operand(const ZydisDecodedOperand *operand,
                                         struct mp_instruction *instruction)
{
    struct mp_operand converted = {MP_OPERAND_OTHER, 0,
                                   operand->size <= 64 ? operand->size / 8 : 0};
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        instruction->immediate = operand->imm.value.u;
        return (struct mp_operand){MP_OPERAND_IMMEDIATE, 0, 8};
    }
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        converted.kind = MP_OPERAND_MEMORY;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = operand->reg.value;
        bool is_high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
        if (is_general(register_number(name)) && !is_high_byte) {
            converted.kind = MP_OPERAND_REGISTER;
            converted.number = register_number(name);
        }
    }
    return converted;
}

/* Gives the one-operand forms the constant that they imply. */
static void convert_arithmetic(const struct zydis_instruction *decoded,
                               struct mp_instruction *instruction)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    int count = decoded->info.operand_count_visible;
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    struct mp_operand first = convert_operand(&operands[0], instruction);
    struct mp_operand constant = {MP_OPERAND_IMMEDIATE, 0, 8};
    if (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        instruction->result = first;
    if (count >= 2) {
        instruction->left = convert_operand(&operands[count - 2], instruction);
        instruction->right = convert_operand(&operands[count - 1], instruction);
    } else if (mnemonic == ZYDIS_MNEMONIC_NEG) {
        instruction->left = constant;
        instruction->right = first;
    } else {
        instruction->left = first;
        instruction->right = constant;
        instruction->immediate = mnemonic == ZYDIS_MNEMONIC_NOT ? UINT64_MAX : 1;
    }
}

static void convert_operands(const struct zydis_instruction *decoded,
                             struct mp_instruction *instruction)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    bool has_visible = decoded->info.operand_count_visible > 0;
    switch (instruction->operation) {
    case MP_OP_MOVE ... MP_OP_LOAD_ADDRESS:
        instruction->result = convert_operand(&operands[0], instruction);
        instruction->left = convert_operand(&operands[1], instruction);
        break;
    case MP_OP_ADD ... MP_OP_MOVE_IF:
        convert_arithmetic(decoded, instruction);
        break;
    case MP_OP_SET_IF:
    case MP_OP_POP:
        if (has_visible)
            instruction->result = convert_operand(&operands[0], instruction);
        break;
    case MP_OP_PUSH:
    case MP_OP_JUMP ... MP_OP_RETURN:
        if (has_visible && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
            operands[0].imm.is_relative)
            instruction->target = mp_instruction_end(instruction) + operands[0].imm.value.u;
        else if (has_visible)
            instruction->left = convert_operand(&operands[0], instruction);
        break;
    default:
        break;
    }
}

static enum mp_addressing addressing_of(const struct zydis_instruction *decoded,
                                        const ZydisDecodedOperand *operand)
{
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        return MP_ADDRESSING_VECTOR;
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        return MP_ADDRESSING_FLAT;
    ZydisMnemonic mnemonic = decoded->info.mnemonic;
    bool tests_bit = mnemonic >= ZYDIS_MNEMONIC_BT && mnemonic <= ZYDIS_MNEMONIC_BTS;
    if (mnemonic == ZYDIS_MNEMONIC_XLAT ||
        (tests_bit && decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER))
        return MP_ADDRESSING_IRREGULAR;
    if (operand->mem.segment == ZYDIS_REGISTER_FS)
        return MP_ADDRESSING_THREAD;
    return operand->mem.segment == ZYDIS_REGISTER_GS ? MP_ADDRESSING_OTHER_BASE
                                                     : MP_ADDRESSING_FLAT;
}

static uint8_t direction_of(const struct zydis_instruction *decoded,
                            const ZydisDecodedOperand *operand)
{
    ZydisInstructionCategory category = decoded->info.meta.category;
    if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
        category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_PREFETCHWT1 ||
        category == ZYDIS_CATEGORY_CLDEMOTE || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
        operand->mem.type == ZYDIS_MEMOP_TYPE_MIB)
        return 0;
    return (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? MP_DIRECTION_LOAD : 0) |
           (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? MP_DIRECTION_STORE : 0);
}

static struct mp_memory_operand convert_memory(const struct zydis_instruction *decoded,
                                               const ZydisDecodedOperand *operand)
{
    struct mp_memory_operand memory = {
        .displacement = operand->mem.disp.value,
        .base = register_number(operand->mem.base),
        .index = register_number(operand->mem.index),
        .scale = operand->mem.scale,
        .addressing = addressing_of(decoded, operand),
        .direction = direction_of(decoded, operand),
        .is_32_bit = decoded->info.address_width == 32,
        .size_bytes = operand->size / 8,
    };
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        (memory.base == MP_RSP || memory.base == MP_RBP)) {
        memory.is_32_bit = false; /* linkers pad calls with the address-size prefix */
        memory.displacement = memory.direction == MP_DIRECTION_STORE ? -memory.size_bytes : 0;
    }
    return memory;
}

static void convert_effects(const struct zydis_instruction *decoded,
                            struct mp_instruction *instruction)
{
    instruction->memory.base = instruction->memory.index = MP_NO_REGISTER;
    /* Backwards, so that the first memory operand, which is the explicit one, prevails. */
    for (int i = decoded->info.operand_count - 1; i >= 0; i--) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            instruction->memory = convert_memory(decoded, operand);
            if (instruction->operation == MP_OP_STRING)
                instruction->written_registers |= register_bit(instruction->memory.base);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            instruction->written_registers |= register_bit(register_number(operand->reg.value));
        }
    }
    if (instruction->operation == MP_OP_SYSTEM_CALL || decoded->info.mnemonic == ZYDIS_MNEMONIC_INT)
        instruction->written_registers |= 1U << MP_RAX;
    const ZydisAccessedFlags *flags = decoded->info.cpu_flags;
    if (flags)
        instruction->written_flags =
            flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
}

static uint8_t condition_of(const ZydisDecodedInstruction *info)
{
    bool is_short_jump = (info->opcode & 0xf0) == 0x70;
    bool has_code = info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
                    (is_short_jump || info->opcode_map == ZYDIS_OPCODE_MAP_0F);
    return has_code ? info->opcode & 0x0f : MP_CONDITION_OTHER;
}

static bool fuses_with_jump(const struct mp_instruction *instruction)
{
    enum mp_operation operation = instruction->operation;
    return (operation == MP_OP_ADD || operation == MP_OP_SUBTRACT ||
            (operation >= MP_OP_AND && operation <= MP_OP_XOR)) &&
           instruction->result.kind != MP_OPERAND_MEMORY;
}

/* Moves, shuffles and bitwise operations serve for elements of any size. */
static uint8_t element_bytes_of(const struct zydis_instruction *decoded)
{
    static const char *const arithmetic[] = {"add", "sub", "mul", "div",
                                             "min", "max", "cmp", "sad"};
    const ZydisDecodedOperand *source =
        &decoded->operands[MAX(decoded->info.operand_count_visible, 2) - 1];
    source -= source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (decoded->info.operand_count_visible < 2 || source->element_count < 2)
        return 0;
    const char *name = ZydisMnemonicGetString(decoded->info.mnemonic);
    for (size_t i = 0; i < sizeof arithmetic / sizeof *arithmetic; i++) {
        if (strstr(name, arithmetic[i]))
            return source->element_size / 8;
    }
    return 0;
}

bool mp_instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                           struct mp_instruction *instruction)
{
    ZydisDecoder decoder;
    struct zydis_instruction decoded;
    const ZydisDecodedInstruction *info = &decoded.info;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded.info, decoded.operands)))
        return false;
    *instruction = (struct mp_instruction){.address = address,
                                           .length = info->length,
                                           .operation = operation_of(info),
                                           .condition = condition_of(info)};
    convert_operands(&decoded, instruction);
    convert_effects(&decoded, instruction);
    instruction->locked = (info->attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
                          (info->mnemonic == ZYDIS_MNEMONIC_XCHG && instruction->memory.direction);
    instruction->repeated = instruction->operation == MP_OP_STRING &&
                            (info->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
                                                 ZYDIS_ATTRIB_HAS_REPNE));
    instruction->pauses = info->mnemonic == ZYDIS_MNEMONIC_PAUSE;
    instruction->only_moves = info->meta.category == ZYDIS_CATEGORY_DATAXFER ||
                              (instruction->operation == MP_OP_STRING &&
                               instruction->memory.direction == MP_DIRECTION_STORE);
    instruction->element_bytes = element_bytes_of(&decoded);
    instruction->fetches_and_adds = info->mnemonic == ZYDIS_MNEMONIC_XADD;
    if (instruction->fetches_and_adds)
        instruction->right = convert_operand(&decoded.operands[1], instruction);
    instruction->fuses = fuses_with_jump(instruction);
    return true;
}

bool mp_instruction_call_ends(const uint8_t *bytes, size_t size)
{
    for (size_t length = 2; length <= size; length++) {
        const uint8_t *start = bytes + size - length;
        struct mp_instruction call;
        if ((*start == 0xe8 || *start == 0xff) && mp_instruction_decode(start, length, 0, &call) &&
            call.operation == MP_OP_CALL && call.length == length)
            return true;
    }
    return false;
}
