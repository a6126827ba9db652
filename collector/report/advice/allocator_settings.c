/* allocator_settings.c: the environment variables with which an allocator does what a finding asks
 * for. */
#include "report/advice/advisor.h"

#include <inttypes.h>

#define GIB (UINT64_C(1) << 30)

/* It has no name for a site that does not come from malloc. */
static bool find_allocator(struct mp_advisor *advisor, const struct mp_process *process,
                           const struct mp_alloc_site *site, struct mp_allocator *allocator,
                           struct mp_error *err)
{
    *allocator = (struct mp_allocator){0};
    bool is_from_malloc = site->kind == MP_MEMORY_HEAP || site->kind == MP_MEMORY_ALLOCATOR ||
                          (mp_site_is_untracked(site) && !mp_language_is_heap(site->name));
    return !is_from_malloc || !process || mp_allocator_of(advisor->query, process, allocator, err);
}

static bool is(const struct mp_allocator *allocator, const char *name)
{
    return g_strcmp0(allocator->name, name) == 0;
}

const char *mp_allocator_huge_pages_setting(const struct mp_allocator *allocator)
{
    return !allocator->offers_huge_pages ? NULL
           : is(allocator, "glibc")      ? "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
           : is(allocator, "jemalloc")   ? "MALLOC_CONF=thp:always"
           : is(allocator, "mimalloc")   ? "MIMALLOC_LARGE_OS_PAGES=1"
                                         : NULL;
}

char *mp_allocator_keep_pages_setting(const struct mp_allocator *allocator, uint64_t peak_bytes)
{
    uint64_t kept_gib = 2 * peak_bytes / GIB + 1;
    if (is(allocator, "glibc"))
        return g_strdup_printf("MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=%" PRIu64,
                               kept_gib * GIB);
    if (is(allocator, "jemalloc"))
        return g_strdup("MALLOC_CONF=dirty_decay_ms:-1,oversize_threshold:0");
    if (is(allocator, "mimalloc"))
        return g_strdup_printf("MIMALLOC_RESERVE_OS_MEMORY=%" PRIu64 "GiB", kept_gib);
    return is(allocator, "tcmalloc") ? g_strdup("TCMALLOC_RELEASE_RATE=0") : NULL;
}

static void offer(struct mp_finding *finding, const char *setting, uint32_t change)
{
    finding->setting = setting;
    finding->changes |= setting ? change : 0;
}

/* In the mode `always` they change nothing, and in `never` nothing does. */
bool mp_setting_for_huge_pages(struct mp_advisor *advisor, const struct mp_process *process,
                               struct mp_finding *finding, struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(advisor, process, finding->site, &allocator, err))
        return false;
    if (g_strcmp0(mp_profile_text(advisor->query->profile, "huge_pages"), "madvise") == 0)
        offer(finding, mp_allocator_huge_pages_setting(&allocator), MP_CHANGE_BIT(HUGE_PAGES));
    return true;
}

bool mp_setting_to_keep_pages(struct mp_advisor *advisor, const struct mp_process *process,
                              struct mp_finding *finding, struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(advisor, process, finding->site, &allocator, err))
        return false;
    g_autofree char *setting =
        mp_allocator_keep_pages_setting(&allocator, mp_footprint_limit_bytes(finding->site));
    if (setting)
        offer(finding, mp_advisor_text(advisor, "%s", setting), MP_CHANGE_BIT(KEEP_PAGES));
    return true;
}

bool mp_setting_for_allocator(struct mp_advisor *advisor, const struct mp_process *process,
                              struct mp_finding *finding, struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(advisor, process, finding->site, &allocator, err))
        return false;
    const char *spare = mp_profile_text(advisor->query->profile, "spare_allocator");
    if (spare && is(&allocator, "glibc"))
        offer(finding, mp_advisor_text(advisor, "LD_PRELOAD=%s", spare), MP_CHANGE_BIT(ALLOCATOR));
    return true;
}
