/* rule_reference_count.c: the atomic increments and decrements of a shared pointer. */
#include "capture/sites/function_names.h"
#include "report/advice/advisor.h"

#include <string.h>

enum { LEAST_INCREMENT_PERCENT = 10 };

static const char *const pointer_types[] = {"_Sp_counted_base",
                                            "__shared_count",
                                            "__shared_weak_count",
                                            "sync::Arc<",
                                            "sync::Arc::",
                                            "intrusive_ptr",
                                            NULL};
/* These count up and down, and test the result, too. */
static const char *const lock_words[] = {"lock",    "unlock", "rwlock",    "mutex", "sem",
                                         "barrier", "latch",  "semaphore", "cond",  NULL};
static const char *const release_words[] = {"release", "drop",   "decrement",
                                            "unref",   "decref", NULL};
static const char *const helper_words[] = {"retain", "ref",  "addref", "incref", "acquire",
                                           "clone",  "copy", "hold",   "get",    NULL};

static bool has_word(const struct mp_function *function, const char *const *wanted)
{
    g_autofree char *name = mp_name_plain(function->name);
    const char *scope = g_strrstr(name, "::");
    g_auto(GStrv) words = mp_name_words(scope ? scope + 2 : name);
    for (char **word = words; *word; word++) {
        if (g_strv_contains(wanted, *word))
            return true;
    }
    return false;
}

static bool has_part(const struct mp_function *function, const char *const *parts)
{
    g_autofree char *name = mp_name_without_templates(function->name);
    for (; *parts; parts++) {
        if (strstr(name, *parts))
            return true;
    }
    return false;
}

/* Whether any function from the access up to the program's own passes the test. */
static bool runs_in(const struct mp_hotspot *hotspot,
                    bool (*test)(const struct mp_function *, const char *const *),
                    const char *const *words)
{
    for (const struct mp_stack *call = hotspot->stack; call; call = call->caller) {
        for (size_t i = 0; i < call->location->frame_count; i++) {
            const struct mp_frame *frame = &call->location->frames[i];
            if (test(frame->function, words))
                return true;
            if (frame == hotspot->own.frame)
                return false;
        }
    }
    return false;
}

static bool is_release(const struct mp_candidate *candidate G_GNUC_UNUSED,
                       const struct mp_hotspot *hotspot, const void *context G_GNUC_UNUSED)
{
    if (!hotspot->locked)
        return false;
    if (hotspot->shape.idiom == MP_IDIOM_RELEASE)
        return !runs_in(hotspot, has_word, lock_words);
    return runs_in(hotspot, has_part, pointer_types) && runs_in(hotspot, has_word, release_words);
}

static bool is_increment(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                         const void *context)
{
    const struct mp_hotspot *release = context;
    bool may_be_same_word =
        mp_site_is_untracked(candidate->site) ||
        (hotspot->lowest <= release->highest && release->lowest <= hotspot->highest);
    return hotspot->locked && may_be_same_word && !is_release(candidate, hotspot, NULL) &&
           !runs_in(hotspot, has_word, lock_words);
}

/* libstdc++ reads the count before it decrements it, and waits there as well. */
static bool is_counting(const struct mp_candidate *candidate, const struct mp_hotspot *hotspot,
                        const void *release)
{
    return is_release(candidate, hotspot, NULL) || is_increment(candidate, hotspot, release) ||
           runs_in(hotspot, has_part, pointer_types);
}

static bool is_constructor_or_assignment(const struct mp_function *function)
{
    g_autofree char *name = mp_name_plain(function->name);
    g_auto(GStrv) scopes = g_strsplit(name, "::", 0);
    guint count = g_strv_length(scopes);
    return count >= 2 && (g_str_equal(scopes[count - 1], scopes[count - 2]) ||
                          g_str_equal(scopes[count - 1], "operator="));
}

/* A count of the program's own has a function that increments it. The copy is made by its caller.
 */
static const struct mp_frame *find_copy(const struct mp_hotspot *increment)
{
    const struct mp_frame *own = increment->own.frame;
    if (runs_in(increment, has_part, pointer_types) ||
        !(has_word(own->function, helper_words) || is_constructor_or_assignment(own->function)))
        return own;
    if (own != mp_location_outermost(increment->own.location))
        return own + 1;
    const struct mp_stack *call = increment->stack;
    while (call->location != increment->own.location && call->caller)
        call = call->caller;
    return call->caller && !mp_role_is_system_file(call->caller->location->frames->file)
               ? call->caller->location->frames
               : own;
}

bool mp_rule_reference_count(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    const struct mp_query *query = advisor->query;
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        struct mp_accesses down = mp_candidate_accesses(query, candidate, is_release, NULL);
        /* Where garbage is collected, such counts belong to locks. */
        if (!down.top || mp_language_is_heap(candidate->site->name))
            continue;
        struct mp_accesses up = mp_candidate_accesses(query, candidate, is_increment, down.top);
        if (!up.top || 100 * up.percent < LEAST_INCREMENT_PERCENT * down.percent)
            continue;
        struct mp_accesses usage = mp_candidate_accesses(query, candidate, is_counting, down.top);
        struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, &usage);
        finding.frame = find_copy(up.top);
        finding.evidence = mp_advisor_text(
            advisor,
            "this line copies a counted pointer to it; each copy takes an atomic increment and a "
            "decrement, and %s",
            usage.waiting_share >= 0.25
                ? "those wait for the count's cache line"
                : "those are slow even where no other thread uses the count");
        finding.change = "pass a reference to the object instead of a copy of the pointer, or move "
                         "the pointer; where a copy is needed, make one outside the loop";
        mp_advisor_report(advisor, finding);
        mp_candidate_explain(candidate, is_counting, down.top);
    }
    return true;
}
