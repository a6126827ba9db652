/* spin_loops.h: tells the spin loops in which threads wait from those that they merely pass
 * through, as they do at a free lock. The samples in a loop vote: each is about to go round, or to
 * leave. */
#ifndef MP_SPIN_LOOPS_H
#define MP_SPIN_LOOPS_H

#include "binary/decode/data_flow.h"
#include "util/access.h"

struct mp_spins;
struct mp_spin;

struct mp_spins *mp_spins_new(void);
void mp_spins_free(struct mp_spins *spins);

/* Adds a location to its loop, which lives until free. The site must be one that spins. */
struct mp_spin *mp_spins_join(struct mp_spins *spins, uint32_t module_id, uint32_t location_id,
                              const struct mp_site *site);
/* Counts a sample at one of the loop's locations, given by its link address. */
void mp_spin_vote(struct mp_spin *spin, uint64_t address, const struct mp_access *access);
/* The verdict at the last review; true before the first. */
bool mp_spin_waits(const struct mp_spin *spin);
/* Counts the votes, and appends the uint32_t ids of the locations whose verdict has changed. */
void mp_spins_review(struct mp_spins *spins, GArray *changed);

#endif
