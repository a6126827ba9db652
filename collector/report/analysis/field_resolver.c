#include "report/analysis/field_resolver.h"

enum { MOST_OBSERVATIONS = 128, AGREEMENT_PERCENT = 90 };

/* What one sample shows: that a value of some type lies in a block. */
struct type_observation {
    const struct mp_type *type;
    int64_t start; /* negative where not known */
    uint32_t block_id;
    uint64_t block_bytes; /* looked up only for the observations that are kept */
};

/* The type that a block or global starts with. */
struct block_content {
    const struct mp_type *type;
    bool repeats;
};

struct site_types {
    GArray *observations; /* a uniform selection of all */
    uint32_t observed;
    struct block_content content;
};

static struct type_observation observation_of(const struct mp_annotation *code,
                                              const struct mp_sample *sample)
{
    bool has_start = code->type_offset >= 0 && sample->offset >= 0;
    return (struct type_observation){
        code->type, has_start ? sample->offset - code->type_offset : -1, sample->block_id, 0};
}

static bool observe(const struct mp_sample *sample, void *context)
{
    struct mp_field_resolver *resolver = context;
    const struct mp_annotation *code = mp_annotations_of_access(resolver->annotations, sample);
    /* Anything may be read as bytes. */
    if (!sample->object || !sample->block_id || !code || !code->type || code->type->bytes == 1)
        return true;
    const struct mp_alloc_site *site = mp_sites_of_object(resolver->query->sites, sample->object);
    struct site_types *site_types = &resolver->by_site[site->id];
    if (!site_types->observations)
        site_types->observations =
            mp_query_new_array(resolver->query, sizeof(struct type_observation));
    struct type_observation seen = observation_of(code, sample);
    uint32_t slot = g_rand_int(resolver->random) % ++site_types->observed;
    if (site_types->observations->len < MOST_OBSERVATIONS)
        g_array_append_val(site_types->observations, seen);
    else if (slot < MOST_OBSERVATIONS)
        g_array_index(site_types->observations, struct type_observation, slot) = seen;
    return true;
}

static bool covers(struct block_content content, int64_t offset)
{
    return content.type && offset >= 0 &&
           (content.repeats || (uint64_t)offset < content.type->bytes ||
            mp_type_is_open_ended(content.type));
}

static bool contradicts(struct block_content content, const struct type_observation *seen)
{
    const struct mp_type *type = content.type;
    if (mp_type_has_members(type) && !mp_type_has_members(seen->type))
        return false;
    if (seen->start < 0)
        return type != seen->type && type->bytes <= seen->type->bytes;
    if (!covers(content, seen->start))
        return true;
    uint64_t offset = content.repeats ? seen->start % type->bytes : (uint64_t)seen->start;
    for (; type; type = mp_type_enter(type, &offset)) {
        if (type->kind == MP_TYPE_UNION || (type == seen->type && offset == 0))
            return false;
    }
    return true;
}

/* Anything may follow the type that a block starts with, so an array needs more evidence. */
static struct block_content guess_content(const struct type_observation *seen)
{
    uint64_t bytes = seen->type->bytes;
    bool fills_block =
        seen->block_bytes == bytes || (seen->start < 0 && mp_type_is_open_ended(seen->type));
    if (seen->block_bytes >= bytes && (seen->start == 0 || fills_block))
        return (struct block_content){seen->type, false};
    if (mp_type_is_open_ended(seen->type) || seen->block_bytes % bytes != 0 ||
        (seen->start > 0 && seen->start % bytes != 0))
        return (struct block_content){0};
    return (struct block_content){seen->type, true};
}

static bool is_agreed(struct block_content guess, const GArray *observations)
{
    size_t against = 0, relevant = 0;
    for (size_t i = 0; i < observations->len; i++) {
        const struct type_observation *seen =
            &g_array_index(observations, struct type_observation, i);
        relevant += mp_type_has_members(seen->type) || !mp_type_has_members(guess.type);
        against += contradicts(guess, seen);
    }
    return (relevant - against) * 100 >= relevant * AGREEMENT_PERCENT;
}

/* Among the guesses that the samples agree with, the one that explains the most is taken. */
static uint64_t rank_of(struct block_content content)
{
    if (!content.type)
        return 0;
    return (uint64_t)mp_type_has_members(content.type) << 63 | content.type->bytes << 1 |
           content.repeats;
}

static bool decide(const struct mp_profile *profile, struct site_types *site_types,
                   struct mp_error *err)
{
    for (size_t i = 0; i < site_types->observations->len; i++) {
        struct type_observation *seen =
            &g_array_index(site_types->observations, struct type_observation, i);
        struct mp_block block;
        if (!mp_profile_block(profile, seen->block_id, &block, err))
            return false;
        seen->block_bytes = block.bytes;
        struct block_content guess = guess_content(seen);
        if (rank_of(guess) > rank_of(site_types->content) &&
            is_agreed(guess, site_types->observations))
            site_types->content = guess;
    }
    return true;
}

static void *infer_types(struct mp_query *query, struct mp_error *err)
{
    struct mp_field_resolver *resolver = MP_QUERY_NEW0(query, struct mp_field_resolver, 1);
    uint32_t count = mp_sites_count(query->sites) + 1;
    *resolver = (struct mp_field_resolver){
        query, mp_annotations_of(query, err), MP_QUERY_NEW0(query, struct site_types, count),
        mp_query_own(query, g_rand_new_with_seed(1), (GDestroyNotify)g_rand_free)};
    bool ok = resolver->annotations &&
              mp_query_scan(query, MP_FIELD_RESOLVER_NEEDS, observe, resolver, err);
    for (uint32_t id = 1; ok && id < count; id++)
        ok = !resolver->by_site[id].observations ||
             decide(query->profile, &resolver->by_site[id], err);
    return ok ? resolver : NULL;
}

const struct mp_field_resolver *mp_field_resolver_of(struct mp_query *query, uint32_t fields,
                                                     struct mp_error *err)
{
    mp_query_keep(query, MP_FIELD_RESOLVER_NEEDS | fields);
    return mp_query_result(query, infer_types, err);
}

static struct block_content content_of(const struct mp_field_resolver *resolver,
                                       const struct mp_object *object)
{
    const struct mp_type *declared = mp_annotations_of_object(resolver->annotations, object);
    if (declared)
        return (struct block_content){mp_type_element(declared), declared->element != NULL};
    const struct mp_alloc_site *site = mp_sites_of_object(resolver->query->sites, object);
    return resolver->by_site[site ? site->id : 0].content;
}

/* An estimate is from another execution, which shares only the displacement with this one. */
static int64_t certain_offset(const struct mp_annotation *code, const struct mp_sample *sample)
{
    bool is_displacement = sample->access.resolution == MP_RESOLUTION_ESTIMATED && code &&
                           !code->indexed && sample->offset == code->displacement;
    return sample->access.resolution == MP_RESOLUTION_EXACT || is_displacement ? sample->offset
                                                                               : -1;
}

struct mp_typed_offset mp_field_resolver_find(const struct mp_field_resolver *resolver,
                                              const struct mp_sample *sample)
{
    const struct mp_annotation *code = mp_annotations_of_access(resolver->annotations, sample);
    struct block_content content = content_of(resolver, sample->object);
    int64_t offset = certain_offset(code, sample);
    if (code && code->type && mp_type_has_members(code->type)) {
        struct type_observation seen = observation_of(code, sample);
        bool code_decides = !content.type || contradicts(content, &seen);
        /* Code that cannot tell the offset may be walking something else that starts there. Code
         * that can is right even if the index was lost, which moves by whole elements. */
        if (code->type_offset >= 0 && (code_decides || offset < 0))
            return (struct mp_typed_offset){code->type, code->type_offset};
    }
    if (offset < 0 || !content.type || !mp_type_has_members(content.type))
        return (struct mp_typed_offset){content.type, offset};
    if (!covers(content, offset))
        return (struct mp_typed_offset){NULL, offset};
    return (struct mp_typed_offset){
        content.type, content.repeats ? offset % (int64_t)content.type->bytes : offset};
}
