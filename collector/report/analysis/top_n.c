#include "report/analysis/top_n.h"

void mp_top_n_offer(struct mp_top_n *list, const void *item)
{
    GArray *items = list->items;
    list->offered++;
    if (list->is_cut &&
        list->compare(item, items->data + (list->limit - 1) * g_array_get_element_size(items)) >= 0)
        return;
    g_array_append_vals(items, item, 1);
    if (list->limit && items->len / 2 >= list->limit)
        mp_top_n_close(list);
}

uint64_t mp_top_n_close(struct mp_top_n *list)
{
    g_array_sort(list->items, list->compare);
    list->is_cut = list->limit && list->items->len >= list->limit;
    if (list->is_cut)
        g_array_set_size(list->items, (guint)list->limit);
    return list->offered - list->items->len;
}
