#include "report/advice/advisor.h"

#include "util/units.h"

#include <math.h>

enum {
    LEAST_SAMPLES = 30,    /* which leave a share uncertain by about a fifth of itself */
    LEAST_CPU_PERCENT = 5, /* a smaller gain is lost in the noise between two runs */
    /* What goes on to the end of a run counts by its share of that last phase. */
    LEAST_STEADY_SAMPLES = 100,
    LEAST_STEADY_PERCENT = 30,
    END_PERCENT = 98,
    START_UP_PERCENT = 80,
};

const char *mp_advisor_text(struct mp_advisor *advisor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(advisor->query->strings, text);
}

const char *mp_advisor_code(struct mp_advisor *advisor, const struct mp_frame *frame)
{
    if (!frame->file || !frame->line)
        return mp_sites_function_label(advisor->query->sites, frame->function);
    return mp_advisor_text(advisor, "%s (%s:%u)", frame->function->name, basename(frame->file),
                           frame->line);
}

const char *mp_advisor_waiting(struct mp_advisor *advisor, const struct mp_accesses *usage)
{
    return mp_advisor_text(advisor, "%s%.0f%% of the user time waits here",
                           usage->is_estimated ? "an estimated " : "",
                           fmin(usage->percent * usage->waiting_share, 100));
}

const struct mp_candidate *mp_advisor_find(const struct mp_advisor *advisor,
                                           const struct mp_alloc_site *site)
{
    for (guint i = 0; i < advisor->candidates->len; i++) {
        if (mp_advisor_candidate(advisor, i)->site == site)
            return mp_advisor_candidate(advisor, i);
    }
    return NULL;
}

static const struct mp_location *location_of(const struct mp_advisor *advisor,
                                             const struct mp_group_totals *group)
{
    return mp_id_array_find(advisor->query->profile->locations, (int64_t)group->key);
}

double mp_advisor_loop_percent(const struct mp_advisor *advisor, const struct mp_location *place)
{
    double percent = 0;
    for (guint i = 0; i < advisor->by_location->len; i++) {
        const struct mp_group_totals *group =
            &g_array_index(advisor->by_location, struct mp_group_totals, i);
        const struct mp_location *location = location_of(advisor, group);
        percent += location && mp_locations_are_near(location, place)
                       ? mp_group_percent(advisor->query, group)
                       : 0;
    }
    return percent;
}

struct mp_finding mp_advisor_finding(const struct mp_advisor *advisor,
                                     const struct mp_alloc_site *site,
                                     const struct mp_accesses *usage)
{
    GPtrArray *places = mp_query_new_list(advisor->query);
    for (size_t i = 0; i < MP_MOST_PLACES && usage->places[i]; i++)
        g_ptr_array_add(places, (void *)usage->places[i]);
    return (struct mp_finding){.site = site,
                               .frame = usage->top ? usage->top->own.frame : NULL,
                               .hotspot = usage->top,
                               .samples = usage->weight.samples,
                               .percent = usage->percent,
                               .gain_percent = usage->percent * advisor->user_fraction,
                               .first_ns = usage->first_ns,
                               .last_ns = usage->last_ns,
                               .places = places};
}

void mp_advisor_report(struct mp_advisor *advisor, struct mp_finding finding)
{
    finding.kind = advisor->kind;
    if (!mp_advisor_adapt_to_script(&finding))
        return;
    for (int change = 0; change < MP_CHANGE_KINDS; change++) {
        bool is_setting =
            finding.site->is_script && finding.setting && change == MP_CHANGE_HUGE_PAGES;
        if (!is_setting && !mp_change_suits(change, finding.site))
            finding.changes &= ~(1U << change);
    }
    g_array_append_val(advisor->drafts, finding);
}

static double percent_into_run(const struct mp_advisor *advisor, uint64_t time_ns)
{
    return 100.0 * (double)(time_ns - advisor->first_ns) /
           (double)MAX(advisor->last_ns - advisor->first_ns, 1);
}

static bool matters(const struct mp_advisor *advisor, const struct mp_finding *finding)
{
    if (finding->samples >= LEAST_SAMPLES && finding->gain_percent >= LEAST_CPU_PERCENT)
        return true;
    return finding->samples >= LEAST_STEADY_SAMPLES && finding->last_ns &&
           percent_into_run(advisor, finding->last_ns) >= END_PERCENT &&
           100 * finding->gain_percent >=
               LEAST_STEADY_PERCENT * (100 - percent_into_run(advisor, finding->first_ns));
}

static void remove_repeated_sites(struct mp_finding *finding)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *names = finding->other_sites;
    guint kept = 0;
    g_hash_table_add(seen, (void *)finding->site->name);
    for (guint i = 0; i < names->len; i++) {
        if (g_hash_table_add(seen, names->pdata[i]))
            names->pdata[kept++] = names->pdata[i];
    }
    g_ptr_array_set_size(names, (int)kept);
}

static void join(struct mp_finding *whole, const struct mp_finding *part)
{
    whole->samples += part->samples;
    whole->percent += part->percent;
    whole->gain_percent += part->gain_percent;
    whole->first_ns = MIN(whole->first_ns, part->first_ns);
    whole->last_ns = MAX(whole->last_ns, part->last_ns);
    g_ptr_array_add(whole->other_sites, (void *)part->site->name);
    if (whole->places && part->places)
        g_ptr_array_extend(whole->places, part->places, NULL, NULL);
    g_ptr_array_extend(whole->other_sites, part->other_sites, NULL, NULL);
    whole->is_joined = true;
}

/* The time around the accesses that does not wait for anything else. Some of it is their stalls,
 * sampled late, and a loop that runs in order may also be vectorised. */
static double percent_nearby(const struct mp_advisor *advisor, const GPtrArray *places)
{
    if (!places)
        return 0;
    g_autoptr(GHashTable) own = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < places->len; i++) {
        g_hash_table_add(own, places->pdata[i]);
        g_hash_table_add(functions, (void *)mp_location_outermost(places->pdata[i])->function);
    }
    double percent = 0;
    for (guint i = 0; i < advisor->by_location->len; i++) {
        const struct mp_group_totals *group =
            &g_array_index(advisor->by_location, struct mp_group_totals, i);
        const struct mp_location *location = location_of(advisor, group);
        if (!location || g_hash_table_contains(own, location) ||
            !g_hash_table_contains(functions, mp_location_outermost(location)->function))
            continue;
        bool is_nearby = false;
        for (guint j = 0; j < places->len && !is_nearby; j++)
            is_nearby = mp_locations_are_near(location, places->pdata[j]);
        if (!is_nearby)
            continue;
        double whole = mp_group_percent(advisor->query, group);
        percent += whole - mp_waiting_figure(advisor->query, &group->waiting, whole).percent;
    }
    return percent;
}

static void keep(struct mp_advisor *advisor, struct mp_finding finding)
{
    double whole = fmin(finding.percent + percent_nearby(advisor, finding.places), 100);
    finding.gain_percent = fmin(finding.gain_percent * whole / finding.percent, 100);
    finding.percent = fmin(finding.percent, 100);
    finding.code = mp_advisor_code(advisor, finding.frame);
    remove_repeated_sites(&finding);
    if (finding.is_joined)
        finding.evidence =
            mp_advisor_text(advisor, "%s; similar places add to that", finding.evidence);
    if (finding.last_ns && percent_into_run(advisor, finding.last_ns) < START_UP_PERCENT)
        finding.evidence =
            mp_advisor_text(advisor, "%s; this ends %s into the run", finding.evidence,
                            mp_spell_duration(finding.last_ns - advisor->first_ns).text);
    g_array_append_val(advisor->advice->findings, finding);
}

static int by_gain(const void *left, const void *right)
{
    const struct mp_finding *a = left, *b = right;
    return MP_COMPARE(b->gain_percent, a->gain_percent);
}

/* What its fix would change, apart from its function. */
static const void *subject_of_fix(const struct mp_finding *finding)
{
    enum mp_finding_kind kind = finding->kind;
    if (kind == MP_FINDING_RANDOM_ACCESS && finding->setting)
        return finding->setting;
    if (kind == MP_FINDING_POINTER_CHASING || kind == MP_FINDING_RANDOM_ACCESS ||
        kind == MP_FINDING_FRESH_PAGES || kind == MP_FINDING_SPARSE_STRUCT)
        return finding->site->plain_name;
    return finding->frame->function;
}

/* One function's loop over several objects has one fix. So has one line's allocation, whoever
 * calls it, and all that one setting puts on huge pages. */
static GArray *join_related(struct mp_advisor *advisor)
{
    GArray *joined = g_array_new(FALSE, FALSE, sizeof(struct mp_finding));
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* indexes plus one */
    g_array_sort(advisor->drafts, by_gain);
    for (guint i = 0; i < advisor->drafts->len; i++) {
        struct mp_finding draft = g_array_index(advisor->drafts, struct mp_finding, i);
        void *function = (void *)draft.frame->function;
        void *object = (void *)subject_of_fix(&draft);
        void *place = g_hash_table_lookup(places, function);
        place = place ? place : g_hash_table_lookup(places, object);
        draft.other_sites = mp_query_new_list(advisor->query);
        if (place)
            join(&g_array_index(joined, struct mp_finding, GPOINTER_TO_UINT(place) - 1), &draft);
        else
            place = GUINT_TO_POINTER(g_array_append_val(joined, draft)->len);
        g_hash_table_insert(places, function, place);
        g_hash_table_insert(places, object, place);
    }
    g_array_sort(joined, by_gain);
    return joined;
}

void mp_advisor_settle(struct mp_advisor *advisor)
{
    g_autoptr(GArray) joined = join_related(advisor);
    struct mp_finding *rest = NULL;
    for (guint i = 0; i < joined->len; i++) {
        struct mp_finding *finding = &g_array_index(joined, struct mp_finding, i);
        if (matters(advisor, finding))
            keep(advisor, *finding);
        else if (rest)
            join(rest, finding);
        else
            rest = finding;
    }
    /* Many edits have to be worth more than one. */
    if (rest && rest->gain_percent >= 2 * LEAST_CPU_PERCENT && matters(advisor, rest))
        keep(advisor, *rest);
    g_array_set_size(advisor->drafts, 0);
}
