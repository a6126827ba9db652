#include <criterion/criterion.h>
#include <glib.h>

#include "util/units.h"

struct spelled {
    const char *text;
    uint64_t value;
};

Test(units, sizes_take_the_usual_spellings)
{
    static const struct spelled cases[] = {{"0", 0},
                                           {"4096", 4096},
                                           {"64M", 64 << 20},
                                           {"64MiB", 64 << 20},
                                           {"64 mb", 64 << 20},
                                           {"1.5k", 1536},
                                           {"18446744073709551615", UINT64_MAX}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct mp_error err;
        uint64_t bytes = 1;
        cr_assert(mp_parse_bytes(cases[i].text, &bytes, &err), "%s", err.message);
        cr_assert_eq(bytes, cases[i].value, "%s", cases[i].text);
    }
}

Test(units, durations_take_the_usual_spellings)
{
    static const struct spelled cases[] = {{"500ms", 500000000},  {"2s", 2000000000},
                                           {"2", 2000000000},     {".3", 300000000},
                                           {"1.5m", 90000000000}, {"7ns", 7}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct mp_error err;
        uint64_t ns = 1;
        cr_assert(mp_parse_duration(cases[i].text, &ns, &err), "%s", err.message);
        cr_assert_eq(ns, cases[i].value, "%s", cases[i].text);
    }
}

Test(units, nonsense_and_overflow_are_refused_by_name)
{
    static const char *const texts[] = {"",    "-1", "M",   "1x",  "1e3",
                                        "nan", "1.", "0x1", "1 2", "18446744073709551616"};
    struct mp_error err;
    uint64_t value = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        cr_assert_not(mp_parse_bytes(texts[i], &value, &err), "%s", texts[i]);
        cr_assert_not(mp_parse_duration(texts[i], &value, &err), "%s", texts[i]);
        cr_assert(strstr(err.message, texts[i]) && err.remedy);
    }
    cr_assert_not(mp_parse_bytes("16777216T", &value, &err));
}

Test(units, numbers_are_spelled_for_people)
{
    cr_assert_str_eq(mp_spell_bytes(1023).text, "1023 B");
    cr_assert_str_eq(mp_spell_bytes(1536).text, "1.5 KiB");
    cr_assert_str_eq(mp_spell_bytes((1 << 20) - 1).text, "1 MiB");
    cr_assert_str_eq(mp_spell_bytes(UINT64_MAX).text, "16 EiB");
    cr_assert_str_eq(mp_spell_duration(3640000000).text, "3.6 s");
    cr_assert_str_eq(mp_spell_duration(12000000).text, "12 ms");
    cr_assert_str_eq(mp_spell_count(999).text, "999");
    cr_assert_str_eq(mp_spell_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}
