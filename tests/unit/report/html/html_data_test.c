/* The data in the HTML report's page. */
#include "../report_fixture.h"
#include "report/advice/advice.h"
#include "report/html/html.h"

CAPTURE_SUITE(html_data);

static struct mp_html_options options = {.top = MP_HTML_DEFAULT_TOP};

static char *render_page(void)
{
    struct mp_error err;
    struct mp_query *query = mp_query_open(capture.path, &capture.query, &err);
    cr_assert(query, "%s", err.message);
    char *page = mp_html_render(query, &options, &err);
    mp_query_close(query);
    cr_assert(page, "%s", err.message);
    return page;
}

static json_t *page_data(size_t *page_bytes)
{
    g_autofree char *page = render_page();
    if (page_bytes)
        *page_bytes = strlen(page);
    const char *start = strchr(strstr(page, "application/json"), '>') + 1;
    json_t *data = json_loadb(start, strchr(start, '<') - start, 0, NULL);
    cr_assert(data, "the data holds a '<', or is not JSON");
    return data;
}

static json_int_t sum_cells(const json_t *grid)
{
    const json_t *cells = json_object_get(grid, "cells");
    json_int_t sum = 0;
    for (size_t i = 1; i < json_array_size(cells); i += 2)
        sum += json_integer_value(json_array_get(cells, i));
    return sum;
}

static json_t *first_detail(const json_t *data, const char *key)
{
    return json_object_get(json_array_get(json_object_get(data, "details"), 0), key);
}

Test(html_data, every_view_without_code_has_a_table)
{
    capture_samples(capture_site("make<int> | </script>", 64), 3);
    json_auto_t *data = page_data(NULL);
    g_autofree char *tables = json_dumps(json_object_get(data, "tables"), JSON_COMPACT);
    for (const struct mp_view *const *view = mp_views; *view; view++) {
        g_autofree char *name = g_strdup_printf("{\"name\":\"%s\"", (*view)->name);
        cr_assert_eq(strstr(tables, name) == NULL, (*view)->shows_code, "%s", name);
    }
}

Test(html_data, gaps_are_closed_between_blocks_but_not_inside_one)
{
    capture_samples(capture_site("make | main", 64), 3);
    capture_sql("UPDATE sample SET address = 0x10000000 * rowid, block_id = rowid");
    json_auto_t *apart = page_data(NULL);
    assert_value(first_detail(apart, "pageAxis"), -1, "spans", "3");
    assert_value(first_detail(apart, "pageAxis"), -1, "stepBytes", "4096");
    const json_t *addresses = json_object_get(first_detail(apart, "pageAxis"), "addresses");
    cr_assert_str_eq(json_string_value(json_array_get(addresses, 2)), "0x30000000");

    capture_sql("UPDATE sample SET block_id = 1");
    json_auto_t *together = page_data(NULL);
    assert_value(first_detail(together, "pageAxis"), -1, "spans", "1");
    cr_assert_eq(sum_cells(first_detail(together, "pages")), 3);
}

Test(html_data, a_sample_without_an_offset_has_a_row_of_its_own)
{
    capture_samples(capture_site("make | main", 64), 5);
    capture_sql("UPDATE sample SET address = 4096, resolution = iif(rowid <= 2, %d, %d)",
                MP_RESOLUTION_OBJECT, MP_RESOLUTION_EXACT);
    json_auto_t *data = page_data(NULL);
    cr_assert_eq(sum_cells(first_detail(data, "pages")), 3);
    cr_assert_eq(sum_cells(first_detail(data, "code")), 5);
    const json_t *heat = first_detail(data, "heat"), *cells = json_object_get(heat, "cells");
    cr_assert_eq(sum_cells(heat) >> 8, 5);
    assert_value((json_t *)heat, -1, "rows", "2");
    cr_assert_eq(json_integer_value(json_array_get(cells, json_array_size(cells) - 1)) >> 8, 2);
}

Test(html_data, what_is_too_light_to_list_is_still_counted)
{
    enum { KINDS = 12000, SAMPLES = 36000 };
    capture_sql("CREATE TEMP TABLE n AS WITH RECURSIVE n (i) AS"
                " (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i FROM n;"
                "INSERT INTO location SELECT i, NULL, i FROM n WHERE i <= %d;"
                "INSERT INTO function SELECT id, NULL, 'f' || id, 1 FROM location;"
                "INSERT INTO frame SELECT id, 0, id, NULL, NULL FROM location;"
                "INSERT INTO stack SELECT id, nullif(id / 2, 0), id FROM location;"
                "INSERT INTO object (id, kind, name) SELECT id, 'global', 'g' || id FROM location;"
                "INSERT INTO sample (time_ns, thread_id, ip, stack_id, resolution, address,"
                " object_id) SELECT i * 1000000, 1, 0, 1 + i %% %d, 0, i * 64, 1 + i %% %d FROM n",
                SAMPLES, KINDS, KINDS, KINDS);
    size_t page_bytes = 0;
    json_auto_t *data = page_data(&page_bytes);
    const json_t *objects = json_object_get(data, "objects");
    const json_t *flame = json_object_get(data, "flame");
    cr_assert_eq(json_array_size(json_object_get(objects, "names")), 10000);
    cr_assert_leq(json_array_size(json_object_get(flame, "calls")), 2000);
    cr_assert_eq(sum_cells(json_object_get(objects, "samples")), SAMPLES);
    cr_assert_eq(sum_cells(json_object_get(flame, "weights")), 100 * SAMPLES);
    cr_assert_lt(page_bytes, 4 << 20);
    json_t *table = json_array_get(json_object_get(json_object_get(data, "tables"), "views"), 0);
    cr_assert_gt(json_integer_value(json_object_get(table, "dropped")), 0);

    options.top = 0;
    json_auto_t *whole = page_data(NULL);
    table = json_array_get(json_object_get(json_object_get(whole, "tables"), "views"), 0);
    assert_value(table, -1, "rows", "12000");
}

Test(html_data, objects_whose_short_names_are_alike_stay_apart)
{
    capture_samples(capture_site("make_a_rather_long_name<first_of_two_types> | main", 64), 3);
    capture_samples(capture_site("make_a_rather_long_name<other_of_two_types> | main", 64), 5);
    json_auto_t *data = page_data(NULL);
    const json_t *names = json_object_get(json_object_get(data, "objects"), "names");
    g_autofree char *strings =
        json_dumps(json_object_get(json_object_get(data, "tables"), "strings"), 0);
    cr_assert_null(strstr(json_string_value(json_array_get(names, 0)), "other_of"));
    assert_contains(json_string_value(json_array_get(names, 1)), "first_of_two_types");
    for (size_t i = 0; i < 2; i++) {
        g_autofree char *name = json_dumps(json_array_get(names, i), JSON_ENCODE_ANY);
        assert_contains(strings, name);
    }
}

Test(html_data, the_page_has_words_for_every_finding)
{
    g_autofree char *page = render_page();
    for (enum mp_finding_kind kind = 0; kind < MP_FINDING_KIND_COUNT; kind++) {
        g_autofree char *entry = g_strdup_printf("\n  \"?%s\"?: \\[", mp_finding_kind_name(kind));
        cr_assert(g_regex_match_simple(entry, page, 0, 0), "words.js lacks %s", entry);
    }
}
