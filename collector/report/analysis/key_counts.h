/* key_counts.h: counts how often each of a few keys occurs, such as threads or nodes. */
#ifndef MP_KEY_COUNTS_H
#define MP_KEY_COUNTS_H

#include <glib.h>
#include <stdint.h>

struct mp_vote {
    uintptr_t key;
    uint64_t count;
};

/* Votes are a GArray of struct mp_vote, the commonest key first. */
GArray *mp_votes_new(void);
void mp_votes_add(GArray *votes, uintptr_t key);
uint64_t mp_votes_total(const GArray *votes);
/* All zero if there are no votes. */
struct mp_vote mp_votes_winner(const GArray *votes);
/* The chance that two different votes, drawn at random, have different keys. */
double mp_votes_diversity(const GArray *votes);

#endif
