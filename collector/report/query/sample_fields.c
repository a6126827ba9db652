#include "report/query/sample_fields.h"

const char *const mp_resolution_names[MP_RESOLUTION_COUNT] = {"exact", "object", "estimated",
                                                              "compute", "unknown"};

struct mp_sample mp_sample_blank(const struct mp_profile *profile)
{
    return (struct mp_sample){
        .thread = mp_profile_thread(profile, 0),
        .stack = mp_profile_stack(profile, 0),
        .cpu = -1,
        .page_node = MP_NO_NODE,
        .offset = -1,
        .access = {.resolution = MP_RESOLUTION_UNKNOWN, .base_register = MP_NO_REGISTER},
    };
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

static void set_field(const struct mp_profile *profile, struct mp_sample *sample,
                      enum mp_field field, int64_t value)
{
    struct mp_access *access = &sample->access;
    /* clang-format off */
    switch (field) {
    case MP_FIELD_TIME:   sample->time_ns = value; break;
    case MP_FIELD_THREAD: sample->thread = mp_profile_thread(profile, value); break;
    case MP_FIELD_CPU:    sample->cpu = (int32_t)value; break;
    case MP_FIELD_IP:     sample->ip = value; break;
    case MP_FIELD_STACK:  sample->stack = mp_profile_stack(profile, value); break;
    case MP_FIELD_REGION: sample->region = mp_id_array_find(profile->regions, value); break;
    case MP_FIELD_OBJECT: sample->object = mp_id_array_find(profile->objects, value); break;
    case MP_FIELD_BLOCK:  sample->block_id = value; break;
    case MP_FIELD_OFFSET: sample->offset = value; break;
    case MP_FIELD_PAGE_NODE: sample->page_node = node_if_valid(value); break;
    case MP_FIELD_RESOLUTION:
        access->resolution = code_or(value, MP_RESOLUTION_COUNT, MP_RESOLUTION_UNKNOWN); break;
    case MP_FIELD_REASON:    access->reason = code_or(value, MP_REASON_COUNT, 0); break;
    case MP_FIELD_ADDRESS:   access->address = value; sample->has_address = true; break;
    case MP_FIELD_SIZE:      access->size_bytes = value; break;
    case MP_FIELD_DIRECTION: access->direction = code_or(value, 2 * MP_DIRECTION_STORE, 0); break;
    case MP_FIELD_LOCKED:    access->locked = value; break;
    case MP_FIELD_LATENCY:   access->latency_cycles = value; access->has_latency = true; break;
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

void mp_sample_decode(struct mp_sample *sample, const struct mp_raw_sample *raw, uint32_t fields,
                      const struct mp_profile *profile)
{
    for (fields &= raw->known; fields; fields &= fields - 1) {
        enum mp_field field = __builtin_ctz(fields);
        set_field(profile, sample, field, raw->values[field]);
    }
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
