/* sink_json.h: pieces of JSON, for the meta object of a document. The caller owns each result. */
#pragma once

#include "report/output/table.h"

#include <jansson.h>

/* Invalid UTF-8 is replaced. NULL gives null. */
json_t *mp_json_text(const char *text);
/* An array of what convert makes of each text. */
json_t *mp_json_texts(const void *texts, size_t count, json_t *(*convert)(const char *text));
/* A row as an object, just as the JSON format writes it. */
json_t *mp_json_row(const struct mp_table *table, const struct mp_cell *cells);
