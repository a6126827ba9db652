/* snapshot.h: a thread's registers and stack at the moment of a sample, with callbacks that read
 * its process. The unwinder and the address resolver both work from this. A snapshot borrows all
 * that it points to. Use it from the thread that uses the process's images. */
#pragma once

#include "binary/arch.h"
#include "binary/elf/image.h"

#include <string.h>

struct mp_snapshot {
    struct mp_registers registers;
    uint64_t thread_pointer; /* 0 where not known */
    const uint8_t *stack;    /* a copy that starts at the stack pointer */
    size_t stack_bytes;

    /* For a run time's own unwinder. Each may be 0. */
    uint64_t time_ns;
    const uint8_t *callchain; /* the kernel's: 64-bit words, which may be unaligned */
    size_t callchain_length;
    struct mp_language_notes *notes;

    /* The image whose code is mapped at a run-time address; NULL for generated code. */
    struct mp_image *(*find_image)(void *process, uint64_t address, uint64_t *bias);
    /* The bounds of a generated function, where its runtime tells them. May be NULL. */
    bool (*find_generated)(void *process, uint64_t address, uint64_t *start, uint64_t *end);
    /* Reads the live process, milliseconds after the sample. Costs a system call; may fail. */
    bool (*read_later)(void *process, uint64_t address, void *buffer, size_t size);
    void *process;
};

/* False unless all of the bytes are in the stack copy. */
static inline bool mp_snapshot_read_stack(const struct mp_snapshot *snapshot, uint64_t address,
                                          void *buffer, size_t size)
{
    uint64_t offset = address - snapshot->registers.value[MP_SP];
    if (offset >= snapshot->stack_bytes || size > snapshot->stack_bytes - offset)
        return false;
    memcpy(buffer, snapshot->stack + offset, size);
    return true;
}

/* Whether a program could have memory there: above the null pages and below the kernel's half. */
static inline bool mp_is_user_address(uint64_t address)
{
    return address >= 0x10000 && address < mp_arch.user_space_end;
}
