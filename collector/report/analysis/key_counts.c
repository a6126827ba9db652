#include "report/analysis/key_counts.h"

GArray *mp_votes_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct mp_vote));
}

void mp_votes_add(GArray *votes, uintptr_t key)
{
    guint index = 0;
    while (index < votes->len && g_array_index(votes, struct mp_vote, index).key != key)
        index++;
    if (index == votes->len)
        g_array_append_vals(votes, &(struct mp_vote){.key = key}, 1);
    struct mp_vote *all = &g_array_index(votes, struct mp_vote, 0);
    struct mp_vote vote = {key, all[index].count + 1};
    for (; index > 0 && all[index - 1].count < vote.count; index--)
        all[index] = all[index - 1];
    all[index] = vote;
}

uint64_t mp_votes_total(const GArray *votes)
{
    uint64_t total = 0;
    for (guint i = 0; i < votes->len; i++)
        total += g_array_index(votes, struct mp_vote, i).count;
    return total;
}

struct mp_vote mp_votes_winner(const GArray *votes)
{
    return votes->len ? g_array_index(votes, struct mp_vote, 0) : (struct mp_vote){0};
}

double mp_votes_diversity(const GArray *votes)
{
    double total = (double)mp_votes_total(votes), alike = 0;
    for (guint i = 0; i < votes->len; i++) {
        double count = (double)g_array_index(votes, struct mp_vote, i).count;
        alike += count * (count - 1);
    }
    return total > 1 ? 1 - alike / (total * (total - 1)) : 0;
}
