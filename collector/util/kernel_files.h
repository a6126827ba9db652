/* kernel_files.h: reads the small text files and numbered folders of /proc and /sys. The caller
 * owns each result. May be called from any thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* NULL if the file cannot be read. */
char *mp_read_text(const char *folder, const char *name);
/* 0 if the file cannot be read. */
uint64_t mp_read_number(const char *folder, const char *name, unsigned base);
/* The number N, as int32_t, of each entry called prefixN, in the kernel's order. */
GArray *mp_numbered_entries(const char *folder, const char *prefix);
