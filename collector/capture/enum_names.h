/* enum_names.h: the words for the numbers that a capture stores. */
#ifndef MP_ENUM_NAMES_H
#define MP_ENUM_NAMES_H

#include "capture/rows.h"
#include "record/write/writer.h"

void mp_enum_names_add(struct mp_rows *rows);
const char *mp_loss_name(enum mp_loss kind);

#endif
