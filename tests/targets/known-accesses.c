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

// Joins that only the paths further back decide. Each increment leaves the flags that the jump
// around it would leave.
#define JOIN(name, setup, test, before_add, after)                                                 \
    FIXTURE(name,                                                                                  \
            "mov $table, %ebx; movl $2, (%rbx);" setup test "cmp $6, %eax; jne 2f;" before_add     \
            "1: addl $1, (%rbx); 3:",                                                              \
            "ud2; 2:" test "cmp $5, %eax; je 1b;" test "test %eax, %eax; jne 3b; jmp 1b;" after)
#define CALL(callee) "mov %r12d, %edi; call " #callee ";"
#define COUNTS(name, kind, test) JOIN(name, OPAQUE(kind, r12), test, "", "")
#define LEAF(name, body) __asm__("fixture " #name ";" body "; ret; done")
#define KIND "mov %edi, %eax; and $15, %eax;"
#define STUB(name, callee)                                                                         \
    __asm__(".text; .type " #name ", @gnu_indirect_function;" #name ": mov $" #callee ", %eax; "   \
            "ret")

LEAF(kind_of, KIND);
LEAF(kind_in_frame, "push %rbp; mov %rsp, %rbp;" KIND "pop %rbp");
LEAF(kind_by_cases, "test $16, %edi; jz 1f; mov $9, %eax; ret; 1:" KIND);
LEAF(kind_in_r11, "mov %r11d, %eax; and $15, %eax");
STUB(kind_stub, kind_of);
STUB(r11_stub, kind_in_r11);
COUNTS(counts_inline, 0x86, "mov %r12d, %edi;" KIND);
COUNTS(skips_inline, 0x84, "mov %r12d, %edi;" KIND);
COUNTS(counts, 0x86, CALL(kind_of));
COUNTS(counts_later, 0x85, CALL(kind_of));
COUNTS(skips, 0x84, CALL(kind_of));
COUNTS(counts_by_frame, 0x86, CALL(kind_in_frame));
COUNTS(counts_by_cases, 0x86, CALL(kind_by_cases));
COUNTS(counts_by_stub, 0x86, CALL(kind_stub));
COUNTS(skips_by_stub, 0x84, CALL(kind_stub));
COUNTS(counts_by_r11, 0x86, "mov %r12d, %r11d; call kind_in_r11;");
JOIN(skips_by_stack, OPAQUE(4, r12) "mov %r12d, 8(%rsp);", "mov 8(%rsp), %eax;", "", "");

// The same, where a path may have gone otherwise.
LEAF(kind_in_memory, "mov 64(%rbx), %eax");
LEAF(kind_sometimes, "cmpl $0, 64(%rbx); je 1f; mov 64(%rbx), %eax; ret; 1:" KIND);
LEAF(kind_or_tail_call, "cmpl $0, 64(%rbx); jne kind_in_memory;" KIND);
LEAF(kind_like_setjmp, "mov (%rsp), %rcx; mov %rcx, 72(%rbx);" KIND);
LEAF(kind_like_switch, "pop %rcx; push %rcx;" KIND);
LEAF(kind_after_kernel, "mov $39, %eax; syscall;" KIND);
__asm__("fixture kind_pointer; jmp *table+80(%rip); done");
JOIN(kind_may_change, "movl $6, 64(%rbx);", CALL(kind_in_memory), "", "");
COUNTS(one_return_differs, 0x86, CALL(kind_sometimes));
COUNTS(callee_may_leave, 0x86, CALL(kind_or_tail_call));
COUNTS(callee_returns_twice, 0x86, CALL(kind_like_setjmp));
COUNTS(callee_may_switch, 0x86, CALL(kind_like_switch));
COUNTS(callee_enters_kernel, 0x86, CALL(kind_after_kernel));
JOIN(callee_may_change, "movq $kind_of, table+80;" OPAQUE(0x86, r12), CALL(kind_pointer), "", "");
COUNTS(loader_may_overwrite, 0x86, "mov %r12d, %r11d; call r11_stub;");
COUNTS(path_too_long, 0x86, CALL(kind_of) ".fill 64, 1, 0x90;");

// These reach the increment by a hidden way, with a kind for which the visible ones skip it.
#define HIDDEN "mov $table, %ebx; movl $0, (%rbx);" OPAQUE(4, r12) OPAQUE(4, rax) OPAQUE(4, rdi)
#define ENTERED(name, setup, after) JOIN(name, setup, CALL(kind_of), #name "_add:", after)
ENTERED(by_table, HIDDEN "mov $by_table_add, %ecx; cmpl $0, 64(%rbx); jne 4f; jmp *%rcx; 4:", "");
ENTERED(by_unseen_table, HIDDEN "cmpl $0, 64(%rbx); jne 4f; jmp *unseen(%rip); 4:",
        "inc %eax; .data; unseen: .quad by_unseen_table_add; .text");
ENTERED(by_landing_pad, "", "by_landing_pad_start:" HIDDEN "jmp 1b");
__asm__("fixture by_neighbour_start; push %rax;" HIDDEN "jmp by_neighbour_add; done");
ENTERED(by_neighbour, "", "");

// What divides an index.
FIXTURE(masked, "imul $3, %eax; and $0xfffff00, %eax", "");
FIXTURE(doubled, "imul $3, %eax; add %rax, %rax", "");
FIXTURE(summed, "imul $3, %eax; add %rcx, %rax", "");
FIXTURE(masked_by_register, "imul $3, %eax; and %ecx, %eax", "");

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
