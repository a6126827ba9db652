/* arch.h: all that the collector asks of the architecture, beyond the registers in memprof_arch.h.
 *
 * The answers are in files whose names start with the architecture's, such as arch/x86_64_abi.c,
 * and the Makefile builds only those of one. The generic_*.c files stand in for an architecture
 * that has none. Nothing here keeps state, so any thread may use it. */
#pragma once

#include "binary/elf/image.h"
#include "memprof_arch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mp_access;
struct mp_bits;
struct mp_cpu;
struct mp_emulator;
struct mp_host;
struct mp_instruction;
struct mp_plan;
struct mp_source;
struct perf_event_attr;

/* ---- Constants and conventions: arch/ARCH_abi.c ---- */

struct mp_arch {
    const char *name;     /* as uname and perf.data give it */
    uint16_t elf_machine; /* e_machine of the files that can be decoded */
    uint64_t user_space_end;
    uint64_t callee_saved;    /* a bit for each register that a call preserves, MP_SP included */
    uint64_t stub_scratch;    /* those that binding a PLT stub may overwrite */
    unsigned call_push_bytes; /* of the return address that a call pushes; 0 with a link register */
    unsigned red_zone_bytes;  /* how far below the stack pointer a leaf function may keep data */
    int8_t result_register;   /* holds the pointer that a call returns */
    int8_t argument_registers[2];             /* hold a call's first two pointer arguments */
    uint8_t perf_register[MP_REGISTER_COUNT]; /* each register's bit in sample_regs_user */
    uint64_t perf_register_mask;              /* all of those bits */

    /* The functions are called only on sampled registers, so they are NULL where there are none. */

    /* If the thread has just left a system call, the address after that call. Else anything. */
    uint64_t (*system_call_end)(const struct mp_registers *registers);
    /* Whether the dynamic loader may have jumped here, after binding a PLT stub. */
    bool (*may_follow_lazy_binding)(const struct mp_registers *registers);
    /* Looks for the C library's thread descriptor in a copy of the memory at `start`. Returns the
     * thread pointer, with the thread's TLS blocks just below it; 0 if there is no such thing. */
    uint64_t (*find_thread_pointer)(const uint64_t *words, size_t count, uint64_t start);
};

extern const struct mp_arch mp_arch;

/* ---- Hardware sample sources: record/source/ARCH_sources.c ---- */

extern const struct mp_source *const mp_arch_sources[]; /* best first; ends with NULL */

struct mp_cpu mp_arch_identify_cpu(void);
/* These two may be defined beside the source that they serve. */
/* Whether a hardware event with this attr.config samples only stores. */
bool mp_arch_is_store_event(uint64_t config);
/* Adds a hardware event to the plan as a sampler, with whatever else this PMU needs to report its
 * addresses. Returns an errno, or 0. */
int mp_arch_add_sampler(const struct mp_host *host, const struct perf_event_attr *attr,
                        struct mp_plan *plan);

/* ---- Decoding: arch/ARCH_decode.c ---- */

/* False if the bytes do not start with a valid instruction. */
bool mp_instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                           struct mp_instruction *instruction);
/* Whether the bytes end with a call instruction. */
bool mp_instruction_call_ends(const uint8_t *bytes, size_t size);

/* ---- Disassembly: arch/ARCH_format.c ---- */

/* False if the bytes do not start with a valid instruction, or its text does not fit. */
bool mp_instruction_format(const uint8_t *bytes, size_t size, uint64_t address, char *text,
                           size_t text_bytes);

/* ---- For judging traces: arch/ARCH_cost.c ---- */

struct mp_instruction_cost {
    /* Sets of registers of any kind, in a numbering of the architecture's own. */
    uint64_t reads, address_reads, writes;
    float latency_cycles; /* without that of its load */
    float divider_cycles; /* for which it blocks a unit that is not pipelined */
    bool is_vector, is_predicted, fuses, locked;
};

/* False if the bytes do not start with a valid instruction. */
bool mp_instruction_cost(const uint8_t *bytes, size_t size, struct mp_instruction_cost *cost);
/* Evicts a line from every cache, where the architecture can. */
void mp_arch_flush_line(const void *address);

/* ---- What the shared emulator leaves to the architecture: arch/ARCH_emulate.c ---- */

/* The functions are called only on decoded instructions, so they are NULL without a decoder. */
struct mp_arch_emulation {
    /* Whether the flags meet an instruction's condition: one, zero or unknown. */
    struct mp_bits (*condition)(const struct mp_instruction *instruction, struct mp_bits flags);
    /* The flags that an instruction sets, given its operands and its result. */
    struct mp_bits (*flags)(const struct mp_instruction *instruction, struct mp_bits left,
                            struct mp_bits right, struct mp_bits result);
    /* A register's value after a result was written to its low bytes. */
    struct mp_bits (*write_register)(struct mp_bits old, struct mp_bits result, unsigned bytes);

    /* The last two are needed only if the decoder produces MP_OP_STRING. They fill in *access,
     * unless the instruction touched no memory. */

    /* For a sample at a repeated instruction. False if it has no elements left. */
    bool (*resolve_running_string)(const struct mp_instruction *instruction,
                                   const struct mp_registers *registers, struct mp_access *access);
    /* For a sample just after the instruction. */
    void (*resolve_finished_string)(const struct mp_instruction *instruction,
                                    const struct mp_emulator *before,
                                    const struct mp_registers *after, struct mp_access *access);
};

extern const struct mp_arch_emulation mp_arch_emulation;

/* ---- Stack frames without CFI: arch/ARCH_frames.c ---- */

/* The addresses at which a frame keeps what its caller needs. */
struct mp_frame_layout {
    uint64_t return_slot;
    uint64_t fp_slot; /* 0 if the register still holds the caller's frame pointer */
    uint64_t caller_sp;
};

/* Reads on from the next instruction to run, up to the return. False if the code does not tell. */
bool mp_arch_frame_from_code(const uint8_t *code, size_t size, uint64_t sp,
                             struct mp_frame_layout *layout);
/* False if the value cannot be a frame pointer. */
bool mp_arch_frame_from_pointer(uint64_t fp, struct mp_frame_layout *layout);

/* ---- What the linker and the loader lay out: arch/ARCH_linker.c ---- */

/* Whether the file holds code of this architecture. No other can be decoded or unwound. */
static inline bool mp_image_is_decodable(const struct mp_image *image)
{
    const GElf_Ehdr *header = mp_image_header(image);
    return MP_ARCH_HAS_REGISTERS && header->e_machine == mp_arch.elf_machine &&
           header->e_ident[EI_CLASS] == ELFCLASS64;
}

/* How far below the thread pointer the file's TLS block starts if it is the executable, and how
 * long the block is. False if it has none. */
bool mp_arch_tls_block(const struct mp_image *image, uint64_t *distance, uint64_t *size);
/* The GOT slot through which the PLT stub at a link address jumps; 0 if it is in no stub. */
uint64_t mp_arch_plt_slot(const struct mp_image *image, uint64_t address);
/* Whether a relocation's addend is a function that chooses the implementation to call. */
bool mp_arch_is_ifunc_relocation(const GElf_Rela *relocation);
/* Where a function jumps if that jump is all its code; otherwise 0. */
uint64_t mp_arch_thunk_target(const struct mp_image *image, uint64_t start, uint64_t size);
