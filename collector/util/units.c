#include "util/units.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct unit_suffix {
    const char *spellings[3];
    uint64_t scale;
};

struct quantity {
    const char *noun, *remedy;
    struct unit_suffix units[8]; /* ends at a scale of 0 */
};

#define SECOND_NS UINT64_C(1000000000)

static const struct quantity size = {
    "size",
    "write it like 4096, 64M or 1.5GiB",
    {
        {{"", "b"}, 1},
        {{"k", "kb", "kib"}, UINT64_C(1) << 10},
        {{"m", "mb", "mib"}, UINT64_C(1) << 20},
        {{"g", "gb", "gib"}, UINT64_C(1) << 30},
        {{"t", "tb", "tib"}, UINT64_C(1) << 40},
    },
};

static const struct quantity duration = {
    "duration",
    "write it like 500ms, 2s or 1.5m",
    {
        {{"ns"}, 1},
        {{"us", "µs"}, 1000},
        {{"ms"}, 1000000},
        {{"", "s", "sec"}, SECOND_NS},
        {{"m", "min"}, 60 * SECOND_NS},
        {{"h"}, 3600 * SECOND_NS},
        {{"d"}, 86400 * SECOND_NS},
    },
};

static uint64_t find_scale(const struct quantity *quantity, const char *suffix)
{
    for (const struct unit_suffix *unit = quantity->units; unit->scale; unit++) {
        for (size_t i = 0; i < G_N_ELEMENTS(unit->spellings) && unit->spellings[i]; i++) {
            if (g_ascii_strcasecmp(suffix, unit->spellings[i]) == 0)
                return unit->scale;
        }
    }
    return 0;
}

static bool parse(const struct quantity *quantity, const char *text, uint64_t *value,
                  struct mp_error *err)
{
    static const char digits[] = "0123456789";
    size_t whole_digits = strspn(text, digits);
    const char *point = text + whole_digits;
    size_t fraction_digits = *point == '.' ? strspn(point + 1, digits) : 0;
    const char *suffix = fraction_digits ? point + 1 + fraction_digits : point;
    uint64_t scale = find_scale(quantity, suffix + (suffix[0] == ' ' && suffix[1]));
    if (whole_digits + fraction_digits == 0 || scale == 0)
        return mp_fail(err, quantity->remedy, "'%s' is not a %s", text, quantity->noun);

    /* The whole part stays an integer, since a double cannot hold every 64-bit value. */
    uint64_t result = 0;
    bool overflow = false;
    for (size_t i = 0; i < whole_digits; i++) {
        overflow |= __builtin_mul_overflow(result, 10, &result);
        overflow |= __builtin_add_overflow(result, text[i] - '0', &result);
    }
    double fraction = fraction_digits ? g_ascii_strtod(point, NULL) : 0;
    overflow |= __builtin_mul_overflow(result, scale, &result);
    overflow |= __builtin_add_overflow(result, (uint64_t)(fraction * (double)scale + 0.5), &result);
    if (overflow)
        return mp_fail(err, quantity->remedy, "the %s '%s' is too large", quantity->noun, text);
    *value = result;
    return true;
}

bool mp_parse_bytes(const char *text, uint64_t *bytes, struct mp_error *err)
{
    return parse(&size, text, bytes, err);
}

bool mp_parse_duration(const char *text, uint64_t *ns, struct mp_error *err)
{
    return parse(&duration, text, ns, err);
}

struct mp_spelling mp_spell_bytes(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    int decimals = value < 9.95 && (unsigned)(value * 10 + 0.5) % 10 != 0;
    struct mp_spelling spelling;
    snprintf(spelling.text, sizeof spelling.text, "%.*f %s", decimals, value, names[unit]);
    return spelling;
}

struct mp_spelling mp_spell_duration(uint64_t ns)
{
    struct mp_spelling spelling;
    if (ns >= SECOND_NS / 10)
        snprintf(spelling.text, sizeof spelling.text, "%.1f s", (double)ns / 1e9);
    else
        snprintf(spelling.text, sizeof spelling.text, "%.*f ms", ns > 0 && ns < 1000000,
                 (double)ns / 1e6);
    return spelling;
}

struct mp_spelling mp_spell_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct mp_spelling spelling = {{0}};
    char *out = spelling.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return spelling;
}
