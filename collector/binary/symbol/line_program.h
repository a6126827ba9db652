/* line_program.h: reads one unit's line table as far as a look-up needs. libdw expands and sorts
 * all rows, even to name a file, which takes 20 times the table's size. This knows only the usual
 * forms, and says so where libdw must be asked. The caller owns an mp_line_program.
 * Use from one thread at a time. */
#pragma once

#include "binary/elf/dwarf_sections.h"

#include <elfutils/libdw.h>

struct mp_line_program;

/* Borrows sections, which hold the unit. NULL for a table that is missing, damaged or unusual. */
struct mp_line_program *mp_line_program_open(const struct mp_dwarf_sections *sections,
                                             Dwarf_Die *unit);
void mp_line_program_close(struct mp_line_program *program); /* accepts NULL */

/* The path may be relative, and lives until close. NULL if there is no such file. */
const char *mp_line_program_file(struct mp_line_program *program, uint64_t number);

struct mp_line_row {
    uint64_t address;
    uint32_t file;
    int32_t line;
};

/* The row for a link address. NULL unless just one run of rows lies there. */
const struct mp_line_row *mp_line_program_find(struct mp_line_program *program, uint64_t address);
