#include "report/advice/changes.h"

#include "memprof_try_plan.h"
#include "report/advice/candidates.h"
#include "report/analysis/footprint.h"

const char *const mp_change_names[MP_CHANGE_KINDS + 1] = {
    "huge-pages", "pool", "pad", "stagger", "keep-pages", "interleave", "local", "allocator"};

static const char *obstacle_on_pages(enum mp_change_kind change, const struct mp_alloc_site *site)
{
    bool is_allocated =
        (site->kind == MP_MEMORY_HEAP || site->kind == MP_MEMORY_MMAP) && site->location;
    if (site->file || (!is_allocated && site->kind != MP_MEMORY_GLOBAL))
        return "it is no heap block, anonymous mapping or global";
    return change == MP_CHANGE_HUGE_PAGES && mp_footprint_limit_bytes(site) < MP_TRY_LARGE_BYTES
               ? "it is smaller than 1 MiB"
               : NULL;
}

const char *mp_change_obstacle(enum mp_change_kind change, const struct mp_alloc_site *site)
{
    if (mp_site_is_untracked(site))
        return "its allocations could not be seen";
    if (site->is_script && change != MP_CHANGE_KEEP_PAGES && change != MP_CHANGE_ALLOCATOR)
        return "a script allocates it, and single objects are found by the native code that does";
    if (change == MP_CHANGE_HUGE_PAGES || change == MP_CHANGE_INTERLEAVE ||
        change == MP_CHANGE_LOCAL)
        return obstacle_on_pages(change, site);
    if (site->kind != MP_MEMORY_HEAP || !site->location)
        return "it does not come from the malloc of a shared library";
    return NULL;
}

bool mp_change_suits(enum mp_change_kind change, const struct mp_alloc_site *site)
{
    uint64_t bytes = mp_site_mean_block_bytes(site);
    return !mp_change_obstacle(change, site) &&
           (change != MP_CHANGE_POOL || bytes <= MP_TRY_MOST_POOLED_BYTES) &&
           (change != MP_CHANGE_STAGGER || bytes >= MP_TRY_LEAST_STAGGERED_BYTES);
}

const char *mp_launched_command(const struct mp_profile *profile)
{
    /* Only `memprof run` records a status. */
    return mp_profile_fact(profile, "exit_status") ? mp_profile_text(profile, "command") : NULL;
}

char *mp_change_command(uint32_t changes, const struct mp_profile *profile)
{
    GString *text = g_string_new("memprof try");
    for (int change = 0; change < MP_CHANGE_KINDS; change++) {
        if (changes >> change & 1)
            g_string_append_printf(text, " --change %s", mp_change_names[change]);
    }
    const char *command = profile ? mp_launched_command(profile) : NULL;
    if (profile)
        g_string_append_printf(text, " -- %s", command ? command : "COMMAND");
    return g_string_free(text, FALSE);
}
