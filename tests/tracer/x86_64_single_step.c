#include "single_step.h"

#include "arch.h"
#include "arch/x86_64_stubs.h"
#include "timing/tracer.h"

#include <cpuid.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/rseq.h>
#include <unistd.h>

enum { TRAP_FLAG = 0x100, VECTOR_PARTS = 0xe6, XSAVE_HEADER = 512, XSAVE_BYTES = 16 << 10 };
enum { VDSO_BYTES = 8 << 10 };

struct step_counts step_counts;

static struct mp_tracer tracer;
static struct mp_stub_state traced;
static _Alignas(64) uint8_t traced_vectors[XSAVE_BYTES];
static unsigned position; /* the step that is running */
static unsigned part_offsets[8] = {[1] = 160}, part_bytes[8] = {[1] = 256};

void step_handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

void step_prepare(void)
{
    static char stack[256 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (unsigned part = 2, unused; part < 8; part++) {
        if (VECTOR_PARTS >> part & 1)
            __get_cpuid_count(0xd, part, &part_bytes[part], &part_offsets[part], &unused, &unused);
    }
    if (!mp_arch_prepare_execution())
        _exit(2);
}

void step_vector_part(unsigned part, unsigned *offset, unsigned *bytes)
{
    *offset = part_offsets[part];
    *bytes = part_bytes[part];
}

static const struct mp_trace_instruction *instruction_at(unsigned step)
{
    return &tracer.instructions[tracer.steps[step].instruction];
}

static void expect(bool holds, const char *what, uint64_t detail)
{
    if (holds)
        return;
    const struct mp_trace_instruction *last = instruction_at(position ? position - 1 : 0);
    fprintf(stderr, "%s differs (%#lx) after step %u at %#lx:", what, detail, position,
            last->address);
    for (unsigned i = 0; i < last->length; i++)
        fprintf(stderr, " %02x", last->bytes[i]);
    fputc('\n', stderr);
    _exit(1);
}

/* Leaves only the steps of the instructions that ran whole. False if one read the time. */
static bool drop_extra_steps(void)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < tracer.step_count; i++) {
        const struct mp_trace_instruction *code = instruction_at(i);
        if (code->address - getauxval(AT_SYSINFO_EHDR) < VDSO_BYTES ||
            (code->length >= 2 && memcmp(code->bytes + code->length - 2, "\x0f\x31", 2) == 0))
            return false;
        if (!(tracer.steps[i].flags & MP_STEP_PROBE))
            tracer.steps[kept++] = tracer.steps[i];
    }
    uint16_t last = kept ? tracer.steps[kept - 1].instruction : 0;
    while (!tracer.next_address && kept > 0 && tracer.steps[kept - 1].instruction == last)
        kept--;
    tracer.step_count = kept;
    return kept > 0;
}

bool step_begin(ucontext_t *context)
{
    if (!mp_tracer_run(&tracer, context, getpid()))
        _exit(2);
    __asm__ volatile("xsave64 %0" : "=m"(traced_vectors) : "a"(VECTOR_PARTS), "d"(0));
    traced = mp_stub_state;
    mp_arch_end_execution();
    position = 0;
    if (!drop_extra_steps())
        return false;
    step_counts.traces++;
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
    return true;
}

/* A part that was never used holds zeros, whatever the area has. */
static uint8_t vector_byte(const uint8_t *area, unsigned part, unsigned index)
{
    return area[XSAVE_HEADER] >> part & 1 ? area[part_offsets[part] + index] : 0;
}

static void compare_memory(void)
{
    /* The kernel writes the CPU's number there. */
    uint64_t rseq = (uintptr_t)__builtin_thread_pointer() + __rseq_offset;
    for (unsigned i = 0; i < tracer.shadow.line_count; i++) {
        const struct mp_shadow_line *line = &tracer.shadow.lines[i];
        for (uint64_t known = line->was_accessed ? line->known : 0; known; known &= known - 1) {
            uint64_t address = line->address + __builtin_ctzll(known);
            expect(address - rseq < sizeof(struct rseq) ||
                       *(const uint8_t *)address == line->bytes[address - line->address],
                   "memory", address);
        }
    }
}

static void compare_state(const ucontext_t *context)
{
    static const uint8_t greg_index[MP_ZERO] = {
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *gregs = context->uc_mcontext.gregs;
    expect((uint64_t)gregs[REG_RIP] == tracer.next_address, "the next address", gregs[REG_RIP]);
    for (unsigned i = 0; i < MP_ZERO; i++)
        expect((uint64_t)gregs[greg_index[i]] == traced.registers[i], "a register", i);
    expect(!((gregs[REG_EFL] ^ traced.flags) & MP_ARITHMETIC_FLAGS), "a flag", traced.flags);
    for (unsigned part = 1; part < 8; part++) {
        for (unsigned i = 0; i < part_bytes[part]; i++)
            expect(vector_byte((const uint8_t *)context->uc_mcontext.fpregs, part, i) ==
                       vector_byte(traced_vectors, part, i),
                   "a vector register", part_offsets[part] + i);
    }
    compare_memory();
    step_counts.states++;
}

bool step_check(ucontext_t *context)
{
    uint64_t address = context->uc_mcontext.gregs[REG_RIP];
    uint64_t running = instruction_at(position)->address;
    /* A repeated instruction traps for each element, but has a step for each line. */
    unsigned next = position;
    while (next < tracer.step_count && instruction_at(next)->address == running)
        next++;
    if (address == running && (next < tracer.step_count || tracer.next_address != running))
        return true;
    position = next;
    step_counts.instructions++;
    if (position < tracer.step_count) {
        expect(address == instruction_at(position)->address, "the path", address);
        return true;
    }
    if (tracer.next_address && tracer.next_address != running &&
        tracer.executed <= tracer.step_count &&
        tracer.step_count < MP_MAX_TRACE_STEPS - MP_MAX_TRACE_PROBES)
        compare_state(context);
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    return false;
}

void step_print_counts(void)
{
    dprintf(STDERR_FILENO, "stepped: %ld traces, %ld instructions, %ld states\n",
            step_counts.traces, step_counts.instructions, step_counts.states);
}
