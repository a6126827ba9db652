/* kallsyms.h: the names of the running kernel's functions. The caller owns the table. It does not
 * change once it is open, so any thread may search it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mp_kernel_names;

/* Reads a file in the format of /proc/kallsyms. One that is missing or hides its addresses gives
 * an empty table. */
struct mp_kernel_names *mp_kernel_names_open(const char *path);
void mp_kernel_names_close(struct mp_kernel_names *names); /* accepts NULL */

bool mp_kernel_names_are_hidden(const struct mp_kernel_names *names);
/* Lives until close. NULL if no function covers the address. */
const char *mp_kernel_names_find(const struct mp_kernel_names *names, uint64_t address);
