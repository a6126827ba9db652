#include "record/source/perf_record.h"

#include "record/source/cursor.h"

#include <glib.h>

/* Bits that older kernel headers lack. */
enum {
    BRANCH_HAS_HARDWARE_INDEX = 1 << 17,
    BRANCH_HAS_COUNTERS = 1 << 19,
};

enum { WORD_BYTES = 8, BRANCH_ENTRY_BYTES = 24, BUILD_ID_MAX_BYTES = 20 };
enum { LINUX_PROT_EXEC = 4, LINUX_MAP_SHARED = 1 };

static unsigned count_bits(uint64_t bits)
{
    return (unsigned)__builtin_popcountll(bits);
}

static uint64_t word_if(struct mp_cursor *cursor, uint64_t present)
{
    return present ? mp_cursor_u64(cursor) : 0;
}

/* Skips one word for each bit that is set. */
static void skip_words(struct mp_cursor *cursor, uint64_t bits)
{
    mp_cursor_take(cursor, count_bits(bits), WORD_BYTES);
}

static void read_task(struct mp_cursor *cursor, struct mp_perf_record *record)
{
    record->pid = (int32_t)mp_cursor_u32(cursor);
    record->tid = (int32_t)mp_cursor_u32(cursor);
}

/* The run of fields that samples share with the trailer of other records. Returns the address. */
static uint64_t read_common_fields(struct mp_cursor *cursor, uint64_t fields,
                                   struct mp_perf_record *record)
{
    if (fields & PERF_SAMPLE_TID)
        read_task(cursor, record);
    record->time_ns = word_if(cursor, fields & PERF_SAMPLE_TIME);
    uint64_t address = word_if(cursor, fields & PERF_SAMPLE_ADDR);
    skip_words(cursor, fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    if (fields & PERF_SAMPLE_CPU) {
        record->cpu = (int32_t)mp_cursor_u32(cursor);
        mp_cursor_u32(cursor);
    }
    return address;
}

/* Returns the count of a lone event, and 0 for a group. */
static uint64_t read_counter_values(struct mp_cursor *cursor, uint64_t format)
{
    uint64_t first = mp_cursor_u64(cursor);
    skip_words(cursor, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t extra_words = count_bits(format & (PERF_FORMAT_ID | MP_PERF_FORMAT_LOST));
    if (format & PERF_FORMAT_GROUP) {
        mp_cursor_take(cursor, first, (1 + extra_words) * WORD_BYTES);
        return 0;
    }
    mp_cursor_take(cursor, extra_words, WORD_BYTES);
    return first;
}

static void skip_branches(struct mp_cursor *cursor, uint64_t branch_type)
{
    uint64_t branches = mp_cursor_u64(cursor);
    skip_words(cursor, branch_type & BRANCH_HAS_HARDWARE_INDEX);
    mp_cursor_take(cursor, branches, BRANCH_ENTRY_BYTES);
    if (branch_type & BRANCH_HAS_COUNTERS)
        mp_cursor_take(cursor, branches, WORD_BYTES);
}

/* The register words of a 64-bit task; NULL for any other. */
static const uint8_t *take_registers(struct mp_cursor *cursor, uint64_t mask)
{
    uint64_t abi = mp_cursor_u64(cursor);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return NULL;
    if (abi > PERF_SAMPLE_REGS_ABI_64)
        cursor->overrun = true; /* a layout whose length we cannot tell */
    const uint8_t *words = mp_cursor_take(cursor, count_bits(mask), WORD_BYTES);
    return abi == PERF_SAMPLE_REGS_ABI_64 ? words : NULL;
}

static void read_user_registers(struct mp_cursor *cursor, uint64_t mask,
                                struct mp_perf_sample *sample)
{
    const uint8_t *words = take_registers(cursor, mask);
    if (!MP_ARCH_HAS_REGISTERS || !words)
        return;
    for (size_t i = 0; i < MP_REGISTER_COUNT; i++) {
        uint64_t bit = UINT64_C(1) << mp_arch.perf_register[i];
        size_t position = count_bits(mask & (bit - 1));
        if (mask & bit)
            memcpy(&sample->registers.value[i], words + position * WORD_BYTES, WORD_BYTES);
    }
    sample->has_registers = !(~mask & mp_arch.perf_register_mask);
}

static void read_user_stack(struct mp_cursor *cursor, struct mp_perf_sample *sample)
{
    uint64_t reserved_bytes = mp_cursor_u64(cursor);
    if (reserved_bytes == 0)
        return;
    sample->stack = mp_cursor_take(cursor, reserved_bytes, 1);
    sample->stack_room_bytes = reserved_bytes;
    sample->stack_bytes = mp_cursor_u64(cursor);
    if (sample->stack_bytes > reserved_bytes)
        cursor->overrun = true;
}

static void read_variable_fields(struct mp_cursor *cursor, const struct perf_event_attr *attr,
                                 struct mp_perf_sample *sample)
{
    uint64_t fields = attr->sample_type;
    if (fields & PERF_SAMPLE_READ)
        sample->count = read_counter_values(cursor, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        uint64_t length = mp_cursor_u64(cursor);
        sample->callchain = mp_cursor_take(cursor, length, WORD_BYTES);
        sample->callchain_length = length;
    }
    if (fields & PERF_SAMPLE_RAW) {
        sample->raw_bytes = mp_cursor_u32(cursor);
        sample->raw = mp_cursor_take(cursor, sample->raw_bytes, 1);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(cursor, attr->branch_sample_type);
    if (fields & PERF_SAMPLE_REGS_USER)
        read_user_registers(cursor, attr->sample_regs_user, sample);
    if (fields & PERF_SAMPLE_STACK_USER)
        read_user_stack(cursor, sample);
}

/* The order is the kernel's, which is not that of the flag bits. */
static void read_sample(struct mp_cursor *cursor, const struct perf_event_attr *attr, uint16_t misc,
                        struct mp_perf_record *record)
{
    struct mp_perf_sample *sample = &record->sample;
    uint64_t fields = attr->sample_type;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample->in_kernel = mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    sample->exact_ip = misc & PERF_RECORD_MISC_EXACT_IP;
    sample->has_access_registers = sample->exact_ip && (fields & PERF_SAMPLE_REGS_INTR);
    sample->event_config = attr->config;

    skip_words(cursor, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(cursor, fields & PERF_SAMPLE_IP);
    sample->address = read_common_fields(cursor, fields, record);
    uint64_t fixed_period = attr->freq ? 0 : attr->sample_period;
    sample->period = fields & PERF_SAMPLE_PERIOD ? mp_cursor_u64(cursor) : fixed_period;
    read_variable_fields(cursor, attr, sample);
    sample->weight = word_if(cursor, fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        sample->weight &= UINT32_MAX; /* the rest times the instruction, not the access */
    sample->data_source = word_if(cursor, fields & PERF_SAMPLE_DATA_SRC);
    skip_words(cursor, fields & PERF_SAMPLE_TRANSACTION);
    if (fields & PERF_SAMPLE_REGS_INTR)
        take_registers(cursor, attr->sample_regs_intr);
    sample->physical_address = word_if(cursor, fields & PERF_SAMPLE_PHYS_ADDR);
    skip_words(cursor, fields & (PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
                                 PERF_SAMPLE_CODE_PAGE_SIZE));
    if (fields & PERF_SAMPLE_AUX)
        mp_cursor_take(cursor, mp_cursor_u64(cursor), 1);
}

/* Reads what sample_id_all appends to a record, and takes it off the body. */
static void read_trailer(struct mp_cursor *body, const struct perf_event_attr *attr,
                         struct mp_perf_record *record)
{
    if (!attr->sample_id_all)
        return;
    uint64_t fields =
        attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                             PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    size_t size = (size_t)count_bits(fields) * WORD_BYTES;
    if (size > body->left) {
        body->overrun = true;
        return;
    }
    body->left -= size;
    struct mp_cursor trailer = mp_cursor_over(body->at + body->left, size);
    read_common_fields(&trailer, fields, record);
}

static void read_file_identity(struct mp_cursor *cursor, uint16_t misc, struct mp_map *map)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const uint8_t *length = mp_cursor_take(cursor, 4, 1);
        map->build_id = mp_cursor_take(cursor, BUILD_ID_MAX_BYTES, 1);
        if (map->build_id && *length <= BUILD_ID_MAX_BYTES)
            map->build_id_bytes = *length;
    } else {
        mp_cursor_u64(cursor); /* device */
        map->inode = mp_cursor_u64(cursor);
        mp_cursor_u64(cursor); /* inode generation */
    }
}

static void read_map(struct mp_cursor *cursor, const struct perf_event_header *header,
                     struct mp_perf_record *record)
{
    struct mp_map *map = &record->map;
    read_task(cursor, record);
    map->start = mp_cursor_u64(cursor);
    if (__builtin_add_overflow(map->start, mp_cursor_u64(cursor), &map->end))
        map->end = UINT64_MAX; /* as in perf's description of the kernel's own mapping */
    map->file_offset = mp_cursor_u64(cursor);
    if (header->type == PERF_RECORD_MMAP2) {
        read_file_identity(cursor, header->misc, map);
        map->executable = mp_cursor_u32(cursor) & LINUX_PROT_EXEC;
        map->shared = mp_cursor_u32(cursor) & LINUX_MAP_SHARED;
    } else {
        map->executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    }
    map->path = mp_cursor_string(cursor, cursor->left);
    if (!*map->path)
        map->path = "//anon";
}

static void read_fork_or_exit(struct mp_cursor *cursor, struct mp_perf_record *record)
{
    record->pid = (int32_t)mp_cursor_u32(cursor);
    record->task.parent_pid = (int32_t)mp_cursor_u32(cursor);
    record->tid = (int32_t)mp_cursor_u32(cursor);
    record->task.parent_tid = (int32_t)mp_cursor_u32(cursor);
    uint64_t time_ns = mp_cursor_u64(cursor);
    if (record->time_ns == 0)
        record->time_ns = time_ns;
}

static enum mp_perf_kind kind_of(uint32_t type)
{
    static const enum mp_perf_kind kinds[] = {
        [PERF_RECORD_SAMPLE] = MP_PERF_SAMPLE,
        [PERF_RECORD_MMAP] = MP_PERF_MAP,
        [PERF_RECORD_MMAP2] = MP_PERF_MAP,
        [PERF_RECORD_COMM] = MP_PERF_COMM,
        [PERF_RECORD_FORK] = MP_PERF_FORK,
        [PERF_RECORD_EXIT] = MP_PERF_EXIT,
        [PERF_RECORD_LOST] = MP_PERF_LOST,
        [PERF_RECORD_LOST_SAMPLES] = MP_PERF_LOST,
        [PERF_RECORD_THROTTLE] = MP_PERF_THROTTLE,
        [PERF_RECORD_SWITCH] = MP_PERF_SWITCH,
        [PERF_RECORD_SWITCH_CPU_WIDE] = MP_PERF_SWITCH,
    };
    return type < sizeof kinds / sizeof kinds[0] ? kinds[type] : MP_PERF_OTHER;
}

static void read_sideband_record(struct mp_cursor *cursor, const struct perf_event_header *header,
                                 struct mp_perf_record *record)
{
    switch (record->kind) {
    case MP_PERF_MAP:
        read_map(cursor, header, record);
        break;
    case MP_PERF_COMM:
        read_task(cursor, record);
        record->comm.name = mp_cursor_string(cursor, cursor->left);
        record->comm.exec = header->misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case MP_PERF_FORK:
    case MP_PERF_EXIT:
        read_fork_or_exit(cursor, record);
        break;
    case MP_PERF_LOST:
        word_if(cursor, header->type == PERF_RECORD_LOST); /* the event's id */
        record->lost = mp_cursor_u64(cursor);
        break;
    case MP_PERF_SWITCH:
        record->context_switch.out = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
        record->context_switch.preempted = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        break;
    default:
        break;
    }
}

bool mp_perf_parse(const struct perf_event_attr *attr, const void *bytes, size_t size,
                   struct mp_perf_record *record)
{
    struct mp_cursor cursor = mp_cursor_over(bytes, size);
    struct perf_event_header header = {0};
    mp_cursor_copy(&cursor, &header, sizeof header);
    if (cursor.overrun || header.size != size)
        return false;

    memset(record, 0, sizeof *record);
    record->kind = kind_of(header.type);
    record->pid = record->tid = record->cpu = -1;
    if (record->kind == MP_PERF_SAMPLE) {
        read_sample(&cursor, attr, header.misc, record);
    } else if (record->kind != MP_PERF_OTHER) {
        read_trailer(&cursor, attr, record);
        read_sideband_record(&cursor, &header, record);
    }
    return !cursor.overrun;
}

bool mp_perf_identifier(const void *bytes, size_t size, uint64_t *id)
{
    struct perf_event_header header;
    if (size < sizeof header + sizeof *id)
        return false;
    memcpy(&header, bytes, sizeof header);
    size_t offset = header.type == PERF_RECORD_SAMPLE ? sizeof header : size - sizeof *id;
    memcpy(id, (const uint8_t *)bytes + offset, sizeof *id);
    return true;
}

size_t mp_perf_spare_bytes(const struct mp_perf_record *record)
{
    if (record->kind != MP_PERF_SAMPLE)
        return 0;
    /* A sample with no room at all has another layout, so one word stays. */
    size_t room_bytes = record->sample.stack_room_bytes;
    size_t used_bytes = MAX(record->sample.stack_bytes, WORD_BYTES);
    return room_bytes > used_bytes ? (room_bytes - used_bytes) / WORD_BYTES * WORD_BYTES : 0;
}

void mp_perf_copy_trimmed(void *copy, const struct mp_perf_record *record, const void *bytes,
                          size_t size)
{
    size_t spare_bytes = mp_perf_spare_bytes(record);
    if (!spare_bytes) {
        memcpy(copy, bytes, size);
        return;
    }
    size_t stack_offset = (size_t)(record->sample.stack - (const uint8_t *)bytes);
    size_t rest_offset = stack_offset + record->sample.stack_room_bytes;
    uint64_t room_bytes = record->sample.stack_room_bytes - spare_bytes;
    memcpy(mempcpy(copy, bytes, stack_offset + room_bytes), (const uint8_t *)bytes + rest_offset,
           size - rest_offset);
    memcpy((uint8_t *)copy + stack_offset - WORD_BYTES, &room_bytes, WORD_BYTES);
    ((struct perf_event_header *)copy)->size = (uint16_t)(size - spare_bytes);
}
