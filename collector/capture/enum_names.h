/* terms.h: the words for the numbers that a capture stores. */
#ifndef MP_CAPTURE_TERMS_H
#define MP_CAPTURE_TERMS_H

#include "capture/rows.h"
#include "capture/writer.h"

void mp_terms_add(struct mp_rows *rows);
const char *mp_loss_name(enum mp_loss kind);

#endif
