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
                          mp_site_is_untracked(site);
    return !is_from_malloc || !process || mp_allocator_of(advisor->query, process, allocator, err);
}

static bool is(const struct mp_allocator *allocator, const char *name)
{
    return g_strcmp0(allocator->name, name) == 0;
}

/* In the mode `always` they change nothing, and in `never` nothing does. */
bool mp_setting_for_huge_pages(struct mp_advisor *advisor, const struct mp_process *process,
                               struct mp_finding *finding, struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(advisor, process, finding->site, &allocator, err))
        return false;
    if (allocator.offers_huge_pages &&
        g_strcmp0(mp_profile_text(advisor->query->profile, "huge_pages"), "madvise") == 0)
        finding->setting = is(&allocator, "glibc")      ? "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
                           : is(&allocator, "jemalloc") ? "MALLOC_CONF=thp:always"
                           : is(&allocator, "mimalloc") ? "MIMALLOC_LARGE_OS_PAGES=1"
                                                        : NULL;
    return true;
}

bool mp_setting_to_keep_pages(struct mp_advisor *advisor, const struct mp_process *process,
                              struct mp_finding *finding, struct mp_error *err)
{
    struct mp_allocator allocator;
    if (!find_allocator(advisor, process, finding->site, &allocator, err))
        return false;
    uint64_t kept_bytes = (2 * mp_footprint_limit_bytes(finding->site) / GIB + 1) * GIB;
    if (is(&allocator, "glibc"))
        finding->setting = mp_advisor_text(
            advisor, "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=%" PRIu64, kept_bytes);
    else if (is(&allocator, "jemalloc"))
        finding->setting = "MALLOC_CONF=dirty_decay_ms:-1,oversize_threshold:0";
    else if (is(&allocator, "mimalloc"))
        finding->setting =
            mp_advisor_text(advisor, "MIMALLOC_RESERVE_OS_MEMORY=%" PRIu64 "GiB", kept_bytes / GIB);
    else if (is(&allocator, "tcmalloc"))
        finding->setting = "TCMALLOC_RELEASE_RATE=0";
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
        finding->setting = mp_advisor_text(advisor, "LD_PRELOAD=%s", spare);
    return true;
}
