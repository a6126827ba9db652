/* try_report.h: reads the JSON of `memprof try`. */
#pragma once

#include "harness.h"

#define QUICK_JSON "--budget 0 --format json"

static inline json_t *parse_try_report(const char *out)
{
    json_t *report = json_loads(out, 0, NULL);
    cr_assert(report, "not JSON:\n%s", out);
    return report;
}

static inline json_t *try_report(const char *line)
{
    return parse_try_report(run_ok("%s", line).out);
}

static inline const char *skip_reason(const json_t *report, const char *change)
{
    json_t *skipped = json_pack("{sO}", "rows", json_object_get(meta_of(report), "skipped"));
    return string_at(row_with(skipped, "change", change), "reason");
}

static inline void assert_none_failed(const json_t *report)
{
    for (size_t i = 0; i < json_array_size(rows_of(report)); i++)
        cr_assert_not(row_matches(json_array_get(rows_of(report), i), "verdict", "failed"), "%s",
                      json_dumps(json_array_get(rows_of(report), i), 0));
}
