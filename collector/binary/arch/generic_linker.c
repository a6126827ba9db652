/* generic_linker.c: on an unsupported architecture, TLS blocks and stubs go without names. */
#include "binary/arch.h"

bool mp_arch_tls_block(const struct mp_image *image, uint64_t *distance, uint64_t *size)
{
    (void)image;
    *distance = *size = 0;
    return false;
}

uint64_t mp_arch_plt_slot(const struct mp_image *image, uint64_t address)
{
    (void)image, (void)address;
    return 0;
}

bool mp_arch_is_ifunc_relocation(const GElf_Rela *relocation)
{
    (void)relocation;
    return false;
}

uint64_t mp_arch_thunk_target(const struct mp_image *image, uint64_t start, uint64_t size)
{
    (void)image, (void)start, (void)size;
    return 0;
}
