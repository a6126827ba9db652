#include "try/rounds.h"

#include "util/units.h"

#include <math.h>

enum {
    FEWEST_SCREENING_ROUNDS = 3,
    MOST_SCREENING_ROUNDS = 20,
    FEWEST_FRESH_ROUNDS = 4,
    USUAL_FRESH_ROUNDS = 6,
    CAUTION = 2, /* a few rounds may happen to be quiet, and ask for too few more */
    MOST_FRESH_ROUNDS = 60,
};
/* Of the time that is left when the stage begins. */
static const double screening_share = 1.0 / 3, combination_share = 0.25;
static const double overrun = 1.1; /* a stage may take this much of its time */

/* A variant in one stage. */
struct entrant {
    struct mp_variant *variant;
    size_t rounds; /* that it is to have */
    GArray *ratios;
    double figure; /* in the current round */
};

static void clear_entrant(void *entrant)
{
    g_array_unref(((struct entrant *)entrant)->ratios);
}

/* The plain program comes first. */
static GArray *new_stage(const struct mp_stopwatch *watch, const GPtrArray *variants)
{
    GArray *stage = g_array_new(FALSE, FALSE, sizeof(struct entrant));
    g_array_set_clear_func(stage, clear_entrant);
    for (guint i = 0; i <= variants->len; i++) {
        struct entrant entrant = {i ? variants->pdata[i - 1] : watch->trial->plain, 1,
                                  g_array_new(FALSE, FALSE, sizeof(double)), NAN};
        g_array_append_val(stage, entrant);
    }
    return stage;
}

static struct entrant *entrant_at(GArray *stage, guint index)
{
    return &g_array_index(stage, struct entrant, index);
}

static bool is_sound(const struct mp_variant *variant)
{
    return !variant->failure && !variant->is_skipped;
}

static bool is_running(const struct entrant *entrant)
{
    return is_sound(entrant->variant) && entrant->ratios->len < entrant->rounds;
}

static bool goes_on(const struct mp_stopwatch *watch, GArray *stage)
{
    for (guint i = 1; i < stage->len && !watch->trial->interruption; i++) {
        if (is_running(entrant_at(stage, i)))
            return true;
    }
    return false;
}

/* One stall would halve the speed-up of a variant that is far quicker than the plain program. Its
 * runs cost little, so it gets the median of several. */
static bool measure(struct mp_stopwatch *watch, struct entrant *entrant, struct mp_error *err)
{
    enum { FAR_QUICKER = 5, SEVERAL = 3 };
    const double long_seconds = 0.5, plain_seconds = watch->trial->plain->cost_seconds;
    struct mp_variant *variant = entrant->variant;
    size_t count =
        plain_seconds > fmax(FAR_QUICKER * variant->cost_seconds, long_seconds) ? SEVERAL : 1;
    double figures[SEVERAL];
    for (size_t i = 0; i < count; i++) {
        if (!mp_stopwatch_measure(watch, variant, &figures[i], err))
            return false;
        if (isnan(figures[i]) || variant->failure)
            return true;
    }
    entrant->figure = mp_median(figures, count);
    return true;
}

/* Until a stage has enough rounds, a variant goes on showing those of the one before. */
static void note_round(const struct mp_stopwatch *watch, GArray *stage)
{
    double plain = entrant_at(stage, 0)->figure;
    for (guint i = 1; i < stage->len; i++) {
        struct entrant *entrant = entrant_at(stage, i);
        double ratio = watch->trial->options->higher_is_better ? entrant->figure / plain
                                                               : plain / entrant->figure;
        if (!isnan(ratio))
            g_array_append_val(entrant->ratios, ratio);
        GArray **shown = &entrant->variant->ratios;
        if (entrant->ratios->len >= MIN((*shown)->len, FEWEST_FRESH_ROUNDS)) {
            g_array_ref(entrant->ratios);
            g_array_unref(*shown);
            *shown = entrant->ratios;
        }
    }
}

/* So that neither a drift in the machine's speed nor the run before favours a variant. */
static bool run_round(struct mp_stopwatch *watch, GArray *stage, struct mp_error *err)
{
    g_autofree guint *order = g_new0(guint, stage->len);
    for (guint i = 0; i < stage->len; i++) {
        guint place = (guint)g_random_int_range(0, (gint32)i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    for (guint i = 0; i < stage->len; i++) {
        struct entrant *entrant = entrant_at(stage, order[i]);
        entrant->figure = NAN;
        if ((order[i] == 0 || is_running(entrant)) && !measure(watch, entrant, err))
            return false;
    }
    note_round(watch, stage);
    return true;
}

static double seconds_left(const struct mp_stopwatch *watch)
{
    return watch->trial->options->budget_seconds - mp_runner_seconds(watch->runner);
}

static size_t affordable_rounds(GArray *stage, double seconds)
{
    double cost = 0;
    for (guint i = 0; i < stage->len; i++) {
        const struct mp_variant *variant = entrant_at(stage, i)->variant;
        cost += is_sound(variant) ? variant->cost_seconds : 0;
    }
    return (size_t)CLAMP(seconds / cost, 0, MOST_FRESH_ROUNDS);
}

static void announce(struct mp_stopwatch *watch, const char *activity, size_t runs, double seconds,
                     double allowed_seconds)
{
    const struct mp_trial_options *options = watch->trial->options;
    watch->expected_seconds = mp_runner_seconds(watch->runner) + seconds;
    g_autofree char *text =
        g_strdup_printf("%s: about %zu more runs, in %.0f s%s", activity, runs, ceil(seconds),
                        seconds > fmax(overrun * allowed_seconds, 1)
                            ? ", over the budget, as fewer could give no verdict"
                            : "");
    options->on_stage(options->context, text);
}

/* It assumes one winner. */
static void announce_screening(struct mp_stopwatch *watch, size_t count)
{
    double each = watch->trial->plain->cost_seconds;
    size_t fewest = FEWEST_SCREENING_ROUNDS * (count + 1) - 1 + 2 * FEWEST_FRESH_ROUNDS;
    size_t most = MOST_SCREENING_ROUNDS * (count + 1) + 2 * MOST_FRESH_ROUNDS;
    size_t runs = (size_t)CLAMP(seconds_left(watch) / each, (double)fewest, (double)most);
    g_autofree char *activity = g_strdup_printf("a run takes %s; timing %zu change%s",
                                                mp_spell_duration((uint64_t)(each * 1e9)).text,
                                                count, count > 1 ? "s" : "");
    announce(watch, activity, runs, (double)runs * each, seconds_left(watch));
}

/* These runs are watched, and may find the machine cold. */
static bool run_first_round(struct mp_stopwatch *watch, GArray *stage, struct mp_error *err)
{
    for (guint i = 0; i < stage->len && !watch->trial->interruption; i++) {
        struct entrant *entrant = entrant_at(stage, i);
        if (!mp_stopwatch_measure(watch, entrant->variant, &entrant->figure, err))
            return false;
        if (i == 0 && !watch->trial->interruption)
            announce_screening(watch, stage->len - 1);
    }
    return true;
}

/* Leaves the promising variants undecided. */
static bool run_screening(struct mp_stopwatch *watch, GArray *stage, struct mp_error *err)
{
    while (goes_on(watch, stage)) {
        if (!run_round(watch, stage, err))
            return false;
        for (guint i = 1; i < stage->len; i++) {
            struct entrant *entrant = entrant_at(stage, i);
            struct mp_speedup speedup = mp_variant_speedup(entrant->variant);
            if (mp_speedup_is_plain_to_see(&speedup))
                entrant->rounds = entrant->ratios->len;
            bool is_settled =
                entrant->ratios->len == entrant->rounds && !mp_speedup_is_promising(&speedup);
            entrant->variant->verdict =
                is_settled ? MAX(mp_speedup_verdict(&speedup), MP_TRIAL_NO_DIFFERENCE)
                           : MP_TRIAL_UNDECIDED;
        }
    }
    return true;
}

static GPtrArray *pick_finalists(const struct mp_trial *trial)
{
    GPtrArray *finalists = g_ptr_array_new();
    for (guint i = 0; i < trial->variants->len; i++) {
        struct mp_variant *variant = trial->variants->pdata[i];
        if (is_sound(variant) && variant->verdict == MP_TRIAL_UNDECIDED)
            g_ptr_array_add(finalists, variant);
    }
    return finalists;
}

/* With no finalist, there is time for those that noise leaves in doubt, or makes look slower. */
static void prolong_screening(const struct mp_stopwatch *watch, GArray *stage)
{
    g_autoptr(GPtrArray) finalists = pick_finalists(watch->trial);
    size_t more = finalists->len ? 0 : affordable_rounds(stage, seconds_left(watch) / 2);
    for (guint i = 1; i < stage->len; i++) {
        struct entrant *entrant = entrant_at(stage, i);
        struct mp_speedup speedup = mp_variant_speedup(entrant->variant);
        if (!mp_speedup_is_plain_to_see(&speedup) &&
            (mp_speedup_is_open(&speedup) || entrant->variant->verdict == MP_TRIAL_SLOWER))
            entrant->rounds += more;
    }
}

static bool screen(struct mp_stopwatch *watch, struct mp_error *err)
{
    g_autoptr(GArray) stage = new_stage(watch, watch->trial->variants);
    if (!run_first_round(watch, stage, err))
        return false;
    size_t rounds = affordable_rounds(stage, screening_share * seconds_left(watch));
    if (rounds < FEWEST_SCREENING_ROUNDS)
        note_round(watch, stage);
    for (guint i = 1; i < stage->len; i++)
        entrant_at(stage, i)->rounds =
            CLAMP(rounds, FEWEST_SCREENING_ROUNDS, MOST_SCREENING_ROUNDS);
    if (!run_screening(watch, stage, err))
        return false;
    prolong_screening(watch, stage);
    return run_screening(watch, stage, err);
}

static bool can_afford_fresh_rounds(const struct mp_stopwatch *watch, double seconds)
{
    return seconds > 2 * FEWEST_FRESH_ROUNDS * watch->trial->plain->cost_seconds;
}

static bool may_combine(const GPtrArray *variants)
{
    for (guint i = 0; i < variants->len; i++) {
        for (guint j = 0; j < i; j++) {
            if (!mp_proposals_conflict(mp_variant_proposal(variants->pdata[i], 0),
                                       mp_variant_proposal(variants->pdata[j], 0)))
                return true;
        }
    }
    return false;
}

/* The number of rounds is fixed beforehand. Stopping at a good moment would flatter a change. */
static void plan_fresh_rounds(struct mp_stopwatch *watch, GArray *stage, const char *activity,
                              double seconds)
{
    size_t affordable = MAX(affordable_rounds(stage, seconds), FEWEST_FRESH_ROUNDS);
    size_t runs = 0, longest = 0;
    double cost = 0;
    for (guint i = 1; i < stage->len; i++) {
        struct entrant *entrant = entrant_at(stage, i);
        struct mp_speedup speedup = mp_variant_speedup(entrant->variant);
        size_t needed = CAUTION * mp_speedup_rounds_needed(&speedup);
        entrant->rounds = MIN(MAX(needed, USUAL_FRESH_ROUNDS), affordable);
        runs += entrant->rounds;
        longest = MAX(longest, entrant->rounds);
        cost += (double)entrant->rounds * entrant->variant->cost_seconds;
    }
    announce(watch, activity, runs + longest,
             cost + (double)longest * watch->trial->plain->cost_seconds, seconds);
}

static bool confirm(struct mp_stopwatch *watch, const GPtrArray *variants, const char *activity,
                    double seconds, struct mp_error *err)
{
    if (variants->len == 0 || watch->trial->interruption)
        return true;
    g_autoptr(GArray) stage = new_stage(watch, variants);
    plan_fresh_rounds(watch, stage, activity, seconds);
    /* The machine may have slowed down since the plan was made. */
    double least_left = seconds_left(watch) - overrun * seconds;
    for (size_t round = 0;
         goes_on(watch, stage) && (round < FEWEST_FRESH_ROUNDS || seconds_left(watch) > least_left);
         round++) {
        if (!run_round(watch, stage, err))
            return false;
        for (guint i = 1; i < stage->len; i++) {
            struct entrant *entrant = entrant_at(stage, i);
            struct mp_speedup speedup = mp_variant_speedup(entrant->variant);
            if (entrant->ratios->len >= FEWEST_FRESH_ROUNDS)
                entrant->variant->verdict = mp_speedup_verdict(&speedup);
        }
    }
    return true;
}

/* Its earlier rounds are dropped, as they are the reason for this further try. */
static bool settle_doubt(struct mp_stopwatch *watch, const GPtrArray *finalists,
                         struct mp_error *err)
{
    struct mp_variant *best = NULL;
    for (guint i = 0; i < finalists->len; i++) {
        struct mp_variant *variant = finalists->pdata[i];
        struct mp_speedup speedup = mp_variant_speedup(variant);
        if (is_sound(variant) && variant->verdict == MP_TRIAL_FASTER)
            return true;
        if (is_sound(variant) && mp_speedup_is_promising(&speedup) &&
            mp_speedup_is_open(&speedup) && (!best || speedup.mean > mp_variant_speedup(best).mean))
            best = variant;
    }
    double seconds = seconds_left(watch) + watch->trial->options->extra_seconds;
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    if (best && can_afford_fresh_rounds(watch, seconds))
        g_ptr_array_add(alone, best);
    return confirm(watch, alone, "noise leaves a gain in doubt; timing it again", seconds, err);
}

bool mp_rounds_compare(struct mp_stopwatch *watch, struct mp_error *err)
{
    if (!screen(watch, err))
        return false;
    g_autoptr(GPtrArray) finalists = pick_finalists(watch->trial);
    g_autofree char *activity = g_strdup_printf("checking %u change%s on fresh runs",
                                                finalists->len, finalists->len > 1 ? "s" : "");
    double share = may_combine(finalists) ? 1 - combination_share : 1;
    return confirm(watch, finalists, activity, share * seconds_left(watch), err) &&
           settle_doubt(watch, finalists, err);
}

bool mp_rounds_add(struct mp_stopwatch *watch, struct mp_variant *variant, struct mp_error *err)
{
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, variant);
    variant->watched = 0;
    variant->cost_seconds = watch->trial->plain->cost_seconds;
    return confirm(watch, alone, "timing the winners together", seconds_left(watch), err);
}
