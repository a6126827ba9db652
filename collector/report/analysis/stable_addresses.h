/* stable_addresses.h: finds the estimated addresses that are as good as exact ones.
 *
 * An estimate may rest on a pointer that was read some milliseconds after the sample. If a thread's
 * instruction had the same estimate well before the sample too, and seldom has another, then the
 * pointer did not change in between. The caller owns the object. Use from one thread. */
#pragma once

#include "report/query/scan.h"

struct mp_stable_addresses;

struct mp_stable_addresses *mp_stable_addresses_new(void);
void mp_stable_addresses_free(struct mp_stable_addresses *stable);

/* It takes two passes over the estimated samples, in time order: first note all, then ask.
 * Both read the time, thread, stack and address. */
void mp_stable_addresses_note(struct mp_stable_addresses *stable, const struct mp_sample *sample);
bool mp_stable_addresses_holds(struct mp_stable_addresses *stable, const struct mp_sample *sample);
