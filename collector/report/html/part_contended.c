/* part_contended.c: the heaviest contended cache lines, and what each thread does to them. */
#include "report/analysis/sharing.h"
#include "report/html/json_strings.h"
#include "report/html/parts.h"

enum { MAX_LINES = 20, MAX_USERS = 16 };

static json_t *describe_user(const struct mp_html_overview *overview,
                             const struct mp_line_user *user)
{
    /* clang-format off */
    return json_pack("{so so so so so? s[oo] sb sb sI}",
        "thread",  mp_html_thread(user->thread),
        "object",  mp_html_site_name(overview, user->site),
        "type",    mp_html_symbol(user->type ? user->type->name : NULL),
        "field",   mp_html_symbol(user->field),
        "byte",    user->site ? json_integer((json_int_t)(user->address % MP_LINE_BYTES)) : NULL,
        "code",    mp_html_symbol(user->frame->function->name), mp_html_source_line(user->frame),
        "atomic",  user->locked,
        "writes",  user->weight.stores > 0,
        "samples", (json_int_t)user->weight.samples);
    /* clang-format on */
}

json_t *mp_html_shared_line(const struct mp_html_overview *overview,
                            const struct mp_shared_line *line)
{
    const struct mp_line_user *users = (const void *)line->users->data;
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(line->users->len, MAX_USERS); i++)
        json_array_append_new(list, describe_user(overview, &users[i]));
    uint64_t address = users->address - users->address % MP_LINE_BYTES;
    int omitted = (int)(line->users->len - json_array_size(list));
    /* clang-format off */
    return json_pack("{ss sf so? si so si}",
        "verdict", mp_verdict_names[line->verdict],
        "percent", mp_weight_percent(overview->query, &line->weight),
        "address", users->site ? mp_html_address(address) : NULL,
        "threads", (int)line->thread_count,
        "sides",   list,
        "omitted", omitted);
    /* clang-format on */
}

json_t *mp_html_contended(const struct mp_html_overview *overview, struct mp_error *err)
{
    const struct mp_sharing *sharing = mp_sharing_of(overview->query, err);
    if (!sharing)
        return NULL;
    const struct mp_shared_line *lines = (const void *)sharing->lines->data;
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(sharing->lines->len, MAX_LINES); i++)
        json_array_append_new(list, mp_html_shared_line(overview, &lines[i]));
    return list;
}
