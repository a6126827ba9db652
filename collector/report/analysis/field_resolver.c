#include "report/analysis/field_resolver.h"

enum { MOST_WITNESSES = 128, AGREEMENT_PERCENT = 90 };

/* One sample's claim that a value of some type lies in a block. */
struct witness {
    const struct mp_type *type;
    int64_t start; /* negative where not known */
    uint32_t block_id;
    uint64_t block_bytes; /* looked up only for the witnesses that are kept */
};

/* The type that a block or global starts with. */
struct content {
    const struct mp_type *type;
    bool repeats;
};

struct hearing {
    GArray *witnesses; /* a fair selection */
    uint32_t heard;
    struct content verdict;
};

struct mp_field_resolver {
    struct mp_query *query;
    struct mp_annotations *annotations;
    GHashTable *hearings; /* by site */
    GRand *dice;          /* with a fixed seed, so that a report can be repeated */
};

static struct witness witness_of(const struct mp_annotation *code, const struct mp_sample *sample)
{
    bool has_start = code->type_offset >= 0 && sample->offset >= 0;
    return (struct witness){code->type, has_start ? sample->offset - code->type_offset : -1,
                            sample->block_id, 0};
}

static bool hear(const struct mp_sample *sample, void *context)
{
    struct mp_field_resolver *resolver = context;
    const struct mp_annotation *code = mp_annotations_of_access(resolver->annotations, sample);
    const struct mp_alloc_site *site = mp_sites_of_object(resolver->query->sites, sample->object);
    /* Anything may be read as bytes. */
    if (!site || !sample->block_id || !code || !code->type || code->type->bytes == 1)
        return true;
    struct hearing *hearing = g_hash_table_lookup(resolver->hearings, site);
    if (!hearing) {
        hearing = g_new0(struct hearing, 1);
        hearing->witnesses = g_array_new(FALSE, FALSE, sizeof(struct witness));
        g_hash_table_insert(resolver->hearings, (void *)site, hearing);
    }
    struct witness witness = witness_of(code, sample);
    uint32_t seat = g_rand_int(resolver->dice) % ++hearing->heard;
    if (hearing->witnesses->len < MOST_WITNESSES)
        g_array_append_val(hearing->witnesses, witness);
    else if (seat < MOST_WITNESSES)
        g_array_index(hearing->witnesses, struct witness, seat) = witness;
    return true;
}

static bool covers(struct content content, int64_t offset)
{
    return content.type && offset >= 0 &&
           (content.repeats || (uint64_t)offset < content.type->bytes ||
            mp_type_is_open_ended(content.type));
}

static bool contradicts(struct content content, const struct witness *witness)
{
    const struct mp_type *type = content.type;
    if (mp_type_has_members(type) && !mp_type_has_members(witness->type))
        return false;
    if (witness->start < 0)
        return type != witness->type && type->bytes <= witness->type->bytes;
    if (!covers(content, witness->start))
        return true;
    uint64_t offset = content.repeats ? witness->start % type->bytes : (uint64_t)witness->start;
    for (; type; type = mp_type_enter(type, &offset)) {
        if (type->kind == MP_TYPE_UNION || (type == witness->type && offset == 0))
            return false;
    }
    return true;
}

/* A block that starts with a type may go on with anything, so an array takes more to prove. */
static struct content claim_of(const struct witness *witness)
{
    uint64_t bytes = witness->type->bytes;
    bool fills_block = witness->block_bytes == bytes ||
                       (witness->start < 0 && mp_type_is_open_ended(witness->type));
    if (witness->block_bytes >= bytes && (witness->start == 0 || fills_block))
        return (struct content){witness->type, false};
    if (mp_type_is_open_ended(witness->type) || witness->block_bytes % bytes != 0 ||
        (witness->start > 0 && witness->start % bytes != 0))
        return (struct content){0};
    return (struct content){witness->type, true};
}

static bool is_agreed(struct content claim, const GArray *witnesses)
{
    size_t against = 0, relevant = 0;
    for (size_t i = 0; i < witnesses->len; i++) {
        const struct witness *witness = &g_array_index(witnesses, struct witness, i);
        relevant += mp_type_has_members(witness->type) || !mp_type_has_members(claim.type);
        against += contradicts(claim, witness);
    }
    return (relevant - against) * 100 >= relevant * AGREEMENT_PERCENT;
}

static uint64_t scope_of(struct content content)
{
    if (!content.type)
        return 0;
    return (uint64_t)mp_type_has_members(content.type) << 63 | content.type->bytes << 1 |
           content.repeats;
}

static bool decide(const struct mp_profile *profile, struct hearing *hearing, struct mp_error *err)
{
    for (size_t i = 0; i < hearing->witnesses->len; i++) {
        struct witness *witness = &g_array_index(hearing->witnesses, struct witness, i);
        struct mp_block block;
        if (!mp_profile_block(profile, witness->block_id, &block, err))
            return false;
        witness->block_bytes = block.bytes;
        struct content claim = claim_of(witness);
        if (scope_of(claim) > scope_of(hearing->verdict) && is_agreed(claim, hearing->witnesses))
            hearing->verdict = claim;
    }
    return true;
}

static void free_hearing(void *pointer)
{
    struct hearing *hearing = pointer;
    g_array_unref(hearing->witnesses);
    g_free(hearing);
}

static void free_placer(void *pointer)
{
    struct mp_field_resolver *resolver = pointer;
    g_rand_free(resolver->dice);
    g_hash_table_unref(resolver->hearings);
    mp_annotations_free(resolver->annotations);
    g_free(resolver);
}

static void *hold_hearings(struct mp_query *query, struct mp_error *err)
{
    struct mp_field_resolver *resolver = g_new(struct mp_field_resolver, 1);
    *resolver = (struct mp_field_resolver){query, mp_annotations_load(query->profile, err),
                                           g_hash_table_new_full(NULL, NULL, NULL, free_hearing),
                                           g_rand_new_with_seed(1)};
    bool ok =
        resolver->annotations && mp_query_scan(query, MP_FIELD_RESOLVER_NEEDS, hear, resolver, err);
    GHashTableIter each;
    g_hash_table_iter_init(&each, resolver->hearings);
    for (void *hearing; ok && g_hash_table_iter_next(&each, NULL, &hearing);)
        ok = decide(query->profile, hearing, err);
    if (!ok)
        g_clear_pointer(&resolver, free_placer);
    return resolver;
}

const struct mp_field_resolver *mp_field_resolver_of(struct mp_query *query, uint32_t fields,
                                                     struct mp_error *err)
{
    static const struct mp_analysis analysis = {hold_hearings, free_placer};
    mp_query_keep(query, MP_FIELD_RESOLVER_NEEDS | fields);
    return mp_query_result(query, &analysis, err);
}

const struct mp_annotations *mp_field_resolver_annotations(const struct mp_field_resolver *resolver)
{
    return resolver->annotations;
}

static struct content content_of(const struct mp_field_resolver *resolver,
                                 const struct mp_object *object)
{
    const struct mp_type *declared = mp_annotations_of_object(resolver->annotations, object);
    if (declared)
        return (struct content){mp_type_element(declared), declared->element != NULL};
    const struct hearing *hearing =
        g_hash_table_lookup(resolver->hearings, mp_sites_of_object(resolver->query->sites, object));
    return hearing ? hearing->verdict : (struct content){0};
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
    struct content content = content_of(resolver, sample->object);
    int64_t offset = certain_offset(code, sample);
    if (code && code->type && mp_type_has_members(code->type)) {
        struct witness witness = witness_of(code, sample);
        bool tells_offset =
            code->type_offset >= 0 && sample->access.resolution != MP_RESOLUTION_OBJECT;
        bool overrules = !content.type || contradicts(content, &witness);
        /* Code that cannot tell the offset may be walking something else that starts there. */
        if (code->type_offset >= 0 && (overrules || (offset < 0 && tells_offset)))
            return (struct mp_typed_offset){code->type, tells_offset ? code->type_offset : -1};
    }
    if (offset < 0 || !content.type || !mp_type_has_members(content.type))
        return (struct mp_typed_offset){content.type, offset};
    if (!covers(content, offset))
        return (struct mp_typed_offset){NULL, offset};
    return (struct mp_typed_offset){
        content.type, content.repeats ? offset % (int64_t)content.type->bytes : offset};
}
