/* operand_paths.h: says what an address in the code is, in terms of the variables of one function
 * or inlined call, and of globals. The caller owns an mp_operand_paths. Use from one thread. */
#pragma once

#include "binary/decode/result_flow.h"
#include "binary/symbol/data_paths.h"
#include "binary/symbol/local_variables.h"
#include "binary/symbol/names.h"

struct mp_operand_paths;

/* For the code of one function. Borrows its arguments. */
struct mp_operand_paths *mp_operand_paths_open(struct mp_names *names, struct mp_types *types,
                                               Dwarf_Die function);
void mp_operand_paths_close(struct mp_operand_paths *paths);

/* From now on, uses only the variables that this function or inlined call has declared by a line.
 * Returns them, as an array of Dwarf_Die that lives until the next call. */
const GArray *mp_operand_paths_enter(struct mp_operand_paths *paths, Dwarf_Die scope,
                                     unsigned line);

/* The type of each result is NULL where it is not known. */

struct mp_data_path mp_path_of_variable(struct mp_operand_paths *paths, Dwarf_Die *variable);
/* The part of a variable that lies in one of the registers or slots of the state. */
struct mp_data_path mp_path_of_holder(struct mp_operand_paths *paths,
                                      const struct mp_result_state *state);
/* The instruction's memory operand. */
struct mp_data_path mp_path_of_operand(struct mp_operand_paths *paths,
                                       const struct mp_mapped_instruction *site);
/* Where a register points just before the site, or where a variable of any scope does. Variables on
 * the stack count if they are in scope at the link address `seen_at`. */
struct mp_data_path mp_path_in_register(struct mp_operand_paths *paths,
                                        const struct mp_mapped_instruction *site, int number,
                                        uint64_t seen_at);
struct mp_data_path mp_path_in_variable(struct mp_operand_paths *paths,
                                        const struct mp_mapped_instruction *site,
                                        Dwarf_Die *pointer);
