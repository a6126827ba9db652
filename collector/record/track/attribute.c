/* attribute.c: finds what lay at a sample's address at its time. */
#include "binary/arch.h"
#include "binary/symbol/allocator_code.h"
#include "record/track/tracked_process.h"

enum {
    /* A sample's time stamp is later than its instruction, by the interrupt's entry and the error
     * of the clock. In that time another thread may free the block and allocate a new one. */
    CLOCK_ERROR_NS = 1000,
    /* A locked access may itself pass the block to another thread, so it gets a wider margin. */
    INTERRUPT_ENTRY_NS = 50 * 1000,
};

/* The witness is a second address, which the same instruction is about to access. For the
 * resolution `object`, it has the same base, and so must lie in the same block. For an estimate, it
 * is from the execution after the estimated one. If those two lie in different kinds of block, the
 * sampled execution may have been in either. */
void mp_check_against_witness(struct mp_blocks *blocks, struct mp_resolved *resolved)
{
    struct mp_access *access = &resolved->access;
    struct mp_live_block sampled, witnessed;
    if (!resolved->witness || !mp_blocks_find(blocks, resolved->witness, &witnessed))
        return;
    bool is_in_block = mp_blocks_find(blocks, access->address, &sampled), contradicts = false;
    if (access->resolution == MP_RESOLUTION_ESTIMATED) {
        /* The nodes of one tree come from many call stacks, and those of one stack in many sizes.
         */
        contradicts =
            is_in_block && sampled.site != witnessed.site && sampled.size != witnessed.size;
    } else if (access->resolution == MP_RESOLUTION_OBJECT) {
        /* The witness tells more of the block's use than its base does. But a pointer to a block's
         * very start outweighs a witness outside it, which may have run off its end. */
        if (is_in_block && sampled.start == witnessed.start)
            access->address = resolved->witness;
        else
            contradicts = !is_in_block || sampled.start != access->address;
    }
    if (contradicts) {
        access->resolution = MP_RESOLUTION_UNKNOWN;
        access->reason = MP_REASON_REGISTERS_LOST;
    }
}

static void mark_unknown(struct mp_sample_row *sample, enum mp_reason reason)
{
    sample->access.resolution = MP_RESOLUTION_UNKNOWN;
    sample->access.reason = (uint8_t)reason;
    sample->region_id = 0;
}

static bool release_may_be_missing(const struct mp_lost_records *lost,
                                   const struct mp_live_block *block)
{
    if (block->allocated_ns <= lost->inherited_before_ns)
        return true;
    if (block->allocated_ns > lost->blocks_before_ns)
        return false;
    uint64_t bit = mp_drop_filter_bit(block->start);
    return !lost->shared_memory || (lost->shared_memory->drop_filter[bit / 64] >> bit % 64 & 1);
}

static bool is_too_young(const struct mp_live_block *block, const struct mp_sample_row *sample)
{
    uint64_t margin_ns = sample->access.locked ? INTERRUPT_ENTRY_NS : CLOCK_ERROR_NS;
    return block->allocated_ns + (block->thread == sample->thread_id ? 0 : margin_ns) >
           sample->time_ns;
}

static void charge(struct mp_tracked_process *process, const struct mp_live_block *block,
                   uint32_t row, struct mp_sample_row *sample)
{
    sample->object_id = mp_live_heap_object(&process->heap, block);
    sample->block_id = row;
    sample->in_block = true;
    sample->offset = MAX(sample->access.address, block->start) - block->start;
}

static bool try_block(struct mp_tracked_process *process, struct mp_sample_row *sample)
{
    const struct mp_access *access = &sample->access;
    struct mp_live_block block;
    /* Vector loads in string functions start at the aligned address below the data. */
    bool may_start_early = access->size_bytes >= 16 && access->resolution == MP_RESOLUTION_EXACT;
    if (!mp_blocks_find(process->heap.blocks, access->address, &block) &&
        !(may_start_early &&
          mp_blocks_find(process->heap.blocks, access->address + access->size_bytes - 1, &block)))
        return false;
    if (release_may_be_missing(&process->lost, &block))
        mark_unknown(sample, MP_REASON_RECORDS_LOST);
    else if (is_too_young(&block, sample))
        mark_unknown(sample, MP_REASON_ADDRESS_REUSED);
    else
        charge(process, &block,
               sample->stack_id ? mp_live_heap_block_row(&process->heap, &block) : 0, sample);
    return true;
}

static bool try_span(struct mp_tracked_process *process, enum mp_span_kind kind,
                     struct mp_sample_row *sample)
{
    const struct mp_live_span *span =
        mp_ranges_value(process->heap.spans[kind], sample->access.address);
    if (!span)
        return false;
    const struct mp_lost_records *lost = &process->lost;
    if (span->block.allocated_ns <= MAX(lost->mappings_before_ns, lost->inherited_before_ns))
        mark_unknown(sample, MP_REASON_RECORDS_LOST);
    else if (span->block.allocated_ns > sample->time_ns)
        mark_unknown(sample, MP_REASON_ADDRESS_REUSED);
    else
        charge(process, &span->block,
               sample->stack_id ? mp_live_heap_span_row(&process->heap, span) : 0, sample);
    return true;
}

/* Only the executable's TLS block lies at an offset that can be worked out from its file. */
static void find_thread_local(const struct mp_tracked_thread *thread, struct mp_sample_row *sample)
{
    const struct mp_loaded_module *program = mp_address_space_executable(&thread->process->space);
    uint64_t distance, size;
    if (!program || !program->module->image ||
        !mp_arch_tls_block(program->module->image, &distance, &size))
        return;
    uint64_t offset = sample->access.address - (thread->thread_pointer - distance);
    if (offset < size) {
        sample->global = (struct mp_place){mp_module_id(program->module), offset};
        sample->thread_local = true;
    }
}

static bool is_anonymous(const struct mp_mapped_region *region)
{
    return !region || region->kind == MP_MEMORY_ANON || region->kind == MP_MEMORY_HEAP;
}

static bool is_anonymous_at(void *process, uint64_t address)
{
    const struct mp_mapped_region *region =
        mp_ranges_value(((struct mp_tracked_process *)process)->space.regions, address);
    return region && region->kind == MP_MEMORY_ANON;
}

static bool read_memory(void *process, uint64_t address, void *buffer, size_t size)
{
    return mp_address_space_read(&((struct mp_tracked_process *)process)->space, address, buffer,
                                 size);
}

/* A run time reserves far more than it uses, so only the mappings that samples fell in count. */
static uint64_t size_of_runtime_heap(struct mp_address_space *space, uint64_t address)
{
    const struct mp_range *range = mp_ranges_find(space->regions, address);
    if (!space->sampled_heap)
        space->sampled_heap = mp_ranges_open(mp_region_clear);
    if (mp_ranges_value(space->sampled_heap, address) != range->value) {
        for (struct mp_range piece = {.end = range->start};
             mp_ranges_next(space->sampled_heap, &piece, range->end);)
            space->sampled_heap_bytes -= piece.end - piece.start;
        mp_ranges_set(space->sampled_heap, range->start, range->end, range->value);
        space->sampled_heap_bytes += range->end - range->start;
    }
    return space->sampled_heap_bytes;
}

/* Memory that a language's run time divides up is one object, whichever calls mapped its parts. */
static bool try_runtime(struct mp_tracked_process *process, const struct mp_mapped_region *region,
                        struct mp_sample_row *sample)
{
    static const enum mp_memory_kind kinds[] = {[MP_RUNTIME_HEAP] = MP_MEMORY_ANON,
                                                [MP_RUNTIME_STACKS] = MP_MEMORY_STACK,
                                                [MP_RUNTIME_BOOKKEEPING] = MP_MEMORY_ALLOCATOR};
    const struct mp_runtime_access access = {
        .address = sample->access.address,
        .time_ns = sample->time_ns,
        .file = region->kind == MP_MEMORY_ANON ? NULL : region->name,
        .is_anonymous = is_anonymous_at,
        .read_later = read_memory,
        .process = process,
    };
    struct mp_runtime_memory memory = mp_language_memory(&access, &process->space.notes);
    if (!memory.name)
        return false;
    bool shows_use =
        memory.use == MP_RUNTIME_HEAP && sample->access.resolution == MP_RESOLUTION_EXACT;
    uint64_t bytes = shows_use ? size_of_runtime_heap(&process->space, access.address) : 0;
    sample->object_id =
        mp_writer_object(process->tracker->writer, kinds[memory.use], memory.name, 0, bytes);
    return true;
}

/* tcmalloc moves the break by calls of its own, which no hook sees. */
static uint32_t object_of_region(struct mp_tracked_process *process,
                                 struct mp_mapped_region *region)
{
    const struct mp_loaded_module *program = region->kind == MP_MEMORY_HEAP && !region->object_id
                                                 ? mp_address_space_executable(&process->space)
                                                 : NULL;
    const char *allocator = program ? mp_module_allocator(program->module) : NULL;
    if (g_strcmp0(allocator, "tcmalloc") == 0)
        region->object_id = mp_writer_object(process->tracker->writer, MP_MEMORY_ANON,
                                             mp_allocator_heap_name(allocator), 0, region->bytes);
    return mp_region_object_id(region, process->tracker->writer);
}

static void charge_rest_of_region(struct mp_tracked_process *process,
                                  struct mp_mapped_region *region, bool in_allocator,
                                  struct mp_sample_row *sample)
{
    struct mp_tracker *tracker = process->tracker;
    if (!region && sample->access.resolution != MP_RESOLUTION_EXACT)
        mark_unknown(sample, MP_REASON_REGISTERS_LOST);
    else if (in_allocator && is_anonymous(region))
        sample->object_id = mp_region_object_id(tracker->allocator, tracker->writer);
    else if (process->lost.any_dropped && is_anonymous(region))
        mark_unknown(sample, MP_REASON_RECORDS_LOST);
    else
        sample->object_id = object_of_region(process, region ? region : tracker->unmapped);
}

void mp_thread_find_object(struct mp_tracked_thread *thread, bool in_allocator,
                           struct mp_sample_row *sample)
{
    struct mp_tracked_process *process = thread->process;
    struct mp_tracker *tracker = process->tracker;
    uint64_t address = sample->access.address;
    const struct mp_range *area = mp_ranges_find(process->thread_areas, address);
    struct mp_mapped_region *region = area ? area->value
                                      : (int64_t)address < 0
                                          ? tracker->kernel
                                          : mp_address_space_region(&process->space, address);
    struct mp_loaded_module *module =
        area ? NULL : mp_address_space_data(&process->space, address, region);
    if (module && is_anonymous(region))
        region = module->bss;
    sample->region_id = mp_region_id(region ? region : tracker->unmapped, tracker->writer);

    if (try_span(process, MP_SPAN_NAMED, sample) || (!area && try_block(process, sample)))
        return;
    bool is_mapping = !area && !module && region && region != tracker->kernel;
    if ((is_mapping && try_runtime(process, region, sample)) ||
        (!area && try_span(process, MP_SPAN_MAPPING, sample)))
        return;
    if (module && module->module->image)
        sample->global = (struct mp_place){mp_module_id(module->module), address - module->bias};
    else if (area && region == thread->tls)
        find_thread_local(thread, sample);
    charge_rest_of_region(process, region, in_allocator, sample);
}

void mp_thread_attribute(struct mp_tracked_thread *thread, bool in_allocator,
                         struct mp_sample_row *sample)
{
    struct mp_tracked_process *process = thread->process;
    mp_thread_find_object(thread, in_allocator, sample);
    if (!mp_access_has_address(&sample->access))
        return;
    sample->page_node = mp_page_nodes_find(process->tracker->page_nodes, &process->handles, sample);
    mp_page_sizes_note(process, sample);
}
