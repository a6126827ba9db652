/* x86_64_random_code.c: checks traces of random instructions, on random registers. Whatever the
 * tracer accepts must be valid to Zydis too, must not fault in the trace, and must compute the
 * same. Usage: steps-random-code SEED COUNT */
#include "single_step.h"

#include "arch/x86_64_operands.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, DATA_BYTES = 4 * PAGE, HALT = 0xf4, XSAVE_HEADER = 512 };

static const uint8_t greg_index[MP_ZERO] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                            REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                            REG_R12, REG_R13, REG_R14, REG_R15};
static uint8_t *code, *data; /* each lies amid its mapping */
static uint64_t seed;
static long wanted;

static uint64_t next_random(void)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (seed ^ seed >> 32) * 0xd6e8feb86659fd93U;
    return mixed ^ mixed >> 32;
}

static bool one_in(unsigned count)
{
    return next_random() % count == 0;
}

static void fill_at_random(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i += 8) {
        uint64_t word = one_in(8) ? 0 : next_random();
        memcpy(bytes + i, &word, sizeof word);
    }
}

/* Random bytes, made likelier to be an instruction of each encoding. */
static void draw_legacy_escape(uint8_t *at, unsigned map)
{
    if (one_in(2))
        *at++ = 0x40 | (next_random() & 15);
    if (map > 0)
        *at++ = 0x0f;
    if (map > 1)
        *at = map == 2 ? 0x38 : 0x3a;
}

static void draw_bytes(uint8_t bytes[32])
{
    static const uint8_t prefixes[] = {0x66, 0x66, 0xf2, 0xf3, 0xf3, 0x2e, 0x64, 0x65, 0x67, 0xf0};
    for (int i = 0; i < 32; i++)
        bytes[i] = (uint8_t)next_random();
    uint8_t *at = bytes;
    unsigned encoding = next_random() % 8, map = 1 + next_random() % 3;
    while (one_in(encoding < 4 ? 2 : 16) && at < bytes + 12)
        *at++ = prefixes[next_random() % sizeof prefixes];
    if (encoding < 4) {
        draw_legacy_escape(at, encoding);
    } else if (encoding == 4) {
        at[0] = 0xc5;
        at[1] |= one_in(2) ? 0x78 : 0;
    } else {
        at[0] = encoding == 5 ? 0xc4 : 0x62;
        at[1] = (at[1] & (encoding == 5 ? 0xe0 : 0xf0)) | (one_in(32) ? at[1] & 15 : map);
        at[2] |= one_in(2) ? 0x7c : 0;
    }
}

static void check_with_zydis(const uint8_t *bytes, const struct mp_operands *operands)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction info;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
    /* A lock prefix ends the trace, valid or not. */
    if (operands->action == MP_ACTION_LOCKED ||
        (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, 32, &info)) &&
         info.length == operands->length))
        return;
    fputs("Zydis disagrees about", stderr);
    for (unsigned i = 0; i < operands->length; i++)
        fprintf(stderr, " %02x", bytes[i]);
    _exit(1);
}

/* False if the memory operand cannot be made to lie in the data. */
static bool draw_registers(const struct mp_operands *operands, greg_t *gregs)
{
    uint64_t values[MP_ZERO + 1] = {0};
    for (int i = 0; i < MP_ZERO; i++)
        values[i] = one_in(4) ? -(next_random() % 3) : next_random() >> next_random() % 64;
    uint64_t address = (uintptr_t)data + (next_random() % PAGE & (one_in(2) ? -64 : -1));
    if (operands->action >= MP_ACTION_PUSH) {
        values[MP_STACK] = values[MP_BP] = values[MP_SI] = (uintptr_t)data + next_random() % 200;
        values[MP_DI] = (uintptr_t)data + next_random() % 200;
        values[MP_CX] = next_random() % 80;
    }
    if (operands->in_memory && operands->action != MP_ACTION_LOAD_ADDRESS) {
        if (operands->base == MP_ZERO || operands->base == operands->index ||
            (operands->base == MP_STACK && operands->action >= MP_ACTION_PUSH))
            return false;
        values[operands->base] =
            address - (uint64_t)operands->displacement -
            (values[operands->index] << operands->scale_bits) -
            (operands->is_thread_local ? (uintptr_t)__builtin_thread_pointer() : 0);
        fill_at_random((uint8_t *)address, 64);
    }
    for (int i = 0; i < MP_ZERO; i++)
        gregs[greg_index[i]] = (greg_t)values[i];
    gregs[REG_EFL] = (greg_t)(next_random() & 0x8d5);
    gregs[REG_RIP] = (greg_t)code;
    return true;
}

static void draw_vectors(uint8_t *area)
{
    enum { PARTS_PRESENT = 472 };
    for (unsigned part = 1, offset, bytes; part < 8; part++) {
        step_vector_part(part, &offset, &bytes);
        if (bytes && area[PARTS_PRESENT] >> part & 1) {
            fill_at_random(area + offset, bytes);
            area[XSAVE_HEADER] |= 1 << part;
        }
    }
}

static bool begin_one(ucontext_t *context)
{
    uint8_t bytes[32];
    struct mp_operands operands;
    draw_bytes(bytes);
    if (!mp_operands_decode(bytes, sizeof bytes, &operands))
        return false;
    check_with_zydis(bytes, &operands);
    if (!draw_registers(&operands, context->uc_mcontext.gregs))
        return false;
    draw_vectors((uint8_t *)context->uc_mcontext.fpregs);
    memset(code, HALT, sizeof bytes);
    memcpy(code, bytes, operands.length);
    /* A jump into itself would be another instruction, on registers that were not chosen for it. */
    bool stays = operands.action >= MP_ACTION_JUMP && operands.action <= MP_ACTION_CALL &&
                 operands.immediate < 0 && operands.immediate >= -operands.length;
    return !stays && step_begin(context);
}

/* The real instruction may fault where the trace need not, as on a misaligned vector. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)info;
    if (number == SIGTRAP && step_check(context))
        return;
    while (step_counts.traces < wanted) {
        if (begin_one(context))
            return;
    }
    step_print_counts();
    _exit(0);
}

static uint8_t *map_amid(size_t bytes, int protection)
{
    uint8_t *memory = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(2);
    return (uint8_t *)memset(memory, HALT, bytes) + bytes / 2;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    seed = strtoull(argv[1], NULL, 10);
    wanted = strtol(argv[2], NULL, 10);
    code = map_amid(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    data = map_amid(DATA_BYTES, PROT_READ | PROT_WRITE);
    step_prepare();
    static const int numbers[] = {SIGUSR1, SIGTRAP, SIGSEGV, SIGBUS};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        step_handle(numbers[i], on_signal);
    raise(SIGUSR1);
    return 2;
}
