#include "record/source/pmu.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* libpfm4 brings its own copy of the kernel's header, which this guard leaves out. */
#define __PERFMON_PERF_EVENT_H__ // NOLINT
#include <perfmon/pfmlib_perf_event.h>

#define PMU_PATH "/sys/bus/event_source/devices/%s/"

bool mp_pmu_type(const struct mp_host *host, const char *pmu, uint32_t *type)
{
    g_autofree char *text = mp_host_read(host, PMU_PATH "type", pmu);
    guint64 number;
    if (!text || !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &number, NULL))
        return false;
    *type = (uint32_t)number;
    return true;
}

bool mp_pmu_has(const struct mp_host *host, const char *pmu, const char *file)
{
    g_autofree char *text = mp_host_read(host, PMU_PATH "%s", pmu, file);
    return text != NULL;
}

static __u64 *find_config_word(struct perf_event_attr *attr, const char *format)
{
    if (g_str_has_prefix(format, "config:"))
        return &attr->config;
    if (g_str_has_prefix(format, "config1:"))
        return &attr->config1;
    return g_str_has_prefix(format, "config2:") ? &attr->config2 : NULL;
}

/* A format reads like "config:0-7,32-35": the value's bits fill the ranges in order. */
bool mp_pmu_set(const struct mp_host *host, const char *pmu, const char *term, uint64_t value,
                struct perf_event_attr *attr)
{
    g_autofree char *format = mp_host_read(host, PMU_PATH "format/%s", pmu, term);
    __u64 *word = format ? find_config_word(attr, format) : NULL;
    if (!word)
        return false;
    char *rest = strchr(format, ':');
    do {
        unsigned long first = strtoul(rest + 1, &rest, 10);
        unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;
        for (unsigned long bit = first; bit <= last && bit < 64; bit++, value >>= 1)
            *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    } while (*rest == ',');
    return value == 0;
}

/* An event reads like "event=0xcd,umask=0x1,ldlat=3"; a bare term stands for 1. */
bool mp_pmu_encode(const struct mp_host *host, const char *pmu, const char *name,
                   struct perf_event_attr *attr)
{
    g_autofree char *text = mp_host_read(host, PMU_PATH "events/%s", pmu, name);
    if (!text || !*text)
        return false;
    for (char *rest = text; rest;) {
        char *value = strsep(&rest, ",");
        const char *term = strsep(&value, "=");
        if (!mp_pmu_set(host, pmu, term, value ? strtoull(value, NULL, 0) : 1, attr))
            return false;
    }
    return true;
}

bool mp_pmu_encode_with_libpfm(const char *name, struct perf_event_attr *attr, const char **cause)
{
    struct perf_event_attr encoded = {.size = sizeof encoded};
    pfm_perf_encode_arg_t request = {.attr = &encoded, .size = sizeof request};
    int status = pfm_initialize();
    if (status == PFM_SUCCESS)
        status = pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request);
    if (status != PFM_SUCCESS) {
        *cause = pfm_strerror(status);
        return false;
    }
    /* Only what identifies the event is taken, because libpfm4's other defaults are not ours. */
    attr->type = encoded.type;
    attr->config = encoded.config;
    attr->config1 = encoded.config1;
    attr->config2 = encoded.config2;
    attr->precise_ip = encoded.precise_ip;
    return true;
}
