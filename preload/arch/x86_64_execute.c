/* x86_64_execute.c: runs a thread's next instructions on a copy of its registers. */
#include "arch.h"
#include "arch/x86_64_stubs.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>

enum {
    DIRECTION_FLAG = 1 << 10,
    /* Parts of the state that XSAVE keeps. */
    SSE_STATE = 0x02,
    AVX_STATE = 0x06,
    AVX512_STATE = 0xe6,
    ALL_EXCEPTIONS_MASKED = 0x1f80,
};

static struct mp_operands decoded[MP_MAX_TRACE_INSTRUCTIONS];
static const void *stubs[MP_MAX_TRACE_INSTRUCTIONS];
static unsigned features;
static uint32_t vector_state;
static uint64_t thread_pointer;
static uint64_t *const registers = mp_stub_state.registers;

long mp_arch_system_call(long number, const long arguments[6])
{
    register long fourth __asm__("r10") = arguments[3];
    register long fifth __asm__("r8") = arguments[4];
    register long sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

uint64_t mp_arch_fenced_cycle_counter(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

static bool find_features(void)
{
    enum {
        SSE4 = bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B,
        AES = bit_AES | bit_PCLMUL,
    };
    const uint32_t avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    const uint32_t needs[MP_FEATURE_COUNT][4] = {
        [MP_FEATURE_SSE4] = {SSE4},
        [MP_FEATURE_AES] = {AES},
        [MP_FEATURE_AVX] = {bit_AVX, 0, 0, AVX_STATE},
        [MP_FEATURE_AVX2] = {AES | bit_FMA | bit_F16C | bit_MOVBE, bit_AVX2 | bit_BMI | bit_BMI2, 0,
                             AVX_STATE},
        [MP_FEATURE_ADX] = {0, bit_ADX},
        [MP_FEATURE_SHA] = {0, bit_SHA},
        [MP_FEATURE_AVX512] = {0, avx512, 0, AVX512_STATE},
        [MP_FEATURE_AVX512_VBMI2] = {0, avx512,
                                     bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI |
                                         bit_AVX512BITALG | bit_AVX512VPOPCNTDQ,
                                     AVX512_STATE},
    };
    uint32_t has[4] = {0}, unused;
    /* A program can have cpuid raise SIGSEGV. */
    if (mp_arch_system_call(SYS_arch_prctl, (const long[6]){ARCH_GET_CPUID}) == 0 ||
        !__get_cpuid(1, &unused, &unused, &has[0], &unused) || !(has[0] & bit_OSXSAVE))
        return false;
    __get_cpuid_count(7, 0, &unused, &has[1], &has[2], &unused);
    __asm__("xgetbv" : "=a"(has[3]), "=d"(unused) : "c"(0));
    vector_state = has[3] & AVX512_STATE;
    for (unsigned feature = 0; feature < MP_FEATURE_COUNT; feature++) {
        uint32_t missing = 0;
        for (int word = 0; word < 4; word++)
            missing |= needs[feature][word] & ~has[word];
        features |= (unsigned)!missing << feature;
    }
    return true;
}

bool mp_arch_prepare_execution(void)
{
    return find_features() && mp_stubs_reset();
}

uint64_t mp_arch_begin_execution(const ucontext_t *context)
{
    static const uint8_t greg_index[MP_ZERO] = {
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    enum { MAGIC_WORD = 116, CODE_SEGMENT_64 = 0x33 };
    const greg_t *gregs = context->uc_mcontext.gregs;
    const struct _libc_fpstate *vectors = context->uc_mcontext.fpregs;
    if (!vectors || ((const uint32_t *)vectors)[MAGIC_WORD] != FP_XSTATE_MAGIC1 ||
        gregs[REG_EFL] & DIRECTION_FLAG || (uint16_t)gregs[REG_CSGSFS] != CODE_SEGMENT_64)
        return 0;
    for (size_t i = 0; i < MP_ZERO; i++)
        registers[i] = (uint64_t)gregs[greg_index[i]];
    mp_stub_state.flags = (uint64_t)gregs[REG_EFL] & MP_ARITHMETIC_FLAGS;
    thread_pointer = (uintptr_t)__builtin_thread_pointer();
    /* The return from the handler loads the same state again. */
    uint32_t control = vectors->mxcsr | ALL_EXCEPTIONS_MASKED;
    __asm__ volatile("xrstor64 (%0); ldmxcsr %1"
                     :
                     : "r"(vectors), "m"(control), "a"(vector_state), "d"(0)
                     : "memory");
    return (uint64_t)gregs[REG_RIP];
}

void mp_arch_end_execution(void)
{
    mp_stubs_finish();
}

size_t mp_arch_decode(unsigned index, const uint8_t *code, size_t size)
{
    struct mp_operands *operands = &decoded[index];
    if (!mp_operands_decode(code, size, operands) || !(features >> operands->form->feature & 1))
        return 0;
    bool is_native =
        operands->action >= MP_ACTION_NATIVE && operands->action <= MP_ACTION_DIVIDE_SIGNED;
    stubs[index] = is_native ? mp_stubs_find(&operands->stub_code) : NULL;
    return is_native && !stubs[index] ? 0 : operands->length;
}

/* One execution of one instruction. */
struct execution {
    const struct mp_operands *operands;
    const struct mp_memory_port *port;
    uint64_t address; /* of the memory operand */
    uint64_t next;
};

static bool access_memory(const struct execution *run, uint64_t address, unsigned size_bytes,
                          unsigned access, void *data)
{
    run->port->announce(run->port->context, address, size_bytes, access);
    return !(access & MP_STEP_LOAD) ||
           run->port->load(run->port->context, address, size_bytes, data);
}

static bool store(const struct execution *run, uint64_t address, unsigned size_bytes,
                  const void *data)
{
    return run->port->store(run->port->context, address, size_bytes, data);
}

static bool push(const struct execution *run, uint64_t value)
{
    registers[MP_STACK] -= sizeof value;
    if (!run->operands->in_memory)
        access_memory(run, registers[MP_STACK], sizeof value, MP_STEP_STORE, NULL);
    return store(run, registers[MP_STACK], sizeof value, &value);
}

static bool pop(const struct execution *run, uint64_t *value)
{
    registers[MP_STACK] += sizeof *value;
    return access_memory(run, registers[MP_STACK] - sizeof *value, sizeof *value, MP_STEP_LOAD,
                         value);
}

/* The value of ModRM.rm, or of the register in the opcode. Any load has been made. */
static uint64_t source(const struct mp_operands *operands)
{
    return operands->in_memory ? mp_stub_state.operand.word : registers[operands->base];
}

static bool division_would_trap(const struct mp_operands *operands)
{
    unsigned spare = 64 - 8 * operands->form->operand_bytes;
    uint64_t divisor = source(operands) << spare;
    uint64_t high = registers[MP_DX] << spare, low = registers[MP_AX] << spare;
    if (operands->action == MP_ACTION_DIVIDE)
        return high >= divisor;
    /* A signed dividend that needs its upper half is too rare to be worth checking. */
    return !divisor || high != (uint64_t)((int64_t)low >> 63) << spare || low == 1ULL << 63;
}

static bool condition_holds(unsigned condition)
{
    uint64_t flags = mp_stub_state.flags;
    unsigned carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    unsigned sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    unsigned pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                     parity << 5 | less << 6 | (less | zero) << 7;
    return (pairs >> (condition >> 1 & 7) ^ condition) & 1;
}

static void load_address(const struct mp_operands *operands, uint64_t offset)
{
    uint64_t *result = &registers[operands->reg];
    unsigned bytes = operands->form->operand_bytes;
    *result = bytes == 8   ? offset
              : bytes == 4 ? (uint32_t)offset
                           : (*result & ~0xffffUL) | (uint16_t)offset;
}

/* Moves up to a cache line, and leaves the instruction to run again while there is more. */
static bool move_string(struct execution *run)
{
    const struct mp_operands *operands = run->operands;
    bool copies = operands->action == MP_ACTION_COPY_STRING;
    unsigned element = operands->form->operand_bytes;
    uint64_t count = operands->is_repeated ? registers[MP_CX] : 1;
    uint64_t most = copies && registers[MP_DI] - registers[MP_SI] < MP_TRACE_LINE_BYTES
                        ? 1
                        : MP_TRACE_LINE_BYTES / element;
    unsigned bytes = element * (count < most ? count : most);
    uint8_t *data = mp_stub_state.operand.bytes;
    if (!bytes)
        return true;
    for (unsigned i = 0; i < bytes; i++)
        data[i] = (uint8_t)(registers[MP_AX] >> 8 * (i & (element - 1)));
    if (copies && !access_memory(run, registers[MP_SI], bytes, MP_STEP_LOAD, data))
        return false;
    access_memory(run, registers[MP_DI], bytes, MP_STEP_STORE, NULL);
    registers[MP_SI] += copies ? bytes : 0;
    registers[MP_DI] += bytes;
    registers[MP_CX] -= operands->is_repeated ? bytes / element : 0;
    run->next -= count > most ? operands->length : 0;
    return store(run, registers[MP_DI] - bytes, bytes, data);
}

static bool perform(struct execution *run, const void *stub)
{
    const struct mp_operands *operands = run->operands;
    bool has_immediate = operands->form->immediate_bytes;
    uint64_t after = run->next;
    switch ((enum mp_action)operands->action) {
    case MP_ACTION_NATIVE ... MP_ACTION_DIVIDE_SIGNED:
        if (operands->action != MP_ACTION_NATIVE && division_would_trap(operands))
            return false;
        mp_stub_run(stub);
        return !(operands->access & MP_STEP_STORE) ||
               store(run, run->address, operands->form->operand_bytes, &mp_stub_state.operand);
    case MP_ACTION_PUSH:
        return push(run, has_immediate ? (uint64_t)operands->immediate : source(operands));
    case MP_ACTION_POP:
        return pop(run, &registers[operands->base]);
    case MP_ACTION_LEAVE:
        registers[MP_STACK] = registers[MP_BP];
        return pop(run, &registers[MP_BP]);
    case MP_ACTION_JUMP_IF:
        run->next += condition_holds(operands->opcode) ? (uint64_t)operands->immediate : 0;
        return true;
    case MP_ACTION_JUMP:
    case MP_ACTION_CALL:
        run->next = has_immediate ? after + (uint64_t)operands->immediate : source(operands);
        return operands->action == MP_ACTION_JUMP || push(run, after);
    case MP_ACTION_RETURN:
        return pop(run, &run->next);
    case MP_ACTION_COPY_STRING:
    case MP_ACTION_FILL_STRING:
        return move_string(run);
    default:
        return operands->action >= MP_ACTION_NOTHING;
    }
}

uint64_t mp_arch_execute(unsigned index, uint64_t address, const struct mp_memory_port *port)
{
    const struct mp_operands *operands = &decoded[index];
    struct execution run = {operands, port, .next = address + operands->length};
    if (operands->in_memory && operands->action != MP_ACTION_NOTHING) {
        uint64_t offset = (operands->is_relative ? run.next : registers[operands->base]) +
                          (registers[operands->index] << operands->scale_bits) +
                          (uint64_t)operands->displacement;
        unsigned access =
            operands->action == MP_ACTION_PREFETCH ? MP_STEP_PREFETCH : operands->access;
        run.address = offset + (operands->is_thread_local ? thread_pointer : 0);
        if (operands->action == MP_ACTION_LOAD_ADDRESS)
            load_address(operands, offset);
        else if (!access_memory(&run, run.address, operands->form->operand_bytes, access,
                                &mp_stub_state.operand))
            return 0;
    }
    return perform(&run, stubs[index]) ? run.next : 0;
}
