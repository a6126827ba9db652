#include "record/import/perf_features.h"

#include "binary/arch.h"

#include <stdlib.h>

enum {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPU_MODEL = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_PMUS = 16,
};

enum { BUILD_ID_BYTES = 20, BUILD_ID_FIELD_BYTES = 24, MISC_HAS_BUILD_ID_SIZE = 1 << 15 };

void mp_perf_features_init(struct mp_perf_features *features)
{
    *features = (struct mp_perf_features){
        .pmu_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .event_names = g_ptr_array_new_with_free_func(g_free),
        .build_ids =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref),
    };
}

void mp_perf_features_clear(struct mp_perf_features *features)
{
    g_free(features->host);
    g_free(features->kernel);
    g_free(features->architecture);
    g_free(features->cpu_vendor);
    g_free(features->cpu_model);
    g_free(features->command);
    g_hash_table_unref(features->pmu_names);
    g_ptr_array_unref(features->event_names);
    g_hash_table_unref(features->build_ids);
}

static const char *take_string(struct mp_cursor *cursor)
{
    return mp_cursor_string(cursor, mp_cursor_u32(cursor));
}

static void set_text(char **field, const char *text)
{
    g_free(*field);
    *field = *text ? g_utf8_make_valid(text, -1) : NULL;
}

/* Older files pad a short id with zeros, and do not give its size. */
static size_t build_id_size(const uint8_t *field, uint16_t misc)
{
    static const uint8_t zeros[4];
    if (misc & MISC_HAS_BUILD_ID_SIZE)
        return MIN(field[BUILD_ID_BYTES], BUILD_ID_BYTES);
    size_t size = BUILD_ID_BYTES;
    while (size > 0 && memcmp(field + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    return size;
}

bool mp_perf_features_read_build_ids(struct mp_perf_features *features, struct mp_cursor records)
{
    const size_t fixed_bytes =
        sizeof(struct perf_event_header) + sizeof(int32_t) + BUILD_ID_FIELD_BYTES;
    while (records.left > 0) {
        struct perf_event_header header = {0};
        mp_cursor_copy(&records, &header, sizeof header);
        mp_cursor_u32(&records); /* the machine's pid */
        const uint8_t *id = mp_cursor_take(&records, BUILD_ID_FIELD_BYTES, 1);
        if (!id || header.size < fixed_bytes)
            return false;
        const char *path = mp_cursor_string(&records, header.size - fixed_bytes);
        if (records.overrun)
            return false;
        g_hash_table_insert(features->build_ids, g_strdup(path),
                            g_bytes_new(id, build_id_size(id, header.misc)));
    }
    return true;
}

/* Reads the form "AuthenticAMD,25,17,1": vendor, family, model and stepping. */
static void read_cpu_id(struct mp_perf_features *features, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", 4);
    if (g_strv_length(parts) < 3)
        return;
    set_text(&features->cpu_vendor, parts[0]);
    features->cpu.family = (unsigned)strtoul(parts[1], NULL, 10);
    features->cpu.model = (unsigned)strtoul(parts[2], NULL, 10);
}

static void read_command(struct mp_perf_features *features, struct mp_cursor *section)
{
    g_autoptr(GString) command = g_string_new(NULL);
    for (uint32_t words = mp_cursor_u32(section); words > 0 && !section->overrun; words--)
        g_string_append_printf(command, "%s%s", command->len ? " " : "", take_string(section));
    set_text(&features->command, command->str);
}

static void read_event_names(struct mp_perf_features *features, struct mp_cursor *section)
{
    uint32_t events = mp_cursor_u32(section);
    uint32_t attr_bytes = mp_cursor_u32(section);
    for (; events > 0 && !section->overrun; events--) {
        mp_cursor_take(section, attr_bytes, 1);
        uint32_t ids = mp_cursor_u32(section);
        g_ptr_array_add(features->event_names, g_utf8_make_valid(take_string(section), -1));
        mp_cursor_take(section, ids, sizeof(uint64_t));
    }
}

static void read_pmus(struct mp_perf_features *features, struct mp_cursor *section)
{
    for (uint32_t pmus = mp_cursor_u32(section); pmus > 0 && !section->overrun; pmus--) {
        uint32_t type = mp_cursor_u32(section);
        g_hash_table_insert(features->pmu_names, GUINT_TO_POINTER(type),
                            g_strdup(take_string(section)));
    }
}

bool mp_perf_features_read(struct mp_perf_features *features, uint64_t feature,
                           struct mp_cursor section)
{
    char **const texts[] = {
        [FEATURE_HOST] = &features->host,
        [FEATURE_KERNEL] = &features->kernel,
        [FEATURE_ARCHITECTURE] = &features->architecture,
        [FEATURE_CPU_MODEL] = &features->cpu_model,
    };
    if (section.left == 0)
        return !section.overrun;
    switch (feature) {
    case FEATURE_BUILD_IDS:
        return mp_perf_features_read_build_ids(features, section);
    case FEATURE_CPU_ID:
        read_cpu_id(features, take_string(&section));
        break;
    case FEATURE_COMMAND:
        read_command(features, &section);
        break;
    case FEATURE_EVENT_NAMES:
        read_event_names(features, &section);
        break;
    case FEATURE_PMUS:
        read_pmus(features, &section);
        break;
    default:
        if (feature < G_N_ELEMENTS(texts) && texts[feature])
            set_text(texts[feature], take_string(&section));
    }
    return !section.overrun;
}

bool mp_perf_features_are_native(const struct mp_perf_features *features)
{
    return !features->architecture || strcmp(features->architecture, mp_arch.name) == 0;
}
