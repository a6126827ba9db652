#include "report/analysis/key_counts.h"

GArray *mp_key_counts_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct mp_key_count));
}

void mp_key_counts_add(GArray *counts, uintptr_t key)
{
    guint index = 0;
    while (index < counts->len && g_array_index(counts, struct mp_key_count, index).key != key)
        index++;
    if (index == counts->len)
        g_array_append_vals(counts, &(struct mp_key_count){.key = key}, 1);
    struct mp_key_count *all = &g_array_index(counts, struct mp_key_count, 0);
    struct mp_key_count counted = {key, all[index].count + 1};
    for (; index > 0 && all[index - 1].count < counted.count; index--)
        all[index] = all[index - 1];
    all[index] = counted;
}

void mp_key_counts_add_node(GArray *nodes, int node)
{
    if (node != MP_NO_NODE)
        mp_key_counts_add(nodes, node);
}

uint64_t mp_key_counts_total(const GArray *counts)
{
    uint64_t total = 0;
    for (guint i = 0; i < counts->len; i++)
        total += g_array_index(counts, struct mp_key_count, i).count;
    return total;
}

struct mp_key_count mp_key_counts_commonest(const GArray *counts)
{
    return counts->len ? g_array_index(counts, struct mp_key_count, 0) : (struct mp_key_count){0};
}

double mp_key_counts_diversity(const GArray *counts)
{
    double total = (double)mp_key_counts_total(counts), alike = 0;
    for (guint i = 0; i < counts->len; i++) {
        double count = (double)g_array_index(counts, struct mp_key_count, i).count;
        alike += count * (count - 1);
    }
    return total > 1 ? 1 - alike / (total * (total - 1)) : 0;
}
