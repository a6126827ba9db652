/* rule_hot_fields.c: a large struct of which little is used.
 *
 * Only the first access to a cache line stalls, so even a struct that is used whole has few sampled
 * fields. What the code around those samples accesses therefore counts as used too. */
#include "report/advice/advisor.h"
#include "report/analysis/members.h"
#include "util/units.h"

#include <string.h>

enum {
    LEAST_STRUCT_BYTES = 2 * MP_LINE_BYTES,
    MOST_STRUCT_BYTES = 1 << 16,
    HOT_PERCENT = 90,    /* of the site's samples, which the hot fields must account for */
    LEAST_SHRINKAGE = 4, /* of the lines that are loaded, to the bytes that are used of them */
    MOST_FIELDS = 6,
    LEAST_ELEMENTS = 16, /* of a block that counts as an array */
};

struct used_fields {
    const struct mp_type *type;
    bool *is_used; /* for each byte */
    GPtrArray *names;
    GStringChunk *strings;
    struct mp_weight weight;
    uint64_t bytes, lines;
};

/* An access to one element of an array member may as well be to any. */
static void mark(struct used_fields *use, int64_t offset, uint64_t size_bytes)
{
    int64_t type_bytes = (int64_t)use->type->bytes;
    uint64_t start = (offset % type_bytes + type_bytes) % type_bytes;
    struct mp_member_path part = mp_members_find(use->type, start, size_bytes, use->strings);
    uint64_t bytes = MAX(MAX(part.array_bytes, part.bytes), size_bytes);
    start = MIN(start, part.offset);
    memset(use->is_used + start, true, MIN(bytes, use->type->bytes - start));
    if (part.name && !g_ptr_array_find_with_equal_func(use->names, part.name, g_str_equal, NULL))
        g_ptr_array_add(use->names, (void *)part.name);
}

static void add_hotspot(struct used_fields *use, const struct mp_hotspot *hotspot)
{
    const GArray *neighbours = hotspot->code ? hotspot->code->neighbours : NULL;
    mp_weight_add(&use->weight, &hotspot->weight);
    mark(use, hotspot->where.offset, hotspot->size_bytes);
    for (guint i = 0; neighbours && i < neighbours->len; i++) {
        const struct mp_adjacent_access *neighbour =
            &g_array_index(neighbours, struct mp_adjacent_access, i);
        mark(use, hotspot->where.offset + neighbour->offset, neighbour->size_bytes);
    }
}

/* False unless the samples with a known field are nearly all. */
static bool measure(struct used_fields *use, const struct mp_candidate *candidate)
{
    uint64_t wanted = candidate->weight.samples * HOT_PERCENT / 100;
    for (size_t i = 0; i < candidate->hotspots->len && use->weight.samples < wanted; i++) {
        const struct mp_hotspot *hotspot = mp_candidate_hotspot(candidate, i);
        if (hotspot->where.type == use->type && hotspot->where.offset >= 0)
            add_hotspot(use, hotspot);
    }
    for (uint64_t byte = 0, next_line = 0; byte < use->type->bytes; byte++) {
        use->bytes += use->is_used[byte];
        if (use->is_used[byte] && byte >= next_line) {
            use->lines++;
            next_line = (byte / MP_LINE_BYTES + 1) * MP_LINE_BYTES;
        }
    }
    return use->weight.samples >= wanted;
}

static void advise(struct mp_advisor *advisor, const struct mp_candidate *candidate,
                   struct used_fields *use, bool is_array)
{
    g_ptr_array_add(use->names, NULL);
    g_autofree char *names = g_strjoinv("', '", (char **)use->names->pdata);
    struct mp_finding finding = mp_advisor_finding(advisor, candidate);
    finding.samples = use->weight.samples;
    finding.percent = mp_weight_percent(advisor->query, &use->weight);
    finding.evidence = mp_advisor_text(
        advisor,
        "the hot code uses %s of the %s of %s, but loads %s of cache lines for them; at %s the "
        "structs do not stay in the cache",
        mp_spell_bytes(use->bytes).text, mp_spell_bytes(use->type->bytes).text, use->type->name,
        mp_spell_bytes(use->lines * MP_LINE_BYTES).text,
        mp_spell_bytes(mp_footprint_limit_bytes(candidate->site)).text);
    finding.change = mp_advisor_text(
        advisor,
        is_array ? "split the struct: keep '%s' in an array apart from the other fields"
                 : "reorder the struct so that '%s' share one cache line",
        names);
    mp_advisor_report(advisor, finding);
}

static void examine(struct mp_advisor *advisor, const struct mp_candidate *candidate)
{
    const struct mp_type *type = mp_candidate_hotspot(candidate, 0)->where.type;
    if (!candidate->waits_for_memory || !type || type->kind != MP_TYPE_STRUCT ||
        type->bytes < LEAST_STRUCT_BYTES || type->bytes > MOST_STRUCT_BYTES ||
        mp_type_is_open_ended(type))
        return;
    g_autofree bool *is_used = g_new0(bool, type->bytes);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct used_fields use = {type, is_used, names, .strings = advisor->query->strings};
    if (!measure(&use, candidate) || names->len == 0 || names->len > MOST_FIELDS ||
        use.bytes > MP_LINE_BYTES || use.bytes * LEAST_SHRINKAGE > use.lines * MP_LINE_BYTES)
        return;
    const struct mp_alloc_site *site = candidate->site;
    bool is_array =
        MAX(mp_site_mean_block_bytes(site), site->bytes) >= LEAST_ELEMENTS * type->bytes;
    /* One line is the least that a visit can load, unless the next visit is to its neighbour. */
    if (use.lines > 1 || (is_array && candidate->footprint.order != MP_ORDER_SCATTERED))
        advise(advisor, candidate, &use, is_array);
}

bool mp_rule_hot_fields(struct mp_advisor *advisor, struct mp_error *err G_GNUC_UNUSED)
{
    for (guint i = 0; i < advisor->candidates->len; i++)
        examine(advisor, mp_advisor_candidate(advisor, i));
    return true;
}
