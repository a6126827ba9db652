/* look_alikes.h: keeps names apart that shortening has made the same. Use from one thread. */
#pragma once

#include "report/output/table.h"

/* The column that says what a row is about; SIZE_MAX for none. */
size_t mp_table_subject(const struct mp_table *table);

/* Remembers the symbols of one column. The caller owns the table. */
GHashTable *mp_look_alikes_new(void);
/* Whether the symbol, once shortened, would read like another that came before it. */
bool mp_look_alikes_add(GHashTable *seen, const char *symbol);

/* The part of name around the first place where it differs from other: "..<long>::run..". The
 * caller frees it. Both must be valid UTF-8. */
char *mp_look_alike_difference(const char *name, const char *other);
