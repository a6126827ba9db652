/* sample.c: turns a raw sample into an access with a call stack. */
#include "binary/unwind/skid.h"
#include "binary/unwind/unwind.h"
#include "memprof_records.h"
#include "record/track/tracked_process.h"
#include "util/hash.h"

#include <string.h>

enum {
    SAMPLES_PER_SHAPE = 16,
};

static struct mp_image *find_image(void *process, uint64_t address, uint64_t *bias)
{
    const struct mp_loaded_module *loaded =
        mp_address_space_code(&((struct mp_tracked_process *)process)->space, address);
    if (!loaded)
        return NULL;
    *bias = loaded->bias;
    return loaded->module->image;
}

bool mp_process_read_later(void *context, uint64_t address, void *buffer, size_t size)
{
    struct mp_tracked_process *process = context;
    return !mp_jit_was_replaced(process, address) &&
           mp_address_space_read(&process->space, address, buffer, size);
}

static bool find_generated(void *process, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct mp_generated *code = mp_jit_function(process, address);
    if (code) {
        *start = code->start;
        *end = code->end;
    }
    return code != NULL;
}

static struct mp_snapshot take_snapshot(struct mp_tracked_thread *thread,
                                        const struct mp_perf_sample *sample, uint64_t time_ns)
{
    if (!thread->areas_searched && sample->has_registers)
        mp_thread_find_areas(thread, sample->registers.value[MP_SP]);
    return (struct mp_snapshot){.registers = sample->registers,
                                .thread_pointer = thread->thread_pointer,
                                .stack = sample->stack,
                                .stack_bytes = sample->stack_bytes,
                                .time_ns = time_ns,
                                .callchain = sample->callchain,
                                .callchain_length = sample->callchain_length,
                                .notes = &thread->process->space.notes,
                                .find_image = find_image,
                                .find_generated = find_generated,
                                .read_later = mp_process_read_later,
                                .process = thread->process};
}

static size_t read_callchain(const struct mp_perf_sample *sample, uint64_t *addresses)
{
    size_t count = 0;
    bool follows_marker = true;
    for (size_t i = 0; i < sample->callchain_length && count < MP_MAX_FRAMES; i++) {
        uint64_t word;
        memcpy(&word, sample->callchain + i * sizeof word, sizeof word);
        if (word < (uint64_t)PERF_CONTEXT_MAX)
            addresses[count++] = follows_marker ? word : word - 1;
        follows_marker = word >= (uint64_t)PERF_CONTEXT_MAX;
    }
    return count;
}

/* Where the interrupt found the thread; 0 if the call chain has no user part. */
static uint64_t find_interrupt_ip(const struct mp_perf_sample *sample)
{
    for (size_t i = 0; i + 1 < sample->callchain_length; i++) {
        uint64_t words[2];
        memcpy(words, sample->callchain + i * sizeof *words, sizeof words);
        if (words[0] == (uint64_t)PERF_CONTEXT_USER)
            return words[1];
    }
    return 0;
}

/* Whether the hardware tagged a user instruction, and interrupted the thread later. */
static bool has_skid(const struct mp_tracker *tracker, const struct mp_perf_sample *sample)
{
    return MP_ARCH_HAS_REGISTERS && tracker->plan->source->kind == MP_SAMPLES_ACCESSES &&
           sample->exact_ip && !sample->in_kernel;
}

/* A kernel thread has no user stack, and begins where every new task first runs. */
static bool is_kernel_threads_start(const struct mp_tracker *tracker, uint64_t address)
{
    const char *name =
        tracker->kernel_names ? mp_kernel_names_find(tracker->kernel_names, address) : NULL;
    return name && g_str_has_prefix(name, "ret_from_fork");
}

/* With through_library, 0 for a sample that turns out to be our own work. */
static uint32_t find_stack(struct mp_tracked_thread *thread, const struct mp_snapshot *snapshot,
                           const struct mp_perf_sample *sample, uint64_t instruction,
                           bool *through_library)
{
    struct mp_tracked_process *process = thread->process;
    uint64_t addresses[MP_MAX_FRAMES];
    bool complete = false;
    size_t count = read_callchain(sample, addresses);
    bool has_copy = sample->has_registers && sample->stack_bytes;
    bool skidded = has_skid(process->tracker, sample);
    if (skidded && has_copy) {
        const struct mp_skid skid = {sample->ip, find_interrupt_ip(sample),
                                     sample->has_access_registers};
        count = mp_skid_unwind(snapshot, &skid, addresses, MP_MAX_FRAMES, &complete);
    } else if (skidded && count > 0) {
        count = mp_skid_rewind(snapshot, sample->ip, addresses, count, MP_MAX_FRAMES, &complete);
    } else if (has_copy) {
        /* A kernel sample's registers are those with which its thread entered the kernel. */
        size_t first = sample->in_kernel;
        while (sample->in_kernel && first < MIN(count, MP_MAX_FRAMES / 2) &&
               (int64_t)addresses[first] < 0)
            first++;
        count = first + mp_unwind(snapshot, addresses + first, MP_MAX_FRAMES - first, &complete);
    } else if (count > 0) {
        complete = is_kernel_threads_start(process->tracker, addresses[count - 1]);
    }
    addresses[0] = instruction;
    count = MAX(count, 1);
    if (through_library && mp_script_is_own_work(process, addresses, count))
        return 0;
    uint32_t id =
        mp_script_sample_stack(thread, &sample->registers, addresses, count, through_library);
    return id ? id : mp_process_stack(process, addresses, count, complete, through_library);
}

uint32_t mp_thread_stack(struct mp_tracked_thread *thread, const struct mp_perf_sample *sample)
{
    const struct mp_snapshot snapshot = take_snapshot(thread, sample, 0);
    return find_stack(thread, &snapshot, sample, sample->ip, NULL);
}

/* False for a sample to drop. */
static bool find_access(struct mp_tracker *tracker, const struct mp_source *source,
                        const struct mp_snapshot *snapshot, const struct mp_perf_sample *sample,
                        struct mp_resolved *resolved)
{
    *resolved = (struct mp_resolved){
        .access = {.resolution = MP_RESOLUTION_UNKNOWN,
                   .reason = sample->in_kernel ? MP_REASON_IN_KERNEL : MP_REASON_NO_CODE,
                   .base_register = MP_NO_REGISTER},
        .instruction = sample->ip,
    };
    if (source->decode) {
        if (!source->decode(tracker->plan, sample, &resolved->access))
            return false;
        if (!sample->in_kernel && (sample->exact_ip || source->kind == MP_SAMPLES_FAULTS))
            mp_describe_access(snapshot, sample->ip, &resolved->access);
        /* IBS times a software prefetch as it does a load, but nothing waits for one. */
        if (resolved->access.has_latency && has_skid(tracker, sample) &&
            mp_is_prefetch(snapshot, sample->ip)) {
            resolved->access.has_latency = false;
            resolved->access.latency_cycles = 0;
        }
    } else if (sample->has_registers && !sample->in_kernel) {
        mp_resolve(snapshot, resolved);
    }
    if (!resolved->after_system_call || !tracker->plan->uses_signal)
        return true;
    mp_tracker_count_kernel_sample(tracker);
    return false;
}

static void note_shared_mapping(struct mp_tracked_thread *thread, const struct mp_sample_row *row)
{
    const struct mp_range *range =
        mp_ranges_find(thread->process->space.regions, row->access.address);
    const struct mp_mapped_region *region = range ? range->value : NULL;
    if (region && region->memory)
        mp_writer_shared(thread->process->tracker->writer, row->time_ns,
                         &(struct mp_shared_row){thread->row.process_id, row->region_id,
                                                 range->start, range->end, region->memory,
                                                 range->start - region->origin});
}

static void note_shape(struct mp_tracker *tracker, const struct mp_snapshot *snapshot,
                       uint64_t instruction, uint32_t stack_id)
{
    uint8_t count = ++tracker->samples_at[mp_hash_bits(instruction, MP_SHAPE_SLOT_BITS)];
    if (count % SAMPLES_PER_SHAPE != 2 && count != SAMPLES_PER_SHAPE / 2)
        return;
    struct mp_access_shape shape = mp_find_shape(snapshot, instruction);
    if (shape.idiom || shape.pattern)
        mp_writer_shape(tracker->writer, stack_id, shape);
}

/* Without the library there are no blocks, so a region stands in for one. */
static void use_witness_in_region(struct mp_tracked_process *process, struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    if (process->library_end || access->resolution != MP_RESOLUTION_OBJECT || !resolved->witness)
        return;
    const struct mp_range *range = mp_ranges_find(process->space.regions, access->address);
    if (range && resolved->witness >= range->start && resolved->witness < range->end &&
        !mp_address_space_data(&process->space, access->address, range->value))
        access->address = resolved->witness;
}

void mp_thread_sample(struct mp_tracked_thread *thread, enum mp_event_role role,
                      const struct mp_perf_record *record)
{
    struct mp_tracked_process *process = thread->process;
    struct mp_tracker *tracker = process->tracker;
    const struct mp_perf_sample *sample = &record->sample;
    bool first_touch = role == MP_ROLE_FAULTS;
    process->jit.now_ns = record->time_ns;
    /* Drop samples of memprof's own work. */
    if (mp_process_is_library(process, sample->ip)) {
        mp_tracker_count_own_samples(tracker, !first_touch);
        return;
    }
    const struct mp_snapshot snapshot = take_snapshot(thread, sample, record->time_ns);
    struct mp_resolved resolved;
    if (!find_access(tracker, first_touch ? &mp_source_faults : tracker->plan->source, &snapshot,
                     sample, &resolved))
        return;
    /* Just after a hook has jumped to the real function, only the data address shows it. */
    if (mp_access_has_address(&resolved.access) &&
        mp_process_is_library(process, resolved.access.address)) {
        mp_tracker_count_own_samples(tracker, !first_touch);
        return;
    }
    mp_check_against_witness(process->heap.blocks, &resolved);
    use_witness_in_region(process, &resolved);
    bool in_allocator = false;
    struct mp_sample_row row = {
        .time_ns = record->time_ns,
        .ip = sample->ip,
        .thread_id = thread->row.id,
        .stack_id = find_stack(thread, &snapshot, sample, resolved.instruction, &in_allocator),
        .cpu = record->cpu,
        .page_node = -1,
        .access = resolved.access,
        .first_touch = first_touch,
    };
    if (!row.stack_id) {
        mp_tracker_count_own_samples(tracker, !first_touch);
        return;
    }
    if (mp_access_has_address(&row.access))
        mp_thread_attribute(thread, in_allocator, &row);
    if (row.region_id && !first_touch)
        note_shared_mapping(thread, &row);
    mp_writer_sample(tracker->writer, &row);
    thread->schedule.sampled_stack_id = row.stack_id;
    if (++process->samples == MP_SAMPLES_BEFORE_ALLOCATOR)
        mp_allocator_describe(process);
    if (!first_touch && tracker->plan->source->kind != MP_SAMPLES_FAULTS && sample->has_registers &&
        !sample->in_kernel && mp_access_has_address(&row.access))
        note_shape(tracker, &snapshot, resolved.instruction, row.stack_id);
    if (role == MP_ROLE_SAMPLER) {
        mp_jit_note_sample(process, sample->ip);
        mp_script_note_sample(process, &row);
        mp_traces_note_sample(process);
    }
}
