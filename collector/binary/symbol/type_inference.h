/* type_inference.h: the type of the data that an instruction accesses, and of a global. A
 * register's type is that of the variable in it, or follows from the instructions that filled it.
 * The caller owns an mp_inference, and types live until close.
 * Use from one thread at a time. */
#pragma once

#include "binary/decode/data_flow.h"
#include "binary/symbol/folded_code.h"
#include "binary/symbol/global_variables.h"
#include "binary/symbol/type_layout.h"

struct mp_inference;

/* An address: `offset` bytes into a value of the type, plus an unknown multiple of stride. */
struct mp_pointee {
    const struct mp_type *type; /* NULL where not known */
    int64_t offset;
    uint64_t stride; /* 0 if nothing is added */
};

/* Borrows its arguments. */
struct mp_inference *mp_inference_open(struct mp_globals *globals, struct mp_scopes *scopes,
                                       struct mp_symtab *symtab, struct mp_fold_index *folds);
void mp_inference_close(struct mp_inference *inference); /* accepts NULL */

/* The type is never an array. If the stride is a multiple of its size, the offset lies within it or
 * in its flexible array; otherwise the stride is 1 and the offset means nothing. In folded code,
 * the type is that in the given function; if that is NULL, the one on which all of them agree. */
struct mp_pointee mp_inference_access(struct mp_inference *inference,
                                      const struct mp_mapped_instruction *site,
                                      const struct mp_folded_function *folded);
/* NULL where not known. user is the link address of code that accesses it, or 0. */
const struct mp_type *mp_inference_global(struct mp_inference *inference,
                                          const struct mp_symbol *symbol, bool thread_local,
                                          uint64_t user);
