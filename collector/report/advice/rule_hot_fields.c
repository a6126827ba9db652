/* rule_hot_fields.c: a large struct of which little is used.
 *
 * Only the first access to a cache line stalls, so even a struct that is used whole has few sampled
 * fields. What the code around those samples accesses therefore counts as used too. */
#include "report/advice/walks.h"
#include "report/analysis/field_resolver.h"
#include "report/analysis/members.h"
#include "util/strides.h"
#include "util/units.h"

#include <string.h>

enum {
    LEAST_STRUCT_BYTES = MP_LINE_BYTES,
    MOST_STRUCT_BYTES = 1 << 16,
    HOT_PERCENT = 90,    /* of the samples, which the hot fields must account for */
    LEAST_SHRINKAGE = 4, /* of the lines that are loaded, to the bytes that are used of them */
    MOST_FIELDS = 6,
    LEAST_ELEMENTS = 16, /* of a block that counts as an array */
};

/* The samples of one instruction at one offset in the struct. */
struct field_access {
    uint64_t samples;
    const struct mp_hotspot *hotspot;
    int64_t offset;
};

struct used_fields {
    const struct mp_type *type;
    bool *is_used; /* for each byte */
    GPtrArray *names;
    GStringChunk *strings;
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

static void add_access(struct used_fields *use, const struct field_access *access)
{
    const struct mp_hotspot *hotspot = access->hotspot;
    const GArray *neighbours = hotspot->code ? hotspot->code->neighbours : NULL;
    mark(use, access->offset, hotspot->size_bytes);
    for (guint i = 0; neighbours && i < neighbours->len; i++) {
        const struct mp_adjacent_access *neighbour =
            &g_array_index(neighbours, struct mp_adjacent_access, i);
        mark(use, access->offset + neighbour->offset, neighbour->size_bytes);
    }
}

/* What ends before the hottest access begins is start-up, which may well set every field. */
static bool is_in_phase(const struct mp_candidate *candidate G_GNUC_UNUSED,
                        const struct mp_hotspot *hotspot, const void *context)
{
    return mp_hotspots_overlap(hotspot, context);
}

static int most_sampled_first(const void *left, const void *right)
{
    const struct field_access *a = left, *b = right;
    return MP_COMPARE(b->samples, a->samples);
}

/* Those to the type of the hottest access, which this sets. The caller owns the array. */
static GArray *list_accesses(const struct mp_field_resolver *resolver,
                             const struct mp_candidate *candidate, const struct mp_type **type)
{
    const struct mp_hotspot *top = candidate->hotspots->pdata[0];
    GArray *accesses = g_array_new(FALSE, FALSE, sizeof(struct field_access));
    MP_AUTO_NUMBER_MAP struct mp_number_map *places = mp_number_map_new(); /* indexes plus one */
    *type = NULL;
    struct mp_site_cursor cursor = {candidate->samples, .fields = MP_CANDIDATE_NEEDS};
    for (const struct mp_sample *sample; (sample = mp_site_cursor_next(&cursor));) {
        const struct mp_hotspot *hotspot = mp_candidate_hotspot_of(candidate, sample);
        struct mp_typed_offset where = mp_field_resolver_find(resolver, sample);
        *type = !*type && hotspot == top ? where.type : *type;
        if (!*type || where.type != *type || where.offset < 0 || where.offset > MOST_STRUCT_BYTES ||
            !is_in_phase(candidate, hotspot, top))
            continue;
        uint64_t key = mp_pair_key(sample->stack->location->id, where.offset);
        guint place = mp_number_map_get(places, key);
        if (!place) {
            place =
                g_array_append_vals(accesses, &(struct field_access){0, hotspot, where.offset}, 1)
                    ->len;
            mp_number_map_set(places, key, place);
        }
        g_array_index(accesses, struct field_access, place - 1).samples++;
    }
    g_array_sort(accesses, most_sampled_first);
    return accesses;
}

/* False unless the samples with a known field are nearly all. */
static bool measure(struct used_fields *use, const GArray *accesses, uint64_t all_samples)
{
    uint64_t wanted = all_samples * HOT_PERCENT / 100, samples = 0;
    for (size_t i = 0; i < accesses->len && samples < wanted; i++) {
        add_access(use, &g_array_index(accesses, struct field_access, i));
        samples += g_array_index(accesses, struct field_access, i).samples;
    }
    for (uint64_t byte = 0, next_line = 0; byte < use->type->bytes; byte++) {
        use->bytes += use->is_used[byte];
        if (use->is_used[byte] && byte >= next_line) {
            use->lines++;
            next_line = (byte / MP_LINE_BYTES + 1) * MP_LINE_BYTES;
        }
    }
    return samples >= wanted;
}

static void advise(struct mp_advisor *advisor, const struct mp_candidate *candidate,
                   const struct mp_accesses *usage, struct used_fields *use, bool is_array)
{
    g_ptr_array_add(use->names, NULL);
    g_autofree char *names = g_strjoinv("', '", (char **)use->names->pdata);
    struct mp_finding finding = mp_advisor_finding(advisor, candidate->site, usage);
    /* Reordering still leaves one line to wait for. */
    finding.gain_percent *= is_array ? 1 : 1 - 1.0 / (double)use->lines;
    finding.evidence = mp_advisor_text(
        advisor, "the hot code uses %s of the %s of %s, but loads %s of cache lines for them; %s",
        mp_spell_bytes(use->bytes).text, mp_spell_bytes(use->type->bytes).text, use->type->name,
        mp_spell_bytes(use->lines * MP_LINE_BYTES).text, mp_advisor_waiting(advisor, usage));
    finding.change = mp_advisor_text(
        advisor,
        is_array ? "split the struct: keep '%s' in an array apart from the other fields"
                 : "reorder the struct so that '%s' share one cache line",
        names);
    mp_advisor_report(advisor, finding);
    if (is_array && usage->top->motion != MP_MOTION_SCATTER)
        mp_candidate_explain(candidate, is_in_phase, usage->top);
}

static void examine(struct mp_advisor *advisor, const struct mp_field_resolver *resolver,
                    const struct mp_candidate *candidate, const struct mp_accesses *usage)
{
    const struct mp_type *type;
    g_autoptr(GArray) accesses = list_accesses(resolver, candidate, &type);
    if (!type || type->kind != MP_TYPE_STRUCT || type->bytes < LEAST_STRUCT_BYTES ||
        type->bytes > MOST_STRUCT_BYTES || mp_type_is_open_ended(type))
        return;
    g_autofree bool *is_used = g_new0(bool, type->bytes);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct used_fields use = {type, is_used, names, .strings = advisor->query->strings};
    if (!measure(&use, accesses, usage->weight.samples) || names->len == 0 ||
        names->len > MOST_FIELDS || use.bytes > MP_LINE_BYTES ||
        use.bytes * LEAST_SHRINKAGE > use.lines * MP_LINE_BYTES ||
        usage->top->used_bytes > MP_LINE_BYTES / 2)
        return;
    const struct mp_alloc_site *site = candidate->site;
    bool is_array =
        MAX(MAX(mp_site_mean_block_bytes(site), site->bytes), usage->top->highest) >=
            LEAST_ELEMENTS * type->bytes &&
        (!mp_site_is_untracked(site) || usage->top->shape.idiom != MP_IDIOM_DEREFERENCE);
    /* One line is the least that a visit can load, unless the next visit is to its neighbour. */
    if (use.lines > 1 || (is_array && usage->top->motion != MP_MOTION_SCATTER &&
                          mp_stride_bytes(usage->top->shape.stride) <= type->bytes))
        advise(advisor, candidate, usage, &use, is_array);
}

bool mp_rule_hot_fields(struct mp_advisor *advisor, struct mp_error *err)
{
    const struct mp_field_resolver *resolver = NULL;
    for (guint i = 0; i < advisor->candidates->len; i++) {
        const struct mp_candidate *candidate = mp_advisor_candidate(advisor, i);
        const struct mp_hotspot *top =
            candidate->hotspots->len ? candidate->hotspots->pdata[0] : NULL;
        if (!top || top->is_explained)
            continue;
        struct mp_accesses usage =
            mp_candidate_accesses(advisor->query, candidate, is_in_phase, top);
        if (usage.percent < 1 || !mp_walks_are_slow(advisor, candidate, &usage))
            continue;
        resolver =
            resolver ? resolver : mp_field_resolver_of(advisor->query, MP_CANDIDATE_NEEDS, err);
        if (!resolver)
            return false;
        examine(advisor, resolver, candidate, &usage);
    }
    return true;
}
