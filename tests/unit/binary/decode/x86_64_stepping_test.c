/* Samples real code after every instruction, and compares each answer with what really ran. */
#include <Zydis/Zydis.h>
#include <criterion/criterion.h>

#include "../tracee.h"
#include "binary/decode/resolve.h"
#include "binary/unwind/unwind.h"

enum { MAX_DEPTH = 128, MAX_ACCESSES = 4 };

/* What an instruction is about to do, worked out without the code under test. */
struct truth {
    ZydisDecodedInstruction info;
    uint64_t addresses[MAX_ACCESSES];
    int count;
};

struct tally {
    long steps, complete, resolutions[MP_RESOLUTION_COUNT];
};

static uint64_t register_value(const struct mp_snapshot *snapshot, ZydisRegister name)
{
    static const int low[] = {MP_RAX, MP_RCX, MP_RDX, MP_RBX, MP_RSP, MP_RBP, MP_RSI, MP_RDI};
    int id = (uint8_t)ZydisRegisterGetId(name);
    return name == ZYDIS_REGISTER_NONE ? 0 : snapshot->registers.value[id < 8 ? low[id] : id];
}

static uint64_t operand_address(const struct mp_snapshot *snapshot, const struct truth *truth,
                                const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    uint64_t address = memory->base == ZYDIS_REGISTER_RIP
                           ? snapshot->registers.value[MP_RIP] + truth->info.length
                           : register_value(snapshot, memory->base);
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        memory->base == ZYDIS_REGISTER_RSP)
        return address - (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? 8 : 0);
    return address + register_value(snapshot, memory->index) * memory->scale + memory->disp.value +
           (memory->segment == ZYDIS_REGISTER_FS ? snapshot->thread_pointer : 0);
}

static struct truth observe(const struct mp_snapshot *snapshot)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDisassembledInstruction next;
    if (!snapshot->read_later(snapshot->process, snapshot->registers.value[MP_RIP], bytes,
                              sizeof bytes) ||
        ZYAN_FAILED(
            ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, 0, bytes, sizeof bytes, &next)))
        cr_assert_fail("cannot decode at %#lx", snapshot->registers.value[MP_RIP]);
    struct truth truth = {.info = next.info};
    if (next.info.attributes & ZYDIS_ATTRIB_HAS_REP && snapshot->registers.value[MP_RCX] == 0)
        return truth;
    if (next.info.mnemonic == ZYDIS_MNEMONIC_NOP || strstr(next.text, "prefetch"))
        return truth;
    for (int i = 0; i < next.info.operand_count; i++)
        if (next.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            next.operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM)
            truth.addresses[truth.count++] = operand_address(snapshot, &truth, &next.operands[i]);
    return truth;
}

static bool accessed(const struct truth *truth, uint64_t address)
{
    for (int i = 0; i < truth->count; i++)
        if (truth->addresses[i] == address)
            return true;
    return false;
}

/* recent[0] runs next, recent[1] ran last, and recent[2] before that. */
static bool is_truthful(const struct mp_access *access, const struct truth recent[3])
{
    bool may_be_fused = recent[1].info.meta.category == ZYDIS_CATEGORY_COND_BR;
    bool repeats = recent[0].info.meta.category == ZYDIS_CATEGORY_STRINGOP;
    if (access->resolution == MP_RESOLUTION_COMPUTE)
        return recent[1].count == 0;
    if (access->resolution != MP_RESOLUTION_EXACT)
        return true;
    return accessed(&recent[1], access->address) ||
           (may_be_fused && accessed(&recent[2], access->address)) ||
           (repeats && accessed(&recent[0], access->address));
}

/* `calls` holds the return addresses of the calls seen so far, outermost first. */
static void check_stack(const struct mp_snapshot *snapshot, const GArray *calls,
                        struct tally *tally)
{
    uint64_t frames[MAX_DEPTH];
    bool complete;
    size_t depth = mp_unwind(snapshot, frames, MAX_DEPTH, &complete);
    tally->complete += complete;
    if (complete && depth <= calls->len)
        cr_assert_fail("a short stack at %#lx is called complete", frames[0]);
    for (size_t i = 1; i < depth && i <= calls->len; i++)
        if (frames[i] + 1 != g_array_index(calls, uint64_t, calls->len - i))
            cr_assert_fail("frame %zu at %#lx is wrong", i, frames[0]);
}

static struct tally step_to_exit(struct tracee *tracee, long most_steps)
{
    const struct mp_snapshot *snapshot = &tracee->snapshot;
    const uint64_t *registers = snapshot->registers.value;
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(uint64_t));
    struct tally tally = {0};
    struct truth recent[3] = {observe(snapshot)};
    for (; tally.steps < most_steps; tally.steps++) {
        enum { EXIT_GROUP = 231 };
        uint64_t end = registers[MP_RIP] + recent[0].info.length;
        if (recent[0].info.mnemonic == ZYDIS_MNEMONIC_SYSCALL && registers[MP_RAX] == EXIT_GROUP)
            break;
        if (recent[0].info.mnemonic == ZYDIS_MNEMONIC_CALL)
            g_array_append_val(calls, end);
        if (recent[0].info.mnemonic == ZYDIS_MNEMONIC_RET && calls->len > 0)
            g_array_set_size(calls, calls->len - 1);
        tracee_step(tracee);
        memmove(&recent[1], &recent[0], 2 * sizeof *recent);
        recent[0] = observe(snapshot);

        struct mp_resolved resolved;
        mp_resolve(snapshot, &resolved);
        tally.resolutions[resolved.access.resolution]++;
        if (!is_truthful(&resolved.access, recent))
            cr_assert_fail("resolution %d at %#lx is wrong", resolved.access.resolution,
                           registers[MP_RIP]);
        check_stack(snapshot, calls, &tally);
    }
    return tally;
}

static void expect_mostly_answered(struct tally tally)
{
    cr_expect_gt(tally.steps, 10000);
    cr_expect_gt(tally.complete, tally.steps * 99 / 100, "%ld of %ld", tally.complete, tally.steps);
    cr_expect_gt(tally.resolutions[MP_RESOLUTION_EXACT], tally.steps / 10);
    cr_expect_lt(tally.resolutions[MP_RESOLUTION_UNKNOWN], tally.steps / 20, "%ld of %ld",
                 tally.resolutions[MP_RESOLUTION_UNKNOWN], tally.steps);
}

Test(stepping, no_answer_in_the_c_library_its_stubs_or_the_vdso_is_wrong, .timeout = 300)
{
    struct tracee *tracee = tracee_start("known-stacks", "library");
    tracee_run_to_trap(tracee);
    expect_mostly_answered(step_to_exit(tracee, 200000));
    tracee_end(tracee);
}

Test(stepping, no_answer_in_the_dynamic_loader_is_wrong, .timeout = 300)
{
    struct tracee *tracee = tracee_start("known-stacks", NULL);
    expect_mostly_answered(step_to_exit(tracee, 30000));
    tracee_end(tracee);
}
