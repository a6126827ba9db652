/* dwarf_types.h: reads types from DWARF, each once. A pointer's target is read only on request, so
 * one type does not bring in the whole program's. The caller owns an mp_types. Use from one thread
 * at a time. */
#pragma once

#include "binary/symbol/scopes.h"
#include "binary/symbol/type_layout.h"

struct mp_types;

struct mp_types *mp_types_open(struct mp_scopes *scopes); /* borrows scopes */
void mp_types_close(struct mp_types *types);              /* accepts NULL */

/* Types live until close. Both return NULL for void, and for what is incomplete or damaged. */
const struct mp_type *mp_types_of(struct mp_types *types, Dwarf_Die *variable);
const struct mp_type *mp_types_target(struct mp_types *types, const struct mp_type *pointer);
/* The T of a union that holds either a T or nothing, and is no larger than that: Rust's
 * MaybeUninit<T>, or Option<T> of a pointer. For any other type, and for NULL, the argument. */
const struct mp_type *mp_types_unwrap(struct mp_types *types, const struct mp_type *type);
/* A generic struct may name a type that it does not hold, as the parameter of a member without a
 * size (Rust's PhantomData<T>). Returns that type; NULL if there is none. */
const struct mp_type *mp_types_marked(struct mp_types *types, const struct mp_type *holder);
