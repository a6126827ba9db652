/* merged_capture.h: several captures as one, so that no view needs to know how many there are.
 * Use from one thread. */
#pragma once

#include "capture/reader.h"

/* Copies the captures, a NULL-terminated list, into a temporary one. That has a further table,
 * process_host (process_id, host), and the meta key "captures". The caller closes it.
 * Fails if their sources differ. All are brought to the sampling rate of the slowest. */
struct mp_reader *mp_merged_capture_open(const char *const *paths, struct mp_error *err);
