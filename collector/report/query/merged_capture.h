/* merged_capture.h: several captures as one, so that no view need know how many there are. */
#ifndef MP_MERGED_CAPTURE_H
#define MP_MERGED_CAPTURE_H

#include "capture/reader.h"

/* Copies the captures, a NULL-terminated list, into a temporary one. That has a further table,
 * process_host (process_id, host), and the meta key "captures". Fails if their sources differ. */
struct mp_reader *mp_union_open(const char *const *paths, struct mp_error *err);

#endif
