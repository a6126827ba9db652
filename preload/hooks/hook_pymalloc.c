#include "hooks/hook_pymalloc.h"

#include "hooks/heap_records.h"

enum domain { DOMAIN_RAW, DOMAIN_MEMORY, DOMAIN_OBJECT, DOMAIN_COUNT };
enum {
    DEBUG_HEADER_BYTES = 16,       /* what -X dev puts before each block */
    LEAST_ARENA_BYTES = 256 << 10, /* smaller mappings hold frames */
    OBJECT_ALIGNMENT = 16,
    RECORDS_PER_STAMP = 64,
};

_Atomic bool mp_pymalloc_is_hooked;
__thread unsigned mp_pymalloc_map_flag;

static struct mp_cpython_allocator originals[DOMAIN_COUNT];
static struct mp_cpython_arenas original_arenas;

/* Reading the clock would be most of a hook's cost. A stamp only has to order a record against the
 * samples and against other threads' records, and the GIL lets one thread allocate at a time. So
 * records share a stamp until another thread has allocated, or any has been sampled. */
static struct mp_ring_writer *_Atomic last_stamped;

void mp_pymalloc_note_sample(void)
{
    atomic_store_explicit(&last_stamped, NULL, memory_order_relaxed);
}

static MP_NOINLINE void share_stamp(struct mp_ring_writer *writer, const void *block)
{
    struct mp_record_value *base = writer->ring->sample_signal == MP_SAMPLE_SIGNAL_ON
                                       ? mp_ring_writer_reserve(writer, MP_RECORD_SHORT_BASE,
                                                                sizeof *base, 0, MP_URGENCY_ROUTINE)
                                       : NULL;
    writer->short_records = base ? RECORDS_PER_STAMP : 0;
    if (!base)
        return;
    base->value = writer->short_base = (uintptr_t)block;
    if (atomic_load_explicit(&last_stamped, memory_order_relaxed) != writer)
        atomic_store_explicit(&last_stamped, writer, memory_order_relaxed);
}

/* NULL if nothing can be recorded now. */
MP_INLINE struct mp_ring_writer *enter_writer(const void *block)
{
    struct mp_ring_writer *writer = mp_self.writer;
    if (MP_LIKELY(writer && writer->short_records > 1 &&
                  writer == atomic_load_explicit(&last_stamped, memory_order_relaxed) &&
                  mp_ring_writer_enter_unstamped(writer))) {
        writer->short_records--;
        return writer;
    }
    writer = mp_ring_writer_enter();
    if (writer)
        share_stamp(writer, block);
    return writer;
}

MP_INLINE bool fits_short_record(const struct mp_ring_writer *writer, const void *block,
                                 size_t size)
{
    uint64_t address = (uintptr_t)block;
    return writer->short_records > 0 &&
           (address ^ writer->short_base) >> MP_SHORT_ADDRESS_BITS == 0 &&
           address % (1 << MP_SHORT_ALIGNMENT_BITS) == 0 && (size - 1) >> MP_SHORT_SIZE_BITS == 0;
}

/* False if it was dropped. */
MP_INLINE bool write_short_record(struct mp_ring_writer *writer, uint32_t stack, const void *block,
                                  size_t size)
{
    uint64_t address = (uintptr_t)block >> MP_SHORT_ALIGNMENT_BITS;
    struct mp_short_record *record =
        mp_ring_writer_reserve_bytes(writer, sizeof *record, MP_URGENCY_ROUTINE);
    if (MP_UNLIKELY(!record))
        return false;
    *record = (struct mp_short_record){(uint16_t)(MP_SHORT_RECORD | stack),
                                       (uint16_t)(address >> 32 << MP_SHORT_SIZE_BITS | (size - 1)),
                                       (uint32_t)address};
    mp_ring_writer_publish(writer);
    return true;
}

MP_INLINE void record_release(void *block, enum mp_record_type type)
{
    if (!block)
        return;
    struct mp_ring_writer *writer = enter_writer(block);
    if (MP_UNLIKELY(!writer || type != MP_RECORD_FREE || !fits_short_record(writer, block, 1))) {
        mp_heap_record_release_with(writer, block, type);
        return;
    }
    bool written = write_short_record(writer, MP_SHORT_RELEASE, block, 1);
    mp_ring_writer_leave(writer);
    if (MP_UNLIKELY(!written))
        mp_ring_writer_count_drop((uintptr_t)block, false);
}

/* A large block comes from malloc, whose hook has recorded it with both stacks. */
MP_INLINE void *recorded(void *block, size_t size)
{
    const struct mp_ring_writer *own = mp_self.writer;
    if (MP_UNLIKELY(!block ||
                    (own && (uintptr_t)block - own->last_allocation <= DEBUG_HEADER_BYTES)))
        return block;
    struct mp_ring_writer *writer = enter_writer(block);
    bool written = false;
    if (MP_LIKELY(writer)) {
        uint32_t stack = mp_python_stack_of_object(writer);
        written =
            MP_LIKELY(fits_short_record(writer, block, size))
                ? write_short_record(writer, stack, block, size)
                : mp_heap_record_block(writer, block, size,
                                       MP_SCRIPT_STACK_ALONE | stack << MP_SCRIPT_STACK_SHIFT);
        mp_ring_writer_leave(writer);
    }
    if (MP_UNLIKELY(!written))
        mp_ring_writer_count_drop(0, false);
    return block;
}

MP_INLINE void *resize(const struct mp_cpython_allocator *original, void *old, size_t size)
{
    record_release(old, MP_RECORD_REALLOC);
    mp_heap_record_begin_outer_call();
    void *block = original->realloc(original->context, old, size);
    if (old && !block)
        mp_ring_writer_record_value(MP_RECORD_REALLOC_FAILED, (uintptr_t)old);
    return recorded(block, size);
}

/* The block may be shorter than an object's header, but an aligned one is in the same page. */
MP_INLINE void watch_code(void *block)
{
    if (block && (uintptr_t)block % OBJECT_ALIGNMENT == 0 &&
        MP_UNLIKELY((uintptr_t)mp_cpython_pointer(block, MP_CPYTHON_TYPE_OFFSET) ==
                    mp_cpython.code_type))
        mp_python_forget_code(block);
}

/* The hooks keep the original context, so a half-copied struct would work too. */
#define DOMAIN_HOOKS(name, domain)                                                                 \
    static void *name##_malloc(void *context, size_t size)                                         \
    {                                                                                              \
        mp_heap_record_begin_outer_call();                                                         \
        return recorded(originals[domain].malloc(context, size), size);                            \
    }                                                                                              \
    static void *name##_calloc(void *context, size_t count, size_t size)                           \
    {                                                                                              \
        mp_heap_record_begin_outer_call();                                                         \
        return recorded(originals[domain].calloc(context, count, size), count * size);             \
    }                                                                                              \
    static void *name##_realloc(void *context, void *old, size_t size)                             \
    {                                                                                              \
        (void)context;                                                                             \
        return resize(&originals[domain], old, size);                                              \
    }                                                                                              \
    static void name##_free(void *context, void *block)                                            \
    {                                                                                              \
        if ((domain) == DOMAIN_OBJECT)                                                             \
            watch_code(block);                                                                     \
        record_release(block, MP_RECORD_FREE);                                                     \
        originals[domain].free(context, block);                                                    \
        MP_KEEP_FRAME();                                                                           \
    }

DOMAIN_HOOKS(memory, DOMAIN_MEMORY)
DOMAIN_HOOKS(object, DOMAIN_OBJECT)

static void free_through_malloc(void *context, void *block)
{
    watch_code(block);
    originals[DOMAIN_OBJECT].free(context, block);
}

static void *map_arena(void *context, size_t size)
{
    mp_pymalloc_map_flag = size < LEAST_ARENA_BYTES ? MP_MAP_SCRIPT_FRAMES : MP_MAP_BY_ALLOCATOR;
    void *arena = original_arenas.alloc(context, size);
    mp_pymalloc_map_flag = 0;
    return arena;
}

void mp_pymalloc_hook(void)
{
    if (atomic_exchange(&mp_pymalloc_is_hooked, true))
        return;
    for (int domain = 0; domain < DOMAIN_COUNT; domain++)
        mp_cpython.get_allocator(domain, &originals[domain]);
    mp_cpython.get_arenas(&original_arenas);
    struct mp_cpython_arenas arenas = original_arenas;
    arenas.alloc = map_arena;
    mp_cpython.set_arenas(&arenas);

    struct mp_cpython_allocator memory = {originals[DOMAIN_MEMORY].context, memory_malloc,
                                          memory_calloc, memory_realloc, memory_free};
    struct mp_cpython_allocator object = {originals[DOMAIN_OBJECT].context, object_malloc,
                                          object_calloc, object_realloc, object_free};
    /* With PYTHONMALLOC=malloc, the other hooks see every block. */
    if (originals[DOMAIN_OBJECT].malloc == originals[DOMAIN_RAW].malloc) {
        object = originals[DOMAIN_OBJECT];
        object.free = free_through_malloc;
    } else {
        mp_cpython.set_allocator(DOMAIN_MEMORY, &memory);
    }
    mp_cpython.set_allocator(DOMAIN_OBJECT, &object);
}
