/* generic_arch.c: stands in for the ABI, decoder and emulator of an unsupported architecture. */
#include "binary/arch.h"

const struct mp_arch mp_arch = {.name = "generic", .user_space_end = UINT64_C(1) << 48};
const struct mp_arch_emulation mp_arch_emulation = {0};

bool mp_instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
                           struct mp_instruction *instruction)
{
    (void)bytes, (void)size, (void)address, (void)instruction;
    return false;
}

bool mp_instruction_call_ends(const uint8_t *bytes, size_t size)
{
    (void)bytes, (void)size;
    return false;
}

bool mp_instruction_format(const uint8_t *bytes, size_t size, uint64_t address, char *text,
                           size_t text_bytes)
{
    (void)bytes, (void)size, (void)address;
    if (text_bytes > 0)
        text[0] = '\0';
    return false;
}

bool mp_instruction_cost(const uint8_t *bytes, size_t size, struct mp_instruction_cost *cost)
{
    (void)bytes, (void)size, (void)cost;
    return false;
}

void mp_arch_flush_line(const void *address)
{
    (void)address;
}
