#include "../report_fixture.h"

#include "report/query/group_by.h"

CAPTURE_SUITE(group_by);

enum { KEYS = 90000 }; /* more than the cache of recent groups holds */

static uint64_t ip_as_key(const struct mp_sample *sample)
{
    return sample->ip;
}

Test(group_by, joins_the_scattered_samples_of_each_key)
{
    int first = capture_site("first @a.c:1", 64), second = capture_site("second @a.c:2", 64);
    /* Each key has two samples on the second site, and the odd ones another on the first. */
    capture_sql("WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 3 * %d)"
                " INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, object_id)"
                " SELECT i, 1, i %% %d, 1, 0, iif(i < %d, %d, %d) FROM n WHERE i >= %d OR i %% 2",
                KEYS, KEYS, KEYS, first, second, KEYS);
    struct mp_error err;
    struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
    g_autoptr(GArray) groups =
        mp_group_by(query, &(struct mp_grouping){MP_NEED(IP), .key_of = ip_as_key}, &err);
    uint32_t site_id =
        mp_sites_of_object(query->sites, mp_id_array_find(query->profile->objects, second))->id;
    cr_assert_eq(groups->len, KEYS);
    for (uint32_t i = 0; i < KEYS; i++) {
        const struct mp_group_totals *group = &g_array_index(groups, struct mp_group_totals, i);
        bool is_odd = i < KEYS / 2;
        if (group->key != 2 * (i % (KEYS / 2)) + is_odd || group->samples != 2U + is_odd ||
            group->part_id != site_id)
            cr_assert_fail("group %u is wrong", i);
    }
    mp_query_close(query);
}
