#include "try/trial_output.h"

#include "capture/sites/function_names.h"
#include "report/view/listing.h"
#include "util/shell_words.h"
#include "util/units.h"

#include <math.h>
#include <string.h>

#define COLUMN_LIST(COLUMN)                                                                        \
    COLUMN(VERDICT_SHOWN, NULL, "verdict", MP_CELL_TEXT)                                           \
    COLUMN(SPEEDUP_SHOWN, NULL, "speed-up", MP_CELL_FORMATTED)                                     \
    COLUMN(MEMORY_SHOWN, NULL, "memory", MP_CELL_FORMATTED)                                        \
    COLUMN(CHANGE, "change", "change", MP_CELL_TEXT)                                               \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)                                             \
    COLUMN(SPEEDUP, "speedup", NULL, MP_CELL_REAL)                                                 \
    COLUMN(LOW, "low", NULL, MP_CELL_REAL)                                                         \
    COLUMN(HIGH, "high", NULL, MP_CELL_REAL)                                                       \
    COLUMN(RUNS, "runs", NULL, MP_CELL_COUNT)                                                      \
    COLUMN(VERDICT, "verdict", NULL, MP_CELL_TEXT)                                                 \
    COLUMN(HOW, "how", NULL, MP_CELL_TEXT)                                                         \
    COLUMN(WHOLE_HEAP, "whole_heap", NULL, MP_CELL_FLAG)                                           \
    COLUMN(PEAK, "peak_bytes", NULL, MP_CELL_BYTES)                                                \
    COLUMN(PEAK_CHANGE, "peak_change_percent", NULL, MP_CELL_REAL)                                 \
    COLUMN(EFFECT, "effect", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(REASON, "reason", NULL, MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static const double confidence = 0.95;

static const char *const verdict_names[] = {[MP_TRIAL_FASTER] = "faster",
                                            [MP_TRIAL_UNDECIDED] = NULL,
                                            [MP_TRIAL_NO_DIFFERENCE] = "no difference",
                                            [MP_TRIAL_SLOWER] = "slower",
                                            [MP_TRIAL_FAILED] = "failed"};

static double median(const GArray *values)
{
    return mp_median((const void *)values->data, values->len);
}

struct variant_texts {
    GString *change, *object, *how;
    bool is_whole_heap;
};

static struct variant_texts join_texts(const struct mp_variant *variant)
{
    struct variant_texts texts = {g_string_new(NULL), g_string_new(NULL), g_string_new(NULL),
                                  false};
    for (guint i = 0; i < variant->proposals->len; i++) {
        const struct mp_proposal *proposal = mp_variant_proposal(variant, i);
        g_string_append_printf(texts.change, "%s%s", i ? "+" : "",
                               mp_change_names[proposal->change]);
        g_string_append_printf(texts.how, "%s%s", i ? "; " : "", proposal->how);
        if (!strstr(texts.object->str, proposal->object))
            g_string_append_printf(texts.object, "%s%s", i ? ", " : "", proposal->object);
        texts.is_whole_heap |= proposal->setting != NULL;
    }
    return texts;
}

static void clear_texts(struct variant_texts *texts)
{
    g_string_free(texts->change, TRUE);
    g_string_free(texts->object, TRUE);
    g_string_free(texts->how, TRUE);
}

static char *spell_speedup(const struct mp_speedup *speedup)
{
    double ratio = exp(speedup->mean);
    int decimals = ratio < 2 ? 2 : 1;
    return g_strdup_printf("%.*fx (%.*f-%.*f)", decimals, ratio, decimals,
                           mp_speedup_low(speedup, confidence), decimals,
                           mp_speedup_high(speedup, confidence));
}

static struct mp_cell rounded_cell(bool known, double value)
{
    return mp_cell_real_if(known && isfinite(value * 1e4), round(value * 1e4) / 1e4);
}

static void print_row(const struct mp_trial *trial, const struct mp_variant *variant,
                      struct mp_sink *sink)
{
    struct variant_texts texts = join_texts(variant);
    struct mp_speedup speedup = mp_variant_speedup(variant);
    bool is_timed = !variant->failure && speedup.rounds >= 2;
    double peak = variant->failure ? NAN : median(variant->peak_bytes);
    double growth = 100 * (peak / median(trial->plain->peak_bytes) - 1);
    g_autofree char *shown = is_timed ? spell_speedup(&speedup) : NULL;
    g_autofree char *memory = isnan(growth) ? NULL : g_strdup_printf("%+ld%%", lround(growth));
    const char *verdict = verdict_names[variant->verdict];
    if (sink->for_people && variant->proposals->len > 1) {
        g_string_assign(texts.object, texts.change->str);
        g_string_assign(texts.change, "together");
    } else if (sink->for_people && texts.is_whole_heap &&
               mp_variant_proposal(variant, 0)->change != MP_CHANGE_ALLOCATOR) {
        g_string_prepend(texts.object, "the heap, for ");
    }
    struct mp_cell cells[COLUMNS] = {
        [VERDICT_SHOWN] = mp_cell_text(verdict ? verdict : "unfinished"),
        [SPEEDUP_SHOWN] = mp_cell_text(shown),
        [MEMORY_SHOWN] = mp_cell_text(memory),
        [CHANGE] = mp_cell_text(texts.change->str),
        [OBJECT] = mp_cell_text(texts.object->str),
        [SPEEDUP] = rounded_cell(is_timed, exp(speedup.mean)),
        [LOW] = rounded_cell(is_timed, mp_speedup_low(&speedup, confidence)),
        [HIGH] = rounded_cell(is_timed, mp_speedup_high(&speedup, confidence)),
        [RUNS] = mp_cell_number(speedup.rounds),
        [VERDICT] = mp_cell_text(verdict),
        [HOW] = mp_cell_text(texts.how->str),
        [WHOLE_HEAP] = mp_cell_number(texts.is_whole_heap),
        [PEAK] = mp_cell_number_if(!isnan(peak), isnan(peak) ? 0 : (uint64_t)peak),
        [PEAK_CHANGE] = rounded_cell(true, growth),
        [EFFECT] = mp_cell_text(variant->effect),
        [REASON] = mp_cell_text(variant->failure),
    };
    sink->row(sink, cells);
    clear_texts(&texts);
}

static void print_header(const void *subject, const struct mp_terminal *terminal)
{
    const struct mp_trial *trial = subject;
    if (trial->plain->figures->len == 0 || trial->variants->len == 0)
        return;
    double figure = median(trial->plain->figures);
    g_autofree char *printed =
        g_strdup_printf("prints %.7g%s%s", figure, *trial->unit ? " " : "", trial->unit);
    g_autofree char *timed =
        g_strconcat("takes ", mp_spell_duration((uint64_t)(figure * 1e9)).text, NULL);
    mp_terminal_say(terminal, MP_STYLE_DIM,
                    "the plain program %s and peaks at %s; %u runs in all; 95%% intervals",
                    trial->options->metric ? printed : timed,
                    mp_spell_bytes((uint64_t)median(trial->plain->peak_bytes)).text, trial->runs);
}

static const struct mp_skipped_change *skipped_at(const struct mp_trial *trial, guint index)
{
    const GArray *list = trial->choice.skipped;
    return list && index < list->len ? &g_array_index(list, struct mp_skipped_change, index) : NULL;
}

static json_t *real_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *make_meta(const void *subject, const struct mp_table *table G_GNUC_UNUSED)
{
    const struct mp_trial *trial = subject;
    json_t *skipped = json_array();
    const struct mp_skipped_change *one;
    for (guint i = 0; (one = skipped_at(trial, i)) != NULL; i++)
        json_array_append_new(
            skipped, json_pack("{ss so so}", "change", mp_change_names[one->change], "object",
                               mp_json_text(one->object), "reason", mp_json_text(one->reason)));
    const GRegex *metric = trial->options->metric;
    g_autofree char *command = mp_shell_join(trial->options->command);
    double peak = median(trial->plain->peak_bytes);
    /* clang-format off */
    return json_pack("{so so so so so sI sb so so so}",
        "command",          mp_json_text(command),
        "metric",           mp_json_text(metric ? g_regex_get_pattern(metric) : NULL),
        "plain",            real_or_null(median(trial->plain->figures)),
        "unit",             mp_json_text(*trial->unit ? trial->unit : NULL),
        "plain_peak_bytes", isnan(peak) ? json_null() : json_integer((json_int_t)peak),
        "runs",             (json_int_t)trial->runs,
        "interrupted",      trial->interruption != 0,
        "skipped",          skipped,
        "nothing_to_try",   mp_json_text(trial->choice.why_none),
        "warnings",         mp_json_texts(trial->warnings->pdata, trial->warnings->len, mp_json_text));
    /* clang-format on */
}

/* "pool on make_node (list.c:30)". */
static char *spell_change(enum mp_change_kind change, const char *object)
{
    g_autofree char *brief = object ? mp_name_without_templates(object) : NULL;
    return g_strjoin(change == MP_CHANGE_ALLOCATOR ? " " : " on ", mp_change_names[change], brief,
                     NULL);
}

static void explain(const struct mp_terminal *terminal, const struct mp_variant *variant)
{
    const struct mp_proposal *proposal = mp_variant_proposal(variant, 0);
    bool is_alone = variant->proposals->len == 1;
    const char *object = proposal->setting && proposal->change != MP_CHANGE_ALLOCATOR
                             ? "the heap"
                             : proposal->object;
    g_autofree char *name = is_alone ? spell_change(proposal->change, object) : NULL;
    struct mp_terminal unbroken = *terminal;
    unbroken.width = SIZE_MAX; /* a setting must stay on one line to be copied */
    if (variant->failure)
        mp_terminal_say(terminal, MP_STYLE_WARNING, "%s failed: %s", name ? name : "together, they",
                        variant->failure);
    else if (is_alone && variant->verdict == MP_TRIAL_FASTER)
        mp_terminal_say(proposal->setting ? &unbroken : terminal, MP_STYLE_PLAIN,
                        "%s: to keep it, %s%s", name, proposal->setting ? "set " : "",
                        proposal->how);
    else if (is_alone && variant->effect)
        mp_terminal_say(terminal, MP_STYLE_DIM, "%s did take effect: %s", name, variant->effect);
}

static void print_notes(const struct mp_trial *trial, FILE *out)
{
    struct mp_terminal terminal = mp_terminal_detect(out);
    bool is_noisy = false;
    for (guint i = 0; i < trial->variants->len; i++) {
        const struct mp_variant *variant = trial->variants->pdata[i];
        struct mp_speedup speedup = mp_variant_speedup(variant);
        is_noisy |= variant->verdict == MP_TRIAL_NO_DIFFERENCE && mp_speedup_is_open(&speedup);
        explain(&terminal, variant);
    }
    const struct mp_skipped_change *skipped;
    for (guint i = 0; (skipped = skipped_at(trial, i)) != NULL; i++) {
        g_autofree char *name = spell_change(skipped->change, skipped->object);
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, "not timed: %s: %s", name, skipped->reason);
    }
    if (trial->choice.why_none)
        mp_terminal_say(&terminal, MP_STYLE_PLAIN,
                        "nothing to try: %s; --change tries a change all the same",
                        trial->choice.why_none);
    if (trial->interruption)
        mp_terminal_say(&terminal, MP_STYLE_PLAIN, "interrupted after %u run%s", trial->runs,
                        trial->runs == 1 ? "" : "s");
    else if (is_noisy)
        mp_terminal_say(&terminal, MP_STYLE_DIM,
                        "noise could hide a small gain; a larger --budget narrows the intervals");
    mp_terminal_print_warnings(&terminal, trial->warnings);
}

void mp_trial_print(const struct mp_trial *trial, const struct mp_format *format, FILE *out)
{
    g_autoptr(GPtrArray) no_warnings = g_ptr_array_new();
    struct mp_document document = {trial, print_header, .make_meta = make_meta,
                                   .warnings = no_warnings, .verbose = !format->for_people};
    struct mp_sink *sink = mp_format_open(format, document, (struct mp_streams){out, out});
    const struct mp_table table = {columns, .column_count = COLUMNS};
    sink->begin(sink, &table);
    for (guint i = 0; i < trial->variants->len; i++)
        print_row(trial, trial->variants->pdata[i], sink);
    sink->end(sink);
    sink->free(sink);
    if (format->for_people)
        print_notes(trial, out);
}
