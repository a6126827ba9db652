/* code_sections.h: puts hot lines or instructions among their neighbours, function by function. It
 * borrows all that it is given. Use from the query's thread. */
#pragma once

#include "report/view/hot_code.h"

/* With neither member, it marks a gap. */
struct mp_code_row {
    uint64_t position; /* a line's number or an instruction's address; 0 for none */
    const struct mp_hot_place *hot;
};

struct mp_code_section {
    const struct mp_hot_place *hot; /* by position */
    size_t count;
    const struct mp_code_place *first;
    GArray *rows;
};

/* Reorders the array of struct mp_hot_place. context is the rows on either side of a hot one. The
 * caller owns the array of sections. */
GArray *mp_code_sections(GArray *hot, unsigned context);

/* The function into which all of its code was inlined; NULL if there is no such one. */
const struct mp_function *mp_code_section_host(const struct mp_code_section *section);
/* Its source file, or else its module; may be NULL. */
const char *mp_code_section_path(const struct mp_code_section *section);

/* The caller frees these three. */

/* Why it has no source lines, as a clause; NULL if it has. */
char *mp_code_section_excuse(const struct mp_code_section *section);
/* A row's position, in decimal for a line and in hexadecimal for an instruction. */
char *mp_code_section_label(const struct mp_code_section *section, uint64_t position);
/* A row's line or instruction, as mp_code_printable gives it. */
GString *mp_code_section_text(const struct mp_code_section *section, const struct mp_code_row *row);

/* With tabs expanded and control characters escaped. The caller frees it. */
GString *mp_code_printable(const char *text);
