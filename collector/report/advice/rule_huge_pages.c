/* rule_huge_pages.c: a large block that is accessed at random on small pages. */
#include "capture/reader.h"
#include "report/advice/advisor.h"
#include "util/units.h"

enum {
    LEAST_BLOCK_BYTES = 16 << 20, /* what the largest TLBs cover with 4 KiB pages */
    MOST_HUGE_PERCENT = 25,
};

struct page_search {
    const struct mp_query *query;
    const struct mp_alloc_site *site;
    double huge_percent; /* the most that was seen; negative where not known */
};

static bool take_page_size(sqlite3_stmt *row, void *context)
{
    struct page_search *search = context;
    const struct mp_object *object =
        mp_catalog_find(search->query->profile->objects, sqlite3_column_int64(row, 0));
    if (mp_sites_of_object(search->query->sites, object) == search->site)
        search->huge_percent = MAX(search->huge_percent, sqlite3_column_double(row, 1));
    return true;
}

static const char page_sizes_sql[] =
    "SELECT coalesce(p.object_id, o.id), 100.0 * huge_bytes / resident_bytes FROM page_size p"
    " LEFT JOIN object o ON o.module_id = p.module_id AND o.kind = 'global'";

/* Long runs that begin at random places look scattered too, but the TLB copes with them. */
static bool moves_runs(const struct mp_hotspot *hotspot)
{
    const char *function = mp_location_outermost(hotspot->stack->location)->function->name;
    return hotspot->size_bytes > sizeof(uint64_t) || g_str_has_prefix(function, "__mem");
}

/* The kernel seldom gives huge pages to a mapped file. */
static bool is_candidate(const struct mp_candidate *suspect)
{
    const struct mp_alloc_site *site = suspect->site;
    bool is_large =
        site->kind == MP_MEMORY_GLOBAL || mp_site_mean_block_bytes(site) >= LEAST_BLOCK_BYTES;
    return is_large && !site->file && !moves_runs(mp_candidate_hotspot(suspect, 0)) &&
           suspect->exceeds_cache && suspect->footprint.touched.bytes > LEAST_BLOCK_BYTES &&
           suspect->footprint.order == MP_ORDER_SCATTERED;
}

static void advise(struct mp_advisor *inquiry, const struct mp_candidate *suspect,
                   double huge_percent)
{
    const struct mp_coverage *touched = &suspect->footprint.touched;
    bool is_known = huge_percent >= 0;
    struct mp_finding finding = mp_advisor_accuse(inquiry, suspect, "random access");
    finding.evidence = mp_advisor_text(
        inquiry,
        "accesses are scattered over %s %s, far more than a TLB covers with small pages; %s",
        touched->lower_bound ? "at least" : "roughly", mp_spell_bytes(touched->bytes).text,
        is_known ? mp_advisor_text(inquiry, "%.0f%% of it was on huge pages", huge_percent)
                 : "the size of its pages was not recorded");
    finding.change = mp_advisor_text(
        inquiry, "%sput it on huge pages: madvise(MADV_HUGEPAGE) before its first use",
        is_known ? "" : "if AnonHugePages in /proc/PID/smaps shows none, ");
    mp_advisor_report(inquiry, finding);
}

bool mp_advise_on_pages(struct mp_advisor *inquiry, struct mp_error *err)
{
    for (guint i = 0; i < inquiry->suspects->len; i++) {
        const struct mp_candidate *suspect =
            &g_array_index(inquiry->suspects, struct mp_candidate, i);
        if (!is_candidate(suspect))
            continue;
        struct page_search search = {inquiry->query, suspect->site, -1};
        if (!mp_reader_each(inquiry->query->profile->reader, page_sizes_sql, take_page_size,
                            &search, err))
            return false;
        if (search.huge_percent <= MOST_HUGE_PERCENT)
            advise(inquiry, suspect, search.huge_percent);
    }
    return true;
}
