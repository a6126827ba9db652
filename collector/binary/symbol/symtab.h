/* symtab.h: the ELF symbols of one module, by link address. The caller owns an mp_symtab.
 * Use from one thread at a time. */
#pragma once

#include "binary/symbol/debug_files.h"
#include "binary/symbol/spans.h"

struct mp_symtab;

enum mp_symbol_kind { MP_SYMBOL_CODE, MP_SYMBOL_DATA, MP_SYMBOL_TLS, MP_SYMBOL_KIND_COUNT };

struct mp_symbol {
    const char *name; /* demangled; lives until close */
    uint64_t address; /* an offset in the TLS block for MP_SYMBOL_TLS */
    uint64_t bytes;   /* 0 where the file does not say; it then covers its first byte only */
};

struct mp_symtab *mp_symtab_open(const struct mp_debug *debug); /* borrows debug */
void mp_symtab_close(struct mp_symtab *symtab);                 /* accepts NULL */

/* False if only the exported names are left. */
bool mp_symtab_is_full(const struct mp_symtab *symtab);
/* The symbol that covers the address, under its most public name. False if there is none. */
bool mp_symtab_find(struct mp_symtab *symtab, enum mp_symbol_kind kind, uint64_t address,
                    struct mp_symbol *symbol);

/* One of possibly several names for the same code. Its strings live until close. */
struct mp_code_name {
    const char *name, *linker_name;
    uint64_t address;
    bool is_local;
    bool is_weak_or_ifunc;
};
/* Appends a struct mp_code_name for each symbol that starts at the address, most public first. */
void mp_symtab_names_at(struct mp_symtab *symtab, uint64_t address, GArray *names);
/* The struct mp_span of each function symbol, by start. Lives until close. */
const GArray *mp_symtab_functions(const struct mp_symtab *symtab);
const char *mp_symtab_linker_name(const struct mp_symtab *symtab, const struct mp_span *function);
