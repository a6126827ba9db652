#include "report/query/sample_fields.h"

const char *const mp_resolution_names[MP_RESOLUTION_COUNT] = {"exact", "object", "estimated",
                                                              "compute", "unknown"};

void mp_samples_clear(struct mp_sample *samples, size_t count, const struct mp_profile *profile)
{
    const struct mp_sample blank = {
        .thread = mp_profile_thread(profile, 0),
        .stack = mp_profile_stack(profile, 0),
        .cpu = -1,
        .page_node = MP_NO_NODE,
        .offset = -1,
        .access = {.resolution = MP_RESOLUTION_UNKNOWN, .base_register = MP_NO_REGISTER},
    };
    for (size_t i = 0; i < count; i++)
        samples[i] = blank;
}

static int16_t node_if_valid(int64_t node)
{
    return (int16_t)(node >= 0 && node < MP_MOST_NODES ? node : MP_NO_NODE);
}

/* Codes index arrays, so one from a damaged or newer capture must not pass the limit. */
static uint8_t code_or(int64_t value, int limit, uint8_t fallback)
{
    return value >= 0 && value < limit ? (uint8_t)value : fallback;
}

/* The number that decodes to "not known". */
static inline int64_t unknown_value(enum mp_field field)
{
    const uint32_t minus_one =
        MP_NEED(CPU) | MP_NEED(OFFSET) | MP_NEED(BASE_REGISTER) | MP_NEED(PAGE_NODE);
    return field == MP_FIELD_RESOLUTION ? MP_RESOLUTION_UNKNOWN
                                        : -(int64_t)(minus_one >> field & 1);
}

static inline const struct mp_thread *find_thread(const struct mp_profile *profile, int64_t id)
{
    const struct mp_thread *thread = MP_ID_ARRAY_FIND(profile->threads, struct mp_thread, id);
    return thread ? thread : mp_profile_thread(profile, 0);
}

static inline const struct mp_stack *find_stack(const struct mp_profile *profile, int64_t id)
{
    const struct mp_stack *stack = MP_ID_ARRAY_FIND(profile->stacks, struct mp_stack, id);
    if (!stack)
        return mp_profile_stack(profile, 0);
    __builtin_prefetch(&stack->location);
    return stack;
}

static inline __attribute__((always_inline)) void set_field(const struct mp_profile *profile,
                                                            struct mp_sample *sample,
                                                            enum mp_field field, bool is_known,
                                                            int64_t value)
{
    struct mp_access *access = &sample->access;
    /* clang-format off */
    switch (field) {
    case MP_FIELD_TIME:   sample->time_ns = value; break;
    case MP_FIELD_THREAD: sample->thread = find_thread(profile, value); break;
    case MP_FIELD_CPU:    sample->cpu = (int32_t)value; break;
    case MP_FIELD_IP:     sample->ip = value; break;
    case MP_FIELD_STACK:  sample->stack = find_stack(profile, value); break;
    case MP_FIELD_REGION:
        sample->region = MP_ID_ARRAY_FIND(profile->regions, struct mp_region, value); break;
    case MP_FIELD_OBJECT:
        sample->object = MP_ID_ARRAY_FIND(profile->objects, struct mp_object, value); break;
    case MP_FIELD_BLOCK:  sample->block_id = value; break;
    case MP_FIELD_OFFSET: sample->offset = value; break;
    case MP_FIELD_PAGE_NODE: sample->page_node = node_if_valid(value); break;
    case MP_FIELD_RESOLUTION:
        access->resolution = code_or(value, MP_RESOLUTION_COUNT, MP_RESOLUTION_UNKNOWN); break;
    case MP_FIELD_REASON:    access->reason = code_or(value, MP_REASON_COUNT, 0); break;
    case MP_FIELD_ADDRESS:   access->address = value; sample->has_address = is_known; break;
    case MP_FIELD_SIZE:      access->size_bytes = value; break;
    case MP_FIELD_DIRECTION: access->direction = code_or(value, 2 * MP_DIRECTION_STORE, 0); break;
    case MP_FIELD_LOCKED:    access->locked = value; break;
    case MP_FIELD_LATENCY:   access->latency_cycles = value; access->has_latency = is_known; break;
    case MP_FIELD_LEVEL:     access->level = code_or(value, MP_LEVEL_COUNT, 0); break;
    case MP_FIELD_TLB:       access->tlb = code_or(value, MP_TLB_COUNT, 0); break;
    case MP_FIELD_SNOOP:     access->snoop = code_or(value, MP_SNOOP_COUNT, 0); break;
    case MP_FIELD_REMOTE:    access->remote = value; break;
    case MP_FIELD_BASE_REGISTER:    access->base_register = (int8_t)value; break;
    case MP_FIELD_DISPLACEMENT:     access->displacement = value; break;
    case MP_FIELD_PHYSICAL_ADDRESS: access->physical_address = value; break;
    case MP_FIELD_COUNT: break;
    }
    /* clang-format on */
}

static inline __attribute__((always_inline)) void
decode_field(struct mp_sample *restrict samples, size_t count, enum mp_field field,
             const uint32_t *known, const int64_t *values, const struct mp_profile *profile)
{
    for (size_t i = 0; i < count; i++) {
        bool is_known = known[i] >> field & 1;
        /* Whether it is known is too irregular for a branch. */
        int64_t value = (values[i] & -(int64_t)is_known) | (unknown_value(field) & (is_known - 1));
        set_field(profile, &samples[i], field, is_known, value);
    }
}

/* The compiler makes a loop of its own for each field that is a constant here. Only hardware
 * samples have the others. */
void mp_samples_decode(struct mp_sample *samples, size_t count, enum mp_field field,
                       const uint32_t *known, const int64_t *values,
                       const struct mp_profile *profile)
{
#define OWN_LOOP(name)                                                                             \
    case MP_FIELD_##name:                                                                          \
        decode_field(samples, count, MP_FIELD_##name, known, values, profile);                     \
        break;
    /* clang-format off */
    switch (field) {
    OWN_LOOP(TIME) OWN_LOOP(THREAD) OWN_LOOP(CPU) OWN_LOOP(IP) OWN_LOOP(STACK) OWN_LOOP(RESOLUTION)
    OWN_LOOP(REASON) OWN_LOOP(ADDRESS) OWN_LOOP(REGION) OWN_LOOP(OBJECT) OWN_LOOP(BLOCK)
    OWN_LOOP(OFFSET) OWN_LOOP(SIZE) OWN_LOOP(DIRECTION) OWN_LOOP(LOCKED) OWN_LOOP(BASE_REGISTER)
    OWN_LOOP(DISPLACEMENT) OWN_LOOP(PAGE_NODE)
    default: decode_field(samples, count, field, known, values, profile);
    }
    /* clang-format on */
}

void mp_samples_prefetch(const struct mp_sample *samples, size_t count, uint32_t fields)
{
    for (size_t i = 0; fields & MP_NEED(STACK) && i < count; i++)
        __builtin_prefetch(samples[i].stack->location);
}

int mp_sample_cpu_node(const struct mp_profile *profile, const struct mp_sample *sample)
{
    return node_if_valid(mp_profile_cpu_node(profile, sample->cpu));
}

enum mp_locality mp_sample_locality(const struct mp_profile *profile,
                                    const struct mp_sample *sample)
{
    int32_t cpu_node = mp_profile_cpu_node(profile, sample->cpu);
    if (cpu_node >= 0 && sample->page_node >= 0)
        return cpu_node == sample->page_node ? MP_LOCALITY_LOCAL : MP_LOCALITY_REMOTE;
    if (sample->access.remote)
        return MP_LOCALITY_REMOTE;
    /* A hit in a cache says nothing of where the memory is. */
    return sample->access.level == MP_LEVEL_DRAM ? MP_LOCALITY_LOCAL : MP_LOCALITY_UNKNOWN;
}
