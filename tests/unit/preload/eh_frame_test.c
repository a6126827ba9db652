/* The library's reader of CFI against libdw's, on this process's own libraries. */
#include "../../../preload/stack/eh_frame.h"

#include <criterion/criterion.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

enum { FRAME_POINTER = 6 };

struct comparison {
    size_t step, compared;
    bool drops_table;
};

static void compare_register(Dwarf_Frame *frame, int column, struct mp_register_rule rule)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    cr_assert_eq(dwarf_frame_register(frame, column, room, &operations, &count), 0);
    bool is_at_offset = count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
                        operations[1].atom == DW_OP_plus_uconst;
    if (count == 0)
        cr_assert_eq(rule.place, operations ? MP_PLACE_UNDEFINED : MP_PLACE_SAME);
    else if (is_at_offset)
        cr_assert(rule.place == MP_PLACE_AT_OFFSET && rule.offset == (int64_t)operations[1].number);
    else
        cr_assert(rule.place == MP_PLACE_OTHER ||
                  (rule.place == MP_PLACE_AT_OFFSET && !rule.offset));
}

static bool compare_at(Dwarf_CFI *cfi, const uint8_t *index, uintptr_t bias, uintptr_t address)
{
    Dwarf_Frame *frame = NULL;
    struct mp_frame_entry entry;
    struct mp_frame_row row;
    bool is_covered = dwarf_cfi_addrframe(cfi, address, &frame) == 0;
    cr_assert_eq(mp_eh_frame_find(index, bias + address, &entry), is_covered, "at %#lx", address);
    if (!is_covered)
        return false;
    cr_assert(mp_eh_frame_row(&entry, bias + address, FRAME_POINTER, &row), "at %#lx", address);
    Dwarf_Op *cfa;
    size_t count;
    cr_assert_eq(dwarf_frame_cfa(frame, &cfa, &count), 0);
    cr_assert_eq(row.cfa_is_expression, count != 1 || cfa->atom != DW_OP_bregx, "at %#lx", address);
    cr_assert(row.cfa_is_expression ||
                  (row.cfa_register == cfa->number && row.cfa_offset == (int64_t)cfa->number2),
              "at %#lx", address);
    compare_register(frame, FRAME_POINTER, row.frame_pointer);
    compare_register(frame, (int)entry.return_column, row.return_address);
    free(frame);
    return true;
}

/* An index that only points to the section, as a linker writes when it cannot sort the entries. */
static const uint8_t *without_table(const uint8_t *index)
{
    static uint8_t bare[12] = {1, DW_EH_PE_udata8, DW_EH_PE_omit, DW_EH_PE_omit};
    cr_assert_eq(index[1], DW_EH_PE_pcrel | DW_EH_PE_sdata4);
    const uint8_t *section = index + 4 + ((const int32_t *)index)[1];
    memcpy(bare + 4, &section, sizeof section);
    return bare;
}

static int compare_library(struct dl_phdr_info *library, size_t bytes, void *context)
{
    (void)bytes;
    struct comparison *comparison = context;
    const uint8_t *index = NULL;
    const ElfW(Phdr) *code = NULL;
    for (const ElfW(Phdr) *at = library->dlpi_phdr; at < library->dlpi_phdr + library->dlpi_phnum;
         at++) {
        index = at->p_type == PT_GNU_EH_FRAME ? (void *)(library->dlpi_addr + at->p_vaddr) : index;
        code = at->p_type == PT_LOAD && (at->p_flags & PF_X) ? at : code;
    }
    bool is_left_out = comparison->drops_table && !strstr(library->dlpi_name, "libglib");
    if (!index || !code || library->dlpi_name[0] != '/' || is_left_out)
        return 0;
    index = comparison->drops_table ? without_table(index) : index;
    int fd = open(library->dlpi_name, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    for (uint64_t offset = 0; offset < code->p_memsz; offset += comparison->step)
        comparison->compared += compare_at(cfi, index, library->dlpi_addr, code->p_vaddr + offset);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    close(fd);
    return 0;
}

static size_t compare_all(size_t step, bool drops_table)
{
#ifndef __x86_64__
    cr_skip_test("only x86-64 uses this reader");
#endif
    elf_version(EV_CURRENT);
    struct comparison comparison = {.step = step, .drops_table = drops_table};
    dl_iterate_phdr(compare_library, &comparison);
    return comparison.compared;
}

Test(eh_frame, the_rules_are_those_that_libdw_reads)
{
    cr_assert_gt(compare_all(251, false), 10000);
}

Test(eh_frame, an_index_without_a_table_is_searched_in_full)
{
    cr_assert_gt(compare_all(997, true), 100);
}
