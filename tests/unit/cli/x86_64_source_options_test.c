#include "cli/source_options.h"

#include <criterion/criterion.h>

/* Returns the error's message, or NULL. */
static char *parse(const char *arguments, struct mp_source_options *options)
{
    g_autofree char *line = g_strconcat("run ", arguments, NULL);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;
    g_option_context_add_group(context, mp_cli_source_options(options));
    return g_option_context_parse_strv(context, &words, &error) ? NULL : g_strdup(error->message);
}

Test(source_options, each_flag_sets_its_field)
{
    struct mp_source_options options = {0};
    cr_assert_null(parse("--source ibs --frequency 4000 --period=160 --count ops --l3-miss-only "
                         "--min-latency 128 --event A:B --raw-registers",
                         &options));
    cr_expect_str_eq(options.name, "ibs");
    cr_expect_str_eq(options.event, "A:B");
    cr_expect(options.frequency_hz == 4000 && options.period == 160);
    cr_expect(options.min_latency_cycles == 128 && options.count_ops && !options.count_cycles);
    cr_expect(options.l3_miss_only && options.raw_registers);
}

Test(source_options, a_wrong_value_is_named_with_what_would_be_right)
{
    static const char *const cases[][2] = {
        {"--source IBS", "--source takes ibs, pebs, timer, signal or faults, not 'IBS'"},
        {"--count loads", "--count takes cycles or ops, not 'loads'"},
        {"--frequency 0", "--frequency takes a whole number from 1 to 10^12, not '0'"},
        {"--period -5", "--period takes a whole number from 1 to 10^12, not '-5'"},
        {"--min-latency 1k", "--min-latency takes a whole number from 1 to 10^12, not '1k'"},
        {"--event=", "--event takes a libpfm4 event name, not ''"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *message = parse(cases[i][0], &(struct mp_source_options){0});
        cr_expect_str_eq(message, cases[i][1]);
    }
}
