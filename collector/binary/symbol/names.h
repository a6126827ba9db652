/* names.h: the names of the code and data at link addresses in one module. Other folders use this
 * one through here. It loads what it needs on first use, and a damaged file only costs names.
 * The caller owns an mp_names, and strings live until close. Use from one thread at a time. */
#pragma once

#include "binary/symbol/debug_files.h"
#include "binary/symbol/scopes.h"
#include "binary/symbol/symtab.h"
#include "binary/symbol/type_inference.h"

struct mp_names;

/* Takes over debug, which is NULL for a module that cannot be read. */
struct mp_names *mp_names_open(const char *path, struct mp_debug *debug);
void mp_names_close(struct mp_names *names); /* accepts NULL */

/* Skips DWARF that is slow to load (see mp_debug_dwarf_is_slow). Functions keep their names, and
 * lose their lines and inlined calls. */
void mp_names_skip_slow_dwarf(struct mp_names *names);

bool mp_names_has_symbols(const struct mp_names *names); /* not just the exported ones */
bool mp_names_has_lines(const struct mp_names *names);   /* DWARF, in the look-ups so far */

/* Sets frames to one or more struct mp_source_frame, innermost first. False if nothing names the
 * last, whose function is then "module+0xSTART", "[kernel]" or "[generated code]". Code that
 * several functions share gets all their names. */
bool mp_names_code(struct mp_names *names, uint64_t address, GArray *frames);

/* See mp_declarations_around. Appends nothing without DWARF. */
void mp_names_declarations(struct mp_names *names, uint64_t address, GArray *declarations);

/* An instruction. In folded code, function_number may say which function's it is. The numbers
 * start at 1, and stay the same when the module is opened again. Otherwise it is 0. */
struct mp_code {
    struct mp_names *names;
    uint64_t address;
    uint32_t function_number;
};
bool mp_names_is_shared(struct mp_names *names, uint64_t address);
/* The number of the folded function that a call leads to, given its last byte; 0 if not known. */
uint32_t mp_names_called_function(struct mp_names *names, uint64_t address, struct mp_code call);
/* As mp_names_code, but names only the chosen function of folded code. */
bool mp_code_frames(struct mp_code code, GArray *frames);
/* NULL if none is chosen. Lives until close. */
const struct mp_folded_function *mp_code_folded_function(struct mp_code code);

enum mp_data_match { MP_DATA_NOTHING, MP_DATA_SECTION, MP_DATA_SYMBOL };
/* The symbol that covers the address, or else its section, named like "libfoo.so .rodata". If
 * thread_local, addresses are offsets in the module's TLS block. */
enum mp_data_match mp_names_data(struct mp_names *names, uint64_t address, bool thread_local,
                                 struct mp_symbol *data);

/* These live until close. The first is NULL without the binary, and the others without DWARF. */
struct mp_image *mp_names_image(struct mp_names *names);
struct mp_inference *mp_names_inference(struct mp_names *names);
struct mp_scopes *mp_names_scopes(struct mp_names *names);
