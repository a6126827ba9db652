#include "arch/x86_64_stubs.h"

#include "arch.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum { STUB_BYTES = 32, MAX_STUBS = 4096, SLOT_BITS = 13, JUMP_BYTES = 5 };

struct mp_stub_state mp_stub_state;

/* In the library's own data, so that a stub reaches the state with 32 bits, and so that the
 * collector knows a sample there for one of ours. */
static _Alignas(4096) uint8_t stubs[MAX_STUBS][STUB_BYTES];
static uint64_t keys[MAX_STUBS][2];
static uint16_t slots[1 << SLOT_BITS]; /* an index plus one */
static unsigned stub_count;
static bool is_writable;

extern MP_HIDDEN const uint8_t mp_stub_return[];
_Static_assert(offsetof(struct mp_stub_state, flags) == 136, "used below");

__asm__(".macro each_register action\n"
        "  .set .Lat, 0\n"
        "  .irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "    \\action \\name\n"
        "    .set .Lat, .Lat + 8\n"
        "  .endr\n"
        ".endm\n"
        ".macro load_register name\n  mov mp_stub_state + .Lat(%rip), %\\name\n.endm\n"
        ".macro save_register name\n  mov %\\name, mp_stub_state + .Lat(%rip)\n.endm\n"
        ".lcomm own_stack, 8\n"
        ".lcomm current_stub, 8\n"
        ".pushsection .text\n"
        ".globl mp_stub_run, mp_stub_return\n"
        ".hidden mp_stub_run, mp_stub_return\n"
        "mp_stub_run:\n"
        "  .irp name, rbx,rbp,r12,r13,r14,r15\n  push %\\name\n  .endr\n"
        "  mov %rdi, current_stub(%rip)\n"
        "  mov %rsp, own_stack(%rip)\n"
        "  pushq mp_stub_state + 136(%rip)\n"
        "  popfq\n"
        "  each_register load_register\n"
        "  jmp *current_stub(%rip)\n"
        "mp_stub_return:\n"
        "  each_register save_register\n"
        "  mov own_stack(%rip), %rsp\n"
        "  pushfq\n"
        "  popq mp_stub_state + 136(%rip)\n"
        "  .irp name, r15,r14,r13,r12,rbp,rbx\n  pop %\\name\n  .endr\n"
        "  ret\n"
        ".popsection");

static bool set_writable(bool wanted)
{
    long protection = PROT_READ | PROT_EXEC | (wanted ? PROT_WRITE : 0);
    bool changed = mp_arch_system_call(SYS_mprotect,
                                       (const long[6]){(long)stubs, sizeof stubs, protection}) == 0;
    is_writable = wanted && changed;
    return changed;
}

static void forget_stubs(void)
{
    stub_count = 0;
    for (size_t i = 0; i < sizeof slots / sizeof *slots; i++)
        slots[i] = 0;
}

bool mp_stubs_reset(void)
{
    forget_stubs();
    return set_writable(true) && set_writable(false);
}

static void write_distance(uint8_t *at, const void *from, const void *to)
{
    uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
    for (int i = 0; i < 4; i++)
        at[i] = (uint8_t)(distance >> 8 * i);
}

static void write_stub(uint8_t *stub, const struct mp_stub_code *code)
{
    uint8_t *end = stub + code->bytes[sizeof code->bytes - 1];
    for (size_t i = 0; i < STUB_BYTES; i++)
        stub[i] = stub + i < end ? code->bytes[i] : 0xcc;
    if (code->displacement_at)
        write_distance(stub + code->displacement_at, end, &mp_stub_state.operand);
    *end = 0xe9;
    write_distance(end + 1, end + JUMP_BYTES, mp_stub_return);
}

const void *mp_stubs_find(const struct mp_stub_code *code)
{
    const uint64_t *key = code->words;
    size_t slot = (key[0] + key[1] * 31) * MP_HASH_MULTIPLIER >> (64 - SLOT_BITS);
    for (; slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS)) {
        unsigned index = slots[slot] - 1U;
        if (keys[index][0] == key[0] && keys[index][1] == key[1])
            return stubs[index];
    }
    if (stub_count == MAX_STUBS || !(is_writable || set_writable(true)))
        return NULL;
    keys[stub_count][0] = key[0];
    keys[stub_count][1] = key[1];
    write_stub(stubs[stub_count], code);
    slots[slot] = (uint16_t)(stub_count + 1);
    return stubs[stub_count++];
}

void mp_stubs_finish(void)
{
    if (is_writable)
        set_writable(false);
    if (stub_count == MAX_STUBS)
        forget_stubs();
    /* A leak checker would take the program's pointers here for references. */
    for (size_t i = 0; i < MP_ZERO; i++)
        mp_stub_state.registers[i] = 0;
    for (size_t i = 0; i < sizeof mp_stub_state.operand; i++)
        mp_stub_state.operand.bytes[i] = 0;
}
