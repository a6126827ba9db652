// Assembly fixtures whose accesses have known addresses. The program only stops itself; a test then
// points it at fixture NAME and steps it to the label NAME_sample, as if a timer had fired there.
// build: -O2 -static -no-pie -Wl,--no-eh-frame-hdr
#include <signal.h>
#include <stdint.h>

struct node {
    long key;
    struct node *next;
};

uint64_t table[512] = {[3] = 77, [5] = 9};
struct node ring[3] = {{0, &ring[1]}, {1, &ring[2]}, {2, &ring[0]}};
struct node last[2] = {{0, 0}, {1, &last[0]}};
struct node *head = &ring[1];
__thread uint64_t counter;

#if defined(__x86_64__)
__asm__(".macro fixture name\n .text\n .globl \\name\n .type \\name, @function\n"
        "\\name: .cfi_startproc\n .endm\n"
        ".macro sample name\n .globl \\name\\()_sample\n \\name\\()_sample:\n .endm\n"
        ".macro done\n ud2\n .cfi_endproc\n .endm\n");

#define FIXTURE(name, before, after)                                                               \
    __asm__("fixture " #name "\n" before "\n sample " #name "\n" after "\n done\n")
// Leaves a value in a register by a route that the resolver does not follow.
#define OPAQUE(value, name) "movq $" #value ", %r11; movq %r11, %xmm0; movq %xmm0, %" #name ";"

// Address registers intact.
FIXTURE(load, "mov $table, %edi; mov $2, %esi; mov 8(%rdi,%rsi,8), %eax", "");
FIXTURE(store, "mov $table, %edi; movw %ax, 6(%rdi)", "");
FIXTURE(update, "mov $table, %edi; addq $1, 16(%rdi)", "");
FIXTURE(locked, "mov $table, %edi; lock xadd %eax, 4(%rdi)", "");
FIXTURE(exchange, "mov $table, %edi; xchg %rax, 8(%rdi)", "");
FIXTURE(vector, "mov $table, %edi; movups 32(%rdi), %xmm1", "");
FIXTURE(relative, "cmpl $1000, table+12(%rip)", "");
FIXTURE(narrow, "movabs $table+0x500000000, %rdi; mov 8(%edi), %eax", "");
FIXTURE(thread_local, "incq %fs:counter@tpoff", "");

// The stack, which the test points at table + 2048.
FIXTURE(pushes, "push %rbx", "");
FIXTURE(pops, "pop %rbx", "");
FIXTURE(pushes_memory, "push 16(%rsp)", "");
FIXTURE(leaves, "lea 64(%rsp), %rbp; leave", "");
FIXTURE(returns, "call empty", "");
__asm__("fixture empty; ret; done");
__asm__("fixture calls; call calls_sample; done; fixture calls_sample; done");
__asm__("fixture calls_slot; movq $calls_slot_sample, table+40; call *table+40; done;"
        "fixture calls_slot_sample; done");
__asm__("fixture calls_stub; movq $calls_stub_sample, table+48; call stub; done;"
        "fixture stub; endbr64; jmp *table+48(%rip); done; fixture calls_stub_sample; done");
__asm__("fixture tail_calls; call tail; done; fixture tail; inc %eax; jmp tail_calls_sample; done;"
        "fixture tail_calls_sample; done");
__asm__("fixture enters_at_side; mov $table, %edi; call side_door; done;"
        "fixture side_door; bswap %eax; jmp enters_at_side_sample; done;"
        "fixture has_side; mov (%rdi), %ecx; sample enters_at_side; done");
__asm__("fixture enters_unseen; push $1; jmp enters_unseen_sample; done;"
        "fixture enters_unseen_sample; done");

// String instructions.
FIXTURE(fills, "mov $table+64, %edi; mov $9, %ecx", "rep stosq");
FIXTURE(filled, "mov $table+64, %edi; mov $3, %ecx; rep stosq", "");
FIXTURE(fills_nothing, "mov $table, %edi; xor %ecx, %ecx", "rep stosq");
FIXTURE(filled_nothing, "mov $table, %edi; xor %ecx, %ecx; rep stosq", "");
FIXTURE(filled_perhaps, OPAQUE(table, rdi) OPAQUE(0, rcx) "rep stosq", "");
FIXTURE(filled_some, "mov $table+64, %edi;" OPAQUE(3, rcx) "rep stosq", "");
FIXTURE(loads_string, "mov $table+64, %esi; lodsl", "");
FIXTURE(loads_downwards, "mov $table+64, %esi; std; lodsl", "");

// No wait on data.
FIXTURE(adds, "add %rsi, %rdi", "");
FIXTURE(takes_address, "lea 8(%rdi,%rsi,4), %rax", "");
FIXTURE(pads, "nopw 8(%rax,%rax,1)", "");
FIXTURE(prefetches, "mov $table, %edi; prefetcht0 (%rdi)", "");
FIXTURE(calls_kernel, "mov $39, %eax; syscall", "");

// An overwritten register that can be worked out.
FIXTURE(copied, OPAQUE(table, rbx) "mov %rbx, %rax; mov 24(%rax), %rax", "");
FIXTURE(copied_away, OPAQUE(table, rax) "lea 8(%rax), %rbx; sub $3, %rbx; mov 24(%rax), %rax", "");
FIXTURE(hashed,
        OPAQUE(0x305, rbx) "mov %ebx, %eax; shr $8, %eax; and $7, %eax; mov table(,%rax,8), %rax",
        "");
FIXTURE(spilled, OPAQUE(table, rax) "mov %rax, 8(%rsp); mov 24(%rax), %rax", "");
FIXTURE(spill_overwritten,
        OPAQUE(table, rax) "mov %rax, 8(%rsp); movq $ring, 8(%rsp);"
                           "mov 24(%rax), %rax",
        "");

// An overwritten index.
FIXTURE(index_lost, "mov $table, %edi;" OPAQUE(3, rax) "mov (%rdi,%rax,8), %rax", "");
FIXTURE(index_less_one, "mov $table, %edi;" OPAQUE(4, rax) "mov -8(%rdi,%rax,8), %rax", "");
FIXTURE(index_of_global, OPAQUE(3, rax) "mov table(,%rax,8), %rax", "");
FIXTURE(index_folded, OPAQUE(4, rax) "mov table-8(,%rax,8), %rax", "");
FIXTURE(index_negated, "mov $table+4096, %edi;" OPAQUE(3, rax) "neg %rax; mov (%rdi,%rax,8), %rax",
        "");
FIXTURE(roles_swapped,
        "mov $table, %edi;" OPAQUE(24, rax) "movzbl %al, %eax; mov (%rax,%rdi,1), %rax", "");
FIXTURE(roles_unclear, "mov $0x20000, %edi;" OPAQUE(table - 0x20000, rax) "mov (%rdi,%rax,1), %rax",
        "");
FIXTURE(base_unmapped,
        "mov $0x20000, %edi;" OPAQUE(table - 0x20000, rax) "shr $3, %rax;"
                                                           "mov (%rdi,%rax,8), %rax",
        "");
FIXTURE(base_outside, "mov $table-64, %edi; mov $11, %eax; 1: mov (%rdi,%rax,8), %rax", "jmp 1b");

// An overwritten base.
FIXTURE(walks, "mov $ring, %eax; mov $9, %ecx; 1: mov 8(%rax), %rax", "dec %ecx; jnz 1b");
FIXTURE(walks_off, "mov $last, %eax; 1: mov 8(%rax), %rax", "jmp 1b");
FIXTURE(chains, "mov $head, %ebx; mov (%rbx), %rax; mov 8(%rax), %rax", "");
__asm__("fixture red_zone; movq $ring+16, -16(%rsp); call leaf; done;"
        "fixture leaf; mov -8(%rsp), %rax; mov 8(%rax), %rax; sample red_zone; done");
FIXTURE(biased, "mov $table-64, %edi; mov $11, %eax; 1: mov (%rdi,%rax,8), %rax",
        "cmpq $0, table; je 1b");
FIXTURE(base_lost, OPAQUE(ring, rax) "mov 8(%rax), %rax", "");

// More than one way in.
FIXTURE(fused, "mov $table, %edi; cmp %rax, 24(%rdi); jo 1f", "nop; 1:");
FIXTURE(fused_taken, "mov $table, %edi; mov $77, %eax; cmp %rax, 24(%rdi); je 1f; ud2; 1:", "");
FIXTURE(flags_deny_jump, "mov $table, %edi; test %edi, %edi; jz 1f; mov 8(%rdi), %eax; 1:", "");
FIXTURE(flags_deny_fall, "mov $table, %edi; test %edi, %edi; jnz 1f; mov 8(%rdi), %eax; 1:", "");
FIXTURE(value_denies_jump,
        "mov $table, %edi; jmp 2f; 3: mov $5, %eax; jmp 1f;"
        "2: mov 24(%rdi), %eax; 1:",
        "jmp 3b");
FIXTURE(paths_differ, "mov $table, %edi; jmp 2f; 3: jmp 1f; 2: mov 24(%rdi), %eax; 1:", "jmp 3b");
FIXTURE(paths_agree, "jmp 2f; 3: jmp 1f; 2: bswap %eax; 1:", "jmp 3b");
FIXTURE(after_padding, "mov $table, %edi; cmp %rax, (%rdi); jno 1f; ret; nop; nop; 1:", "");
FIXTURE(jump_table, "mov $1, %eax; jmp *cases(,%rax,8); 1: ud2; 2:",
        ".section .rodata; .globl cases; cases: .quad 1b, 2b; .text");
FIXTURE(jump_or_load,
        "mov $1f, %eax; mov $table, %edi; jmp *%rax; 2: mov (%rdi), %ecx; 1:", "jmp 2b");
FIXTURE(load_not_jump, "mov $2f, %eax; mov $table, %edi; jmp *%rax; 2: mov (%rdi), %ecx", "");
FIXTURE(from_cold_part, "mov $table, %edi; jmp cold_part; 1: mov (%rdi), %eax; rejoin:", "jmp 1b");
__asm__("fixture cold_part; .cfi_def_cfa_offset 32; bswap %eax; jmp rejoin; done");

// Never run, as the processor may lack the instruction.
FIXTURE(gathers, "vpgatherdd %ymm2, (%rdi,%ymm1,4), %ymm0", "");

// No frame rules and no symbol size, like generated code.
__asm__(".text; .fill 400, 1, 0x90; .globl bare; bare: mov $table, %edi; mov 8(%rdi), %eax;"
        "sample bare; ud2; .fill 400, 1, 0x90");
// Two-byte instructions that also decode from their second byte.
__asm__(".text; .fill 600, 1, 0xb0; .globl two_readings; two_readings: .byte 0xb0, 0x90;"
        "sample two_readings; ud2");
#endif

int main(void)
{
    return raise(SIGTRAP);
}
