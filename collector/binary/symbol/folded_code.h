/* folded_code.h: code that several functions share, because the linker or the compiler found them
 * identical (identical code folding). Aliases, which are names of one function, do not count.
 * The caller owns the index, and all results live until close. Use from one thread at a time. */
#pragma once

#include "binary/symbol/definitions.h"

struct mp_folded_function {
    const char *name;
    Dwarf_Die die;
    bool is_described; /* die is its definition */
    bool is_thunk;     /* its symbol is on a lone jump to the shared code */
    const struct mp_folded_code *fold;
};

struct mp_folded_code {
    uint64_t start;
    const char *names;     /* "a or b" */
    size_t function_count; /* at least two */
    struct mp_folded_function *functions;
    bool has_thunks;
};

struct mp_fold_index;

/* Borrows all. scopes and definitions may both be NULL. */
struct mp_fold_index *mp_fold_index_open(const struct mp_debug *debug, struct mp_symtab *symtab,
                                         struct mp_scopes *scopes,
                                         struct mp_definitions *definitions);
void mp_fold_index_close(struct mp_fold_index *folds); /* accepts NULL */

/* NULL unless several functions share the code at a link address. */
const struct mp_folded_code *mp_fold_index_find(struct mp_fold_index *folds, uint64_t address);
/* Which of the folded functions runs when the source calls callee, which may be declared in
 * another module. NULL if that cannot be told. */
const struct mp_folded_function *mp_folded_code_callee(const struct mp_folded_code *fold,
                                                       Dwarf_Die *callee, const char *callee_name);
