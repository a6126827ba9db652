#include "python/python_stacks.h"

#include "arch.h"
#include "hooks/heap_records.h"
#include "hooks/hook_pymalloc.h"

enum {
    EPOCHS_LOG = 12,
    FIRST_NATIVE_OWNER = 3, /* such frames only mark a call from C */
    STACKREF_TAGS = 3,
    BYTES_HEADER = 32,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 0x20,
    STRING_IS_ASCII = 0x40,
    STRING_KIND_SHIFT = 2,
    MAX_TEXT_LENGTH = 1000,
    BACKDATING_MS = 1000,
};

/* The walk is most of the cost of a small block, whose name needs only the nearest frames. */
enum { FEW_USER_FRAMES = 3, FEW_FRAMES = 48 };

enum walk_kind { WALK_NEAREST, WALK_ALLOCATION, WALK_INTERRUPTED };

/* Counts the code objects that were released, by a hash of their address. */
static _Atomic uint32_t epochs[1 << EPOCHS_LOG];
static _Atomic uint64_t released_codes;

MP_INLINE size_t hash_address(const void *code)
{
    return (uintptr_t)code * MP_HASH_MULTIPLIER >> (64 - EPOCHS_LOG);
}

void mp_python_forget_code(void *code)
{
    epochs[hash_address(code)]++;
    released_codes++;
    /* So that a stale frame, seen from a signal handler, cannot pass it off as code. */
    memset((char *)code + MP_CPYTHON_TYPE_OFFSET, 0, sizeof(void *));
    if (mp_cpython.is_finalizing())
        mp_cpython.has_exited = true;
}

void mp_python_cache_clear(struct mp_python_cache *cache)
{
    /* A fresh cache is zero already, and its pages are best left untouched. */
    if (cache->code_count > 0)
        memset(cache, 0, sizeof *cache);
}

/* A signal may find the interpreter between two stores, so its handler trusts no pointer. */
MP_INLINE bool can_read(enum walk_kind kind, const char *start, size_t bytes)
{
    static __thread uintptr_t readable_page;
    if (kind != WALK_INTERRUPTED)
        return true;
    if (!start) { /* begins a walk */
        readable_page = 0;
        return false;
    }
    uintptr_t page = (uintptr_t)start & -(uintptr_t)MP_SMALLEST_PAGE_BYTES;
    for (; page < (uintptr_t)start + bytes; page += MP_SMALLEST_PAGE_BYTES) {
        if ((page != readable_page || !page) && !mp_sys_readable(page))
            return false;
        readable_page = page;
    }
    return (uintptr_t)start + bytes >= (uintptr_t)start;
}

struct python_text {
    const char *start;
    struct mp_script_text size;
};

/* Empty if it cannot be read. */
static struct python_text find_text(enum walk_kind kind, const char *string)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    const struct python_text none = {"", {0, 1}};
    if (!can_read(kind, string, (size_t)layout->ascii_bytes))
        return none;
    uint8_t state = (uint8_t)string[STRING_STATE];
    size_t length = (size_t)mp_cpython_pointer(string, MP_CPYTHON_SIZE_OFFSET);
    uint16_t width = state >> STRING_KIND_SHIFT & 7;
    const char *start =
        string + (state & STRING_IS_ASCII ? layout->ascii_bytes : layout->compact_bytes);
    if (!(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
        length > MAX_TEXT_LENGTH || !can_read(kind, start, length * width))
        return none;
    return (struct python_text){start, {(uint16_t)length, width}};
}

static uint8_t *append_text(uint8_t *to, struct python_text text)
{
    return mempcpy(to, text.start, (size_t)text.size.length * text.size.character_bytes);
}

static MP_COLD bool send_code(struct mp_ring_writer *writer, enum walk_kind kind, uint32_t id)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    const char *code = writer->python.codes[id].code;
    struct python_text function = find_text(kind, mp_cpython_pointer(code, layout->name));
    struct python_text file = find_text(kind, mp_cpython_pointer(code, layout->filename));
    const char *table = mp_cpython_pointer(code, layout->linetable);
    if (!can_read(kind, table, BYTES_HEADER))
        return false;
    size_t table_bytes = (size_t)mp_cpython_pointer(table, MP_CPYTHON_SIZE_OFFSET);
    if (table_bytes > MP_MAX_LINE_TABLE_BYTES || !can_read(kind, table + BYTES_HEADER, table_bytes))
        table_bytes = 0;
    size_t bytes = (size_t)function.size.length * function.size.character_bytes +
                   (size_t)file.size.length * file.size.character_bytes + table_bytes;
    struct mp_record_script_code *record =
        mp_ring_writer_reserve(writer, MP_RECORD_SCRIPT_CODE, sizeof *record + bytes, id,
                               kind == WALK_INTERRUPTED ? MP_URGENCY_SAMPLE : MP_URGENCY_ROUTINE);
    if (!record)
        return false;
    memcpy(&record->first_line, code + layout->firstlineno, sizeof record->first_line);
    record->line_table_bytes = (uint32_t)table_bytes;
    record->function = function.size;
    record->file = file.size;
    memcpy(append_text(append_text(record->bytes, function), file), table + BYTES_HEADER,
           table_bytes);
    mp_ring_writer_publish(writer);
    return writer->python.codes[id].was_sent = true;
}

/* False if it is no code object. */
static MP_COLD bool learn_code(struct mp_ring_writer *writer, enum walk_kind kind,
                               struct mp_known_code *known, const char *code, uint32_t epoch)
{
    if (!code || !can_read(kind, code, (size_t)mp_cpython.layout.code_bytes) ||
        (uintptr_t)mp_cpython_pointer(code, MP_CPYTHON_TYPE_OFFSET) != mp_cpython.code_type)
        return false;
    struct python_text file = find_text(kind, mp_cpython_pointer(code, mp_cpython.layout.filename));
    /* Only its ASCII characters matter here. */
    char *path = writer->text;
    for (size_t i = 0; i < file.size.length; i++) {
        uint32_t character = 0;
        memcpy(&character, file.start + i * file.size.character_bytes, file.size.character_bytes);
        path[i] = (char)(character < 0x80 ? character : '?');
    }
    path[file.size.length] = '\0';
    writer->python.code_count += !known->code;
    *known = (struct mp_known_code){.code = code, .epoch = epoch};
    if (mp_python_is_import_machinery(path))
        known->owner = MP_CODE_IMPORTER;
    else if (!mp_python_is_library_file(path))
        known->owner = MP_CODE_USER;
    return true;
}

/* NULL if it is no code object. */
MP_INLINE const struct mp_known_code *find_code(struct mp_ring_writer *writer, enum walk_kind kind,
                                                const char *code)
{
    size_t index = hash_address(code);
    uint32_t epoch = atomic_load_explicit(&epochs[index], memory_order_relaxed);
    struct mp_known_code *known = &writer->python.codes[index % MP_MAX_SCRIPT_CODES];
    while (MP_UNLIKELY(known->code != code) && known->code)
        known = &writer->python.codes[++index % MP_MAX_SCRIPT_CODES];
    if (MP_LIKELY(known->code && known->epoch == epoch))
        return known;
    return learn_code(writer, kind, known, code, epoch) ? known : NULL;
}

MP_INLINE int32_t instruction_offset(const char *frame, const char *code)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    if (layout->instruction == MP_CPYTHON_NO_FIELD)
        return (int32_t)(*(const uint32_t *)(frame + layout->lasti) * sizeof(uint16_t));
    return (int32_t)(mp_cpython_pointer(frame, layout->instruction) - code - layout->code_bytes);
}

MP_INLINE uint64_t extend_hash(uint64_t caller_hash, const struct mp_python_frame *frame)
{
    uint64_t hash = (caller_hash ^ frame->key) * MP_HASH_MULTIPLIER;
    return (hash ^ hash >> 32) | 1;
}

/* The stack's id, or the free one for it. */
MP_INLINE uint32_t find_call(const struct mp_python_cache *cache, uint64_t hash)
{
    uint32_t id = (uint32_t)(hash >> 40) % MP_MAX_SCRIPT_CALLS;
    while (MP_UNLIKELY(id < MP_SCRIPT_FIRST_CALL || (cache->calls[id] != hash && cache->calls[id])))
        id = (id + 1) % MP_MAX_SCRIPT_CALLS;
    return id;
}

MP_INLINE uint64_t root_hash(uint32_t root)
{
    return (root + UINT64_C(1)) * MP_HASH_MULTIPLIER;
}

static MP_COLD uint32_t send_calls(struct mp_ring_writer *writer, enum walk_kind kind, size_t count,
                                   uint32_t root)
{
    struct mp_python_cache *cache = &writer->python;
    uint64_t hash = root_hash(root);
    uint32_t id = root;
    while (count > 0) {
        const struct mp_python_frame *frame = &cache->frames[--count];
        uint32_t caller = id;
        hash = extend_hash(hash, frame);
        id = find_call(cache, hash);
        if (cache->calls[id])
            continue;
        if (!cache->codes[frame->code].was_sent && !send_code(writer, kind, frame->code))
            return MP_SCRIPT_NONE;
        struct mp_record_script_call *record = mp_ring_writer_reserve(
            writer, MP_RECORD_SCRIPT_CALL, sizeof *record, id,
            kind == WALK_INTERRUPTED ? MP_URGENCY_SAMPLE : MP_URGENCY_ROUTINE);
        if (!record)
            return MP_SCRIPT_NONE;
        record->caller = (uint16_t)caller;
        record->code = (uint16_t)frame->code;
        record->offset = frame->offset;
        mp_ring_writer_publish(writer);
        cache->calls[id] = hash;
        cache->call_count++;
    }
    return id;
}

MP_INLINE uint32_t identify_frames(struct mp_ring_writer *writer, enum walk_kind kind, size_t count,
                                   uint32_t root)
{
    const struct mp_python_cache *cache = &writer->python;
    if (count == 0)
        return root;
    uint64_t hash = root_hash(root);
    for (size_t i = count; i-- > 0;)
        hash = extend_hash(hash, &cache->frames[i]);
    uint32_t id = find_call(cache, hash);
    return MP_LIKELY(cache->calls[id]) ? id : send_calls(writer, kind, count, root);
}

MP_INLINE bool is_native_frame(const char *frame)
{
    int owner = mp_cpython.layout.owner;
    return owner != MP_CPYTHON_NO_FIELD && frame[owner] >= FIRST_NATIVE_OWNER;
}

/* Sets *length to the number of frames that it looked at. */
static MP_NOINLINE uint32_t walk(struct mp_ring_writer *writer, enum walk_kind kind,
                                 const char *frame, size_t *length)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    struct mp_python_cache *cache = &writer->python;
    if (MP_UNLIKELY(cache->code_count > MP_MAX_SCRIPT_CODES * 3 / 4 ||
                    cache->call_count > MP_MAX_SCRIPT_CALLS * 3 / 4))
        mp_python_cache_clear(cache);
    size_t count = 0, user_frames = 0;
    size_t most_frames = kind == WALK_NEAREST ? FEW_FRAMES : MP_MAX_SCRIPT_FRAMES;
    for (*length = 0; frame && count < most_frames;) {
        size_t last_field = (size_t)(layout->owner > 0 ? layout->owner : layout->lasti);
        if (!can_read(kind, frame, last_field + sizeof(int)) || ++*length > 2 * most_frames)
            return MP_SCRIPT_NONE;
        if (!is_native_frame(frame)) {
            const char *code = (const char *)((uintptr_t)mp_cpython_pointer(frame, layout->code) &
                                              ~(uintptr_t)STACKREF_TAGS);
            const struct mp_known_code *known = find_code(writer, kind, code);
            if (MP_UNLIKELY(!known))
                return MP_SCRIPT_NONE;
            if (kind != WALK_INTERRUPTED && known->owner == MP_CODE_IMPORTER && !user_frames)
                return MP_SCRIPT_IMPORTING;
            if (kind == WALK_NEAREST && user_frames == FEW_USER_FRAMES)
                break;
            user_frames += known->owner == MP_CODE_USER;
            uint32_t id = (uint32_t)(known - cache->codes);
            int32_t offset = instruction_offset(frame, code);
            cache->frames[count++] = (struct mp_python_frame){
                id, offset, (uint64_t)known->epoch << 44 | (uint64_t)id << 32 | (uint32_t)offset};
        }
        frame = mp_cpython_pointer(frame, layout->previous);
    }
    return identify_frames(writer, kind, count, frame ? MP_SCRIPT_NONE : MP_SCRIPT_OUTSIDE);
}

/* Tells a frame's code and instruction, while no code is released. */
MP_INLINE uint64_t frame_position(const char *frame)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    if (MP_LIKELY(layout->instruction != MP_CPYTHON_NO_FIELD))
        return (uintptr_t)mp_cpython_pointer(frame, layout->instruction);
    return (uintptr_t)mp_cpython_pointer(frame, layout->code) ^
           (uint64_t) * (const uint32_t *)(frame + layout->lasti) << 44;
}

MP_INLINE uint64_t take_fingerprint(const char *frame, size_t length)
{
    uint64_t hash =
        (atomic_load_explicit(&released_codes, memory_order_relaxed) + 1) * MP_HASH_MULTIPLIER;
    for (; frame && length > 0; length--) {
        hash = ((hash << 29 | hash >> 35) ^ frame_position(frame)) * MP_HASH_MULTIPLIER;
        frame = mp_cpython_pointer(frame, mp_cpython.layout.previous);
    }
    return hash ^ !frame;
}

MP_INLINE size_t recent_index(uint64_t hash)
{
    return hash >> (64 - MP_RECENT_WALKS_LOG);
}

static MP_NOINLINE uint32_t walk_and_remember(struct mp_ring_writer *writer, const char *frame,
                                              uint8_t *known_length)
{
    size_t length;
    uint32_t id = walk(writer, WALK_NEAREST, frame, &length);
    uint64_t fingerprint = take_fingerprint(frame, length);
    *known_length = (uint8_t)length;
    if (id != MP_SCRIPT_NONE)
        writer->python.recent[recent_index(fingerprint)] = (struct mp_recent_walk){fingerprint, id};
    return id;
}

/* Most blocks come from a stack that was seen a moment ago. */
MP_INLINE uint32_t identify_nearest(struct mp_ring_writer *writer, const char *frame)
{
    if (MP_UNLIKELY(!frame))
        return MP_SCRIPT_OUTSIDE;
    uint8_t *length =
        &writer->python.walk_lengths[recent_index(frame_position(frame) * MP_HASH_MULTIPLIER)];
    uint64_t fingerprint = take_fingerprint(frame, *length);
    const struct mp_recent_walk *recent = &writer->python.recent[recent_index(fingerprint)];
    return MP_LIKELY(recent->fingerprint == fingerprint) ? recent->id
                                                         : walk_and_remember(writer, frame, length);
}

MP_READS_SCRIPT uint32_t mp_python_stack_of_object(struct mp_ring_writer *writer)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    const char *state = mp_cpython.running_thread_state();
    if (MP_UNLIKELY(!state || mp_cpython.has_exited))
        return MP_SCRIPT_OUTSIDE;
    if (layout->cframe != MP_CPYTHON_NO_FIELD)
        state = mp_cpython_pointer(state, layout->cframe);
    return identify_nearest(writer, mp_cpython_pointer(state, layout->current_frame));
}

/* The main thread frees the states of daemon threads that still run in C, but not their frames. So
 * a pointer is good if the exit had not begun once it was read. */
MP_INLINE bool exit_may_have_begun(void)
{
    return !mp_self.on_main_stack && mp_cpython.is_finalizing();
}
MP_INLINE uint32_t walk_own_stack(struct mp_ring_writer *writer, enum walk_kind kind)
{
    const struct mp_cpython_layout *layout = &mp_cpython.layout;
    const char *holder = mp_cpython.own_thread_state();
    if (mp_cpython.is_finalizing())
        return MP_SCRIPT_EXITING;
    if (holder && mp_cpython.has_exited && kind != WALK_INTERRUPTED)
        mp_cpython_note_restart(writer);
    /* Without the hooks, released code would go unnoticed. */
    if (!holder || mp_cpython.has_exited || (kind == WALK_INTERRUPTED && !mp_pymalloc_is_hooked))
        return MP_SCRIPT_NONE;
    if (MP_UNLIKELY(!mp_pymalloc_is_hooked))
        mp_pymalloc_hook();
    if (layout->cframe != MP_CPYTHON_NO_FIELD) {
        if (!can_read(kind, holder + layout->cframe, sizeof holder))
            return MP_SCRIPT_NONE;
        holder = mp_cpython_pointer(holder, layout->cframe);
        if (exit_may_have_begun())
            return MP_SCRIPT_EXITING;
    }
    if (!holder || !can_read(kind, holder + layout->current_frame, sizeof holder))
        return MP_SCRIPT_NONE;
    const char *frame = mp_cpython_pointer(holder, layout->current_frame);
    if (exit_may_have_begun())
        return MP_SCRIPT_EXITING;
    size_t length;
    return kind == WALK_NEAREST ? identify_nearest(writer, frame)
                                : walk(writer, kind, frame, &length);
}

MP_READS_SCRIPT uint32_t mp_python_stack_of_block(struct mp_ring_writer *writer, size_t size)
{
    return size < MP_LARGE_BLOCK_BYTES ? walk_own_stack(writer, WALK_NEAREST)
                                       : walk_own_stack(writer, WALK_ALLOCATION);
}

MP_READS_SCRIPT void mp_python_record_sample(struct mp_ring_writer *writer,
                                             const ucontext_t *context)
{
    struct mp_registers registers;
    mp_arch_copy_registers(&registers, context);
    /* The collector needs these records before the sample, which was stamped earlier. */
    uint64_t stamp = writer->stamp, backdating = BACKDATING_MS * writer->channel->stamps_per_ms;
    writer->stamp = stamp > backdating ? stamp - backdating : 1;
    can_read(WALK_INTERRUPTED, NULL, 0);
    uint32_t id = walk_own_stack(writer, WALK_INTERRUPTED);
    struct mp_record_value *record =
        id == MP_SCRIPT_NONE ? NULL
                             : mp_ring_writer_reserve(writer, MP_RECORD_SCRIPT_SAMPLE,
                                                      sizeof *record, id, MP_URGENCY_SAMPLE);
    if (record) {
        record->value = mp_registers_digest(&registers);
        mp_ring_writer_publish(writer);
    }
    writer->stamp = stamp;
}
