/* folds.h: the code that several functions share, because the linker or the compiler found them
 * identical. Such functions are "twins". Aliases, which are names of one function, are not.
 * Everything here lives until close. Use from one thread at a time. */
#ifndef MP_FOLDS_H
#define MP_FOLDS_H

#include "binary/symbol/definitions.h"

struct mp_twin {
    const char *name;
    Dwarf_Die die;
    bool is_described; /* die is its definition */
    bool is_forwarder; /* its symbol is on a jump to the shared code */
    const struct mp_fold *fold;
};

struct mp_fold {
    uint64_t start;
    const char *names; /* "a or b" */
    size_t twin_count; /* at least two */
    struct mp_twin *twins;
    bool has_forwarders;
};

struct mp_folds;

/* Borrows all. scopes and definitions may both be NULL. */
struct mp_folds *mp_folds_open(const struct mp_debug *debug, struct mp_symtab *symtab,
                               struct mp_scopes *scopes, struct mp_definitions *definitions);
void mp_folds_close(struct mp_folds *folds); /* accepts NULL */

/* NULL unless several functions share the code at a link address. */
const struct mp_fold *mp_folds_find(struct mp_folds *folds, uint64_t address);
/* The twin that runs when the source calls this function, which may be of another module. NULL if
 * that cannot be told. */
const struct mp_twin *mp_fold_called(const struct mp_fold *fold, Dwarf_Die *callee,
                                     const char *callee_name);

#endif
