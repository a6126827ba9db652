#include "report/query/criteria.h"

#include "util/units.h"

#include <string.h>

const struct mp_criterion_spelling mp_criterion_spellings[MP_CRITERION_COUNT] = {
    [MP_BY_HOST] = {"host", "NAME", "Processes on this host", true},
    [MP_BY_PID] = {"pid", "PID", "This process", true},
    [MP_BY_COMM] = {"comm", "NAME", "Processes with this command name", false},
    [MP_BY_THREAD] = {"thread", "TID|NAME", "This thread, or those with this name", true},
    [MP_BY_FUNCTION] = {"function", "NAME", "Samples in this function", false},
    [MP_BY_CALLER] = {"under", "NAME", "Samples in this function or all that it calls", false},
    [MP_BY_OBJECT] = {"object", "NAME", "Accesses to this object", false},
    [MP_BY_PHASE] = {"phase", "NAME", "This phase, begun by memprof_mark()", false},
    [MP_BY_LEVEL] = {"level", "NAME", "Accesses served by L1, DRAM, ... (IBS, PEBS)", true},
    [MP_BY_CPU] = {"cpu", "LIST", "Samples on these CPUs, such as 0-3,8", true},
    [MP_BY_NODE] = {"node", "LIST", "Samples on the CPUs of these nodes", true},
    [MP_BY_MEMORY_NODE] = {"memory-node", "LIST", "Accesses to the memory of these nodes", true},
    [MP_BY_ADDRESS] = {"address", "A-B", "Addresses from A to before B, in hexadecimal", true},
    [MP_BY_TIME] = {"time", "A-B", "Time since the start, such as 2-3.5, 500ms- or -1m", true},
    [MP_BY_LATENCY] = {"min-latency", "CYCLES", "Loads at least this slow (IBS, PEBS)", false},
    [MP_BY_LOCAL] = {"local", NULL, "Accesses to memory on the CPU's own node", false},
    [MP_BY_REMOTE] = {"remote", NULL, "Accesses to memory on another node", false},
    [MP_BY_LOADS] = {"loads", NULL, "Accesses that read", false},
    [MP_BY_STORES] = {"stores", NULL, "Accesses that write", false},
};

static bool parse_bound(enum mp_criterion criterion, const char *text, uint64_t *bound)
{
    struct mp_error ignored;
    if (criterion == MP_BY_TIME)
        return mp_parse_duration(text, bound, &ignored);
    bool hexadecimal = criterion == MP_BY_ADDRESS;
    text += hexadecimal && g_ascii_strncasecmp(text, "0x", 2) == 0 ? 2 : 0;
    guint64 number = 0;
    bool parsed = g_ascii_string_to_unsigned(text, hexadecimal ? 16 : 10, 0,
                                             hexadecimal ? G_MAXUINT64 : G_MAXINT32, &number, NULL);
    *bound = number;
    return parsed;
}

bool mp_criterion_parse_range(enum mp_criterion criterion, const char *text,
                              struct mp_interval *range)
{
    *range = (struct mp_interval){0, UINT64_MAX};
    if (criterion == MP_BY_LATENCY)
        return parse_bound(criterion, text, &range->first);
    const char *dash = strchr(text, '-');
    if (!dash)
        return criterion != MP_BY_TIME && parse_bound(criterion, text, &range->first) &&
               parse_bound(criterion, text, &range->last);

    g_autofree char *first = g_strndup(text, dash - text);
    const char *last = dash + 1;
    bool continuous = criterion == MP_BY_ADDRESS || criterion == MP_BY_TIME;
    if ((*first || !continuous || !*last) && !parse_bound(criterion, first, &range->first))
        return false;
    if (continuous && !*last)
        return true;
    if (!parse_bound(criterion, last, &range->last) || (continuous && range->last-- == 0))
        return false;
    return range->first <= range->last;
}

static const char *expected_range(enum mp_criterion criterion)
{
    switch (criterion) {
    case MP_BY_ADDRESS:
        return "a rising range such as 0x7000-0x8000";
    case MP_BY_TIME:
        return "a rising range such as 2-3.5, 500ms- or -1m";
    case MP_BY_LATENCY:
        return "a whole number of cycles";
    default:
        return "numbers and rising ranges such as 0-3,8";
    }
}

static bool check_value(enum mp_criterion criterion, const char *value, struct mp_error *err)
{
    const char *option = mp_criterion_spellings[criterion].option;
    struct mp_interval range;
    if (!*value)
        return mp_fail(err, NULL, "--%s was given an empty value", option);
    if (criterion >= MP_FIRST_RANGE && !mp_criterion_parse_range(criterion, value, &range))
        return mp_fail(err, NULL, "--%s takes %s, not '%s'", option, expected_range(criterion),
                       value);
    return true;
}

bool mp_criteria_add(struct mp_criteria *criteria, enum mp_criterion criterion, const char *value,
                     struct mp_error *err)
{
    bool commas = mp_criterion_spellings[criterion].takes_commas;
    g_auto(GStrv) parts = g_strsplit(value ? value : "", ",", commas ? 0 : 1);
    if (value && !parts[0])
        return check_value(criterion, value, err);
    for (char **part = parts; *part; part++) {
        if (!check_value(criterion, *part, err))
            return false;
    }
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    if (criteria->values[criterion])
        g_strv_builder_addv(all, (const char **)criteria->values[criterion]);
    g_strv_builder_addv(all, (const char **)parts);
    g_strfreev(criteria->values[criterion]);
    criteria->values[criterion] = g_strv_builder_end(all);
    return true;
}

void mp_criteria_clear(struct mp_criteria *criteria)
{
    for (size_t i = 0; i < MP_CRITERION_COUNT; i++)
        g_strfreev(criteria->values[i]);
    *criteria = (struct mp_criteria){0};
}

char *mp_criteria_spell(const struct mp_criteria *criteria)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MP_CRITERION_COUNT; i++) {
        const char *option = mp_criterion_spellings[i].option;
        if (criteria->values[i] && i >= MP_FIRST_SWITCH)
            g_string_append_printf(text, " --%s", option);
        for (char **value = criteria->values[i]; value && *value; value++) {
            const char *quote = strpbrk(*value, " *?(<") ? "'" : "";
            g_string_append_printf(text, " --%s %s%s%s", option, quote, *value, quote);
        }
    }
    return text->len ? g_utf8_make_valid(text->str + 1, -1) : NULL;
}
