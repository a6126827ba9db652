/* symbol_ids.h: gives ids to the functions, files, globals and types that look-ups find, and makes
 * the rows for those that are new. Use from one thread at a time. */
#pragma once

#include "binary/symbol/names.h"
#include "capture/row_buffer.h"

#include <stdatomic.h>

struct mp_symbol_ids;

/* Ids of objects are drawn from *last_object_id, which others may draw from too. */
struct mp_symbol_ids *mp_symbol_ids_new(atomic_uint *last_object_id);
void mp_symbol_ids_free(struct mp_symbol_ids *ids);
/* Loads the ids that a capture holds already, so that more can be added to it. */
bool mp_symbol_ids_load(struct mp_symbol_ids *ids, sqlite3 *db);

/* frames and named are the results of mp_names_code. */
void mp_symbol_ids_add_frames(struct mp_symbol_ids *ids, struct mp_rows *rows, uint32_t location_id,
                              uint32_t module_id, const GArray *frames, bool named);
/* The same. Outermost functions of one name get different ids if they have different homes, such as
 * their source files. NULL stands for the first home that the name had. */
void mp_symbol_ids_add_frames_of(struct mp_symbol_ids *ids, struct mp_rows *rows,
                                 uint32_t location_id, uint32_t module_id, const GArray *frames,
                                 bool named, const char *home);
/* The id of the object for a result of mp_names_data. */
uint32_t mp_symbol_ids_global(struct mp_symbol_ids *ids, struct mp_rows *rows, uint32_t module_id,
                              bool thread_local, const struct mp_symbol *data);
/* Types with the same name and layout get one id, whatever unit or module they come from. The id is
 * cached in the type, so a type must never be passed to a second mp_symbol_ids. */
uint32_t mp_symbol_ids_type(struct mp_symbol_ids *ids, struct mp_rows *rows,
                            const struct mp_type *type);
