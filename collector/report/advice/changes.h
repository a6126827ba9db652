/* changes.h: the changes that `memprof try` can make to an unmodified program, and what each needs
 * of an object. These keep no state. */
#pragma once

#include "report/query/topology.h"

enum mp_change_kind {
    MP_CHANGE_HUGE_PAGES,
    MP_CHANGE_POOL,
    MP_CHANGE_PAD,
    MP_CHANGE_STAGGER,
    MP_CHANGE_KEEP_PAGES,
    MP_CHANGE_INTERLEAVE,
    MP_CHANGE_LOCAL,
    MP_CHANGE_ALLOCATOR,
    MP_CHANGE_KINDS
};
#define MP_CHANGE_BIT(name) (1U << MP_CHANGE_##name)

extern const char *const mp_change_names[MP_CHANGE_KINDS + 1]; /* NULL-terminated */

/* Why the change cannot be made to the site, as a literal clause; NULL if it can. */
const char *mp_change_obstacle(enum mp_change_kind change, const struct mp_alloc_site *site);

/* Whether it can, and the site's mean block has a size that it acts on. */
bool mp_change_suits(enum mp_change_kind change, const struct mp_alloc_site *site);

/* The recorded command if it can be typed again, or else NULL. */
const char *mp_launched_command(const struct mp_profile *profile);
/* "memprof try --change pool", for a set of MP_CHANGE_BIT(). With a profile, its command follows.
 * The caller frees the result. */
char *mp_change_command(uint32_t changes, const struct mp_profile *profile);

/* allocator_settings.c: the environment variables with which an allocator makes a change to its
 * whole heap. NULL where there are none. */
const char *mp_allocator_huge_pages_setting(const struct mp_allocator *allocator);
/* The caller frees this one. */
char *mp_allocator_keep_pages_setting(const struct mp_allocator *allocator, uint64_t peak_bytes);
