#include "report/analysis/left_out.h"

#include "util/units.h"

void mp_left_out_append(GString *note, const struct mp_query *query, uint64_t count)
{
    if (count > 0)
        g_string_append_printf(note, "%sLeft out for lack of a certain address: %s of %s samples.",
                               note->len ? " " : "", mp_spell_count(count).text,
                               mp_spell_count(query->totals.samples).text);
}
