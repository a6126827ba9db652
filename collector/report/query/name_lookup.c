#include "report/query/name_lookup.h"

#include "capture/sites/function_names.h"
#include "util/access.h"

#include <fnmatch.h>
#include <string.h>

enum {
    SUGGESTIONS = 5,
    COMPARED_BYTES = 80,
    QUOTED_CHARACTERS = 64, /* so that all suggestions fit in a message */
    PART_DISTANCE = 1,      /* of a name that contains what was typed */
};

struct suggestion {
    size_t distance;
    char *name;
};

/* The things that one criterion chooses among. */
struct name_list {
    const char *noun; /* for the error: "function" */
    size_t count;
    enum mp_criterion criterion;
    const struct mp_profile *profile;
    const struct mp_sites *sites;
};

/* Text reports drop template arguments, and a filter must accept the names that they show. */
static void add_symbol(GPtrArray *names, char *symbol)
{
    g_ptr_array_add(names, symbol);
    if (strchr(symbol, '<'))
        g_ptr_array_add(names, mp_name_without_templates(symbol));
}

/* "make_node (list.c:30)" is also called "make_node" and "list.c:30", and after its variable. */
static void add_site_names(GPtrArray *names, const struct mp_alloc_site *site)
{
    const char *name = site->plain_name, *place = g_strrstr(name, " (");
    add_symbol(names, g_strdup(name));
    if (strcmp(site->name, name) != 0)
        add_symbol(names, g_strdup(site->name));
    if (site->variable)
        g_ptr_array_add(names, g_strdup(site->variable));
    if (place && g_str_has_suffix(place, ")")) {
        add_symbol(names, g_strndup(name, place - name));
        g_ptr_array_add(names, g_strndup(place + 2, strlen(place + 2) - 1));
    }
}

/* "remote DRAM" is also called "remote-dram". */
static void add_level_names(GPtrArray *names, const char *name)
{
    if (!name)
        return;
    g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_add(names, g_strdelimit(g_ascii_strdown(name, -1), " ", '-'));
}

static void add_id_names(GPtrArray *names, int id, const char *name)
{
    g_ptr_array_add(names, g_strdup_printf("%d (%s)", id, name));
    g_ptr_array_add(names, g_strdup_printf("%d", id));
}

/* Sets names to those of one thing. The first is the one to suggest. */
static void find_names(const struct name_list *list, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = list->profile;
    const struct mp_process *processes = (const void *)profile->processes->data;
    const struct mp_thread *threads = (const void *)profile->threads->data;
    g_ptr_array_set_size(names, 0);
    switch (list->criterion) {
    case MP_BY_HOST:
        if (processes[index].host)
            g_ptr_array_add(names, g_strdup(processes[index].host));
        break;
    case MP_BY_PID:
        add_id_names(names, processes[index].pid, processes[index].name);
        break;
    case MP_BY_COMM:
        g_ptr_array_add(names, g_strdup(processes[index].name));
        break;
    case MP_BY_THREAD:
        add_id_names(names, threads[index].tid, threads[index].name);
        g_ptr_array_add(names, g_strdup(threads[index].name));
        break;
    case MP_BY_OBJECT:
        add_site_names(names, mp_sites_find(list->sites, index + 1));
        break;
    case MP_BY_PHASE:
        g_ptr_array_add(names, g_strdup(g_array_index(profile->marks, struct mp_mark, index).name));
        break;
    case MP_BY_LEVEL:
        add_level_names(names, profile->terms[MP_TERM_LEVEL][index]);
        break;
    default:
        add_symbol(names,
                   g_strdup(g_array_index(profile->functions, struct mp_function, index).name));
    }
}

static bool equals(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0;
}

static bool fits(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

static bool choose(const struct name_list *list, const char *pattern,
                   bool (*matches)(const char *pattern, const char *name), bool *chosen)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool found = false;
    for (size_t i = 0; i < list->count; i++) {
        find_names(list, i, names);
        for (size_t n = 0; n < names->len; n++) {
            if (matches(pattern, names->pdata[n]))
                found = chosen[i] = true;
        }
    }
    return found;
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[COMPARED_BYTES + 1], width = strnlen(b, COMPARED_BYTES);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < COMPARED_BYTES && a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

static size_t distance_to(const char *pattern, const GPtrArray *names)
{
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < names->len; i++) {
        size_t distance = edit_distance(pattern, names->pdata[i]);
        if (strcasestr(names->pdata[i], pattern))
            distance = MIN(distance, PART_DISTANCE);
        least = MIN(least, distance);
    }
    return least;
}

static int nearest_first(const void *left, const void *right)
{
    const struct suggestion *a = left, *b = right;
    return a->distance != b->distance ? (a->distance > b->distance ? 1 : -1)
                                      : strcmp(a->name, b->name);
}

static void clear_suggestion(void *suggestion)
{
    g_free(((struct suggestion *)suggestion)->name);
}

static GArray *rank(const struct name_list *list, const char *pattern)
{
    GArray *ranked = g_array_new(false, false, sizeof(struct suggestion));
    g_array_set_clear_func(ranked, clear_suggestion);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < list->count; i++) {
        find_names(list, i, names);
        if (names->len == 0)
            continue;
        struct suggestion suggestion = {distance_to(pattern, names), g_strdup(names->pdata[0])};
        g_array_append_val(ranked, suggestion);
    }
    g_array_sort(ranked, nearest_first);
    return ranked;
}

/* The name is untrusted, so it is shortened with "*" and unprintable characters become "?". The
 * result still matches it as a shell pattern. */
static void append_quoted(GString *out, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    const char *at = valid;
    g_string_append(out, out->len ? ", '" : "'");
    for (size_t n = 0; *at && n < QUOTED_CHARACTERS; at = g_utf8_next_char(at), n++) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(out, g_unichar_isprint(character) ? character : '?');
    }
    g_string_append(out, *at ? "*'" : "'");
}

static void fail_with_suggestions(const struct name_list *list, const char *pattern,
                                  struct mp_error *err)
{
    g_autoptr(GArray) ranked = rank(list, pattern);
    g_autoptr(GString) typed = g_string_new(NULL);
    g_autoptr(GString) nearest = g_string_new(NULL);
    append_quoted(typed, pattern);
    /* Once there is a likely one, unlikely ones would only distract from it. */
    size_t likely = strlen(pattern) / 3 + 1, given = 0;
    const struct suggestion *all = (const void *)ranked->data;
    for (size_t i = 0; i < ranked->len && given < SUGGESTIONS; i++) {
        if (all[i].distance > likely && all[0].distance <= likely)
            break;
        if (i == 0 || strcmp(all[i].name, all[i - 1].name) != 0) {
            append_quoted(nearest, all[i].name);
            given++;
        }
    }
    if (given == 0)
        mp_fail(err, NULL, "the capture has no %s %s, nor any other", list->noun, typed->str);
    else
        mp_fail(err, NULL, "the capture has no %s %s; the nearest %s %s", list->noun, typed->str,
                given == 1 ? "is" : "are", nearest->str);
}

/* Reports may add a caller or a place to a function's name: "memcpy (libc.so.6)". */
static bool choose_by_label(const struct name_list *list, const char *label, bool *chosen)
{
    if (list->criterion != MP_BY_FUNCTION && list->criterion != MP_BY_CALLER)
        return false;
    bool found = false;
    for (size_t i = 0; i < list->count; i++) {
        const struct mp_function *function =
            &g_array_index(list->profile->functions, struct mp_function, i);
        if (!g_str_has_prefix(label, function->name))
            continue;
        for (enum mp_name_length length = 0; length < MP_NAME_LENGTHS; length++) {
            g_autofree char *name = mp_function_long_name(function, length);
            if (equals(label, length ? name : mp_sites_function_label(list->sites, function)))
                found = chosen[i] = true;
        }
    }
    return found;
}

bool *mp_name_lookup(enum mp_criterion criterion, const struct mp_profile *profile,
                     const struct mp_sites *sites, char *const *patterns, struct mp_error *err)
{
    const struct {
        const char *noun;
        size_t count;
    } kinds[MP_FIRST_RANGE] = {
        [MP_BY_HOST] = {"host", profile->processes->len},
        [MP_BY_PID] = {"process", profile->processes->len},
        [MP_BY_COMM] = {"command", profile->processes->len},
        [MP_BY_THREAD] = {"thread", profile->threads->len},
        [MP_BY_FUNCTION... MP_BY_CALLER] = {"function", profile->functions->len},
        [MP_BY_OBJECT] = {"object", mp_sites_count(sites)},
        [MP_BY_PHASE] = {"phase", profile->marks->len},
        [MP_BY_LEVEL] = {"level", MP_LEVEL_COUNT},
    };
    struct name_list list = {kinds[criterion].noun, kinds[criterion].count, criterion, profile,
                             sites};
    g_autofree bool *chosen = g_new0(bool, list.count + 1);
    for (; *patterns; patterns++) {
        if (!choose(&list, *patterns, equals, chosen) &&
            !choose_by_label(&list, *patterns, chosen) && !choose(&list, *patterns, fits, chosen)) {
            fail_with_suggestions(&list, *patterns, err);
            return NULL;
        }
    }
    return g_steal_pointer(&chosen);
}
