/* x86_64_linker.c: the TLS layout and the stubs that the toolchain produces on x86-64. */
#include "binary/arch.h"
#include "binary/decode/instruction.h"

#include <glib.h>
#include <string.h>

enum {
    USUAL_STUB_BYTES = 16,
    MAX_THUNK_BYTES = 9, /* endbr64 and a jump */
};

bool mp_arch_tls_block(const struct mp_image *image, uint64_t *distance, uint64_t *size)
{
    const GElf_Phdr *tls = mp_image_segment(image, PT_TLS);
    if (!tls || tls->p_memsz == 0)
        return false;
    /* The thread pointer is aligned, and the block keeps its link address's misalignment. */
    uint64_t padding = -(tls->p_vaddr + tls->p_memsz) & (MAX(tls->p_align, 1) - 1);
    *distance = tls->p_memsz + padding;
    *size = tls->p_memsz;
    return true;
}

/* The length of the endbr64 that the code starts with, or 0. There must be four bytes. */
static size_t endbr64_bytes(const uint8_t *code)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    return memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
}

/* A stub is "[endbr64] [bnd] jmp *slot(%rip)". */
static uint64_t slot_of_stub(const uint8_t *code, size_t bytes, uint64_t address)
{
    static const uint8_t jump[] = {0xff, 0x25}, bnd = 0xf2;
    int32_t displacement;
    size_t at = endbr64_bytes(code);
    at += code[at] == bnd;
    size_t end = at + sizeof jump + sizeof displacement;
    if (end > bytes || memcmp(code + at, jump, sizeof jump) != 0)
        return 0;
    memcpy(&displacement, code + at + sizeof jump, sizeof displacement);
    return address + end + displacement;
}

static uint64_t slot_in_section(const struct mp_image *image, const char *name, uint64_t address)
{
    GElf_Shdr header;
    const Elf_Data *data = mp_image_section_data(image, name, &header);
    if (!data || address - header.sh_addr >= data->d_size)
        return 0;
    size_t stub_bytes = header.sh_entsize == 8 ? 8 : USUAL_STUB_BYTES;
    size_t offset = (address - header.sh_addr) / stub_bytes * stub_bytes;
    if (offset + stub_bytes > data->d_size)
        return 0;
    return slot_of_stub((const uint8_t *)data->d_buf + offset, stub_bytes, header.sh_addr + offset);
}

uint64_t mp_arch_plt_slot(const struct mp_image *image, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    uint64_t slot = 0;
    for (size_t i = 0; !slot && i < G_N_ELEMENTS(sections); i++)
        slot = slot_in_section(image, sections[i], address);
    return slot;
}

bool mp_arch_is_ifunc_relocation(const GElf_Rela *relocation)
{
    return GELF_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE;
}

uint64_t mp_arch_thunk_target(const struct mp_image *image, uint64_t start, uint64_t size)
{
    uint8_t code[MAX_THUNK_BYTES] = {0};
    if (size > sizeof code)
        return 0;
    mp_image_read(image, start, code, sizeof code);
    size_t at = endbr64_bytes(code);
    struct mp_instruction jump;
    bool is_jump = mp_instruction_decode(code + at, sizeof code - at, start + at, &jump) &&
                   jump.operation == MP_OP_JUMP;
    return is_jump ? jump.target : 0;
}
