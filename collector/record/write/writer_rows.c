/* writer_rows.c: the calls of writer.h that assign ids and queue rows. */
#include "record/write/writer_state.h"

#include "binary/symbol/scopes.h"
#include "record/write/call_rows.h"
#include "util/hash.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

enum { MAX_WARNINGS = 100, MAX_BATCH_SAMPLES = 65536 };

/* In writer->stacks, the caller id of a thread's first frame. That of a truncated stack is 0. */
#define NO_CALLER UINT32_MAX

struct module_use {
    uint32_t users;
    bool has_file;
};

/* A region or an object. */
struct data_entry {
    uint32_t id;
    uint64_t bytes;
};

struct interned_frame {
    struct mp_place place;
    uint32_t id;
};

/* Queues one row. Its cells may refer to `rows`. */
#define QUEUE(writer, kind, ...)                                                                   \
    do {                                                                                           \
        struct mp_rows *rows = &mp_writer_lock(writer)->rows;                                      \
        mp_rows_add(rows, kind, __VA_ARGS__);                                                      \
        mp_writer_unlock(writer);                                                                  \
    } while (0)

void mp_writer_init_ids(struct mp_writer *writer)
{
    writer->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->module_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    writer->modules = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct module_use)), 1);
    writer->last_stack = g_array_new(FALSE, FALSE, sizeof(struct interned_frame));
    writer->data = g_array_new(FALSE, TRUE, sizeof(struct data_entry));
    writer->site_stacks = g_array_new(FALSE, TRUE, sizeof(uint32_t));
}

void mp_writer_free_ids(struct mp_writer *writer)
{
    g_hash_table_unref(writer->warnings);
    g_hash_table_unref(writer->module_ids);
    g_array_unref(writer->modules);
    mp_pair_ids_free(&writer->locations);
    mp_stack_ids_free(&writer->stacks);
    g_array_unref(writer->last_stack);
    mp_pair_ids_free(&writer->data_keys);
    g_array_unref(writer->data);
    g_array_unref(writer->site_stacks);
}

void mp_writer_meta_text(struct mp_writer *writer, const char *key, const char *value)
{
    QUEUE(writer, MP_ROW_META_TEXT, mp_rows_text(rows, key), mp_rows_text(rows, value));
}

void mp_writer_meta_number(struct mp_writer *writer, const char *key, int64_t value)
{
    QUEUE(writer, MP_ROW_META_NUMBER, mp_rows_text(rows, key), value);
}

void mp_writer_warn(struct mp_writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct mp_rows *rows = &mp_writer_lock(writer)->rows;
    size_t count = g_hash_table_size(writer->warnings);
    if (count <= MAX_WARNINGS && g_hash_table_add(writer->warnings, g_strdup(text)))
        mp_rows_add(
            rows, MP_ROW_WARNING,
            mp_rows_text(rows, count < MAX_WARNINGS ? text : "more warnings were left out"));
    mp_writer_unlock(writer);
}

void mp_writer_add_loss(struct mp_writer *writer, enum mp_loss kind, uint64_t count)
{
    if (count > 0)
        QUEUE(writer, MP_ROW_LOSS, mp_rows_text(rows, mp_loss_name(kind)), count);
}

void mp_writer_process(struct mp_writer *writer, struct mp_process_row *row)
{
    if (!row->id)
        row->id = ++writer->last_process_id;
    QUEUE(writer, MP_ROW_PROCESS, row->id, row->pid, row->generation,
          mp_cell_nonzero(row->parent_id), mp_rows_text(rows, row->name ? row->name : ""),
          mp_rows_text(rows, row->command), mp_cell_nonzero(row->start_ns),
          mp_cell_nonzero(row->end_ns));
}

void mp_writer_thread(struct mp_writer *writer, struct mp_thread_row *row)
{
    if (!row->id)
        row->id = ++writer->last_thread_id;
    QUEUE(writer, MP_ROW_THREAD, row->id, row->process_id, row->tid,
          mp_cell_nonzero(row->parent_id), mp_rows_text(rows, row->name ? row->name : ""),
          mp_cell_nonzero(row->start_ns), mp_cell_nonzero(row->end_ns));
}

static char *module_key(const char *path, const char *build_id, int fd)
{
    struct stat file;
    if (build_id || fd < 0 || fstat(fd, &file) != 0)
        return g_strconcat(build_id ? build_id : "", " ", path, NULL);
    return g_strdup_printf("%jx:%jx:%jx:%jx.%lx %s", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                           (uintmax_t)file.st_size, (uintmax_t)file.st_mtim.tv_sec,
                           (unsigned long)file.st_mtim.tv_nsec, path);
}

uint32_t mp_writer_module(struct mp_writer *writer, const char *path, const char *build_id, int fd,
                          const struct mp_credentials *owner)
{
    build_id = build_id && build_id[0] ? build_id : NULL;
    g_autofree char *key = module_key(path, build_id, fd);
    struct mp_write_batch *batch = mp_writer_lock(writer);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->module_ids, key));
    if (!id) {
        id = writer->modules->len;
        g_array_set_size(writer->modules, id + 1);
        g_hash_table_insert(writer->module_ids, g_steal_pointer(&key), GUINT_TO_POINTER(id));
        mp_rows_add(&batch->rows, MP_ROW_MODULE, id, mp_rows_text(&batch->rows, path),
                    mp_rows_text(&batch->rows, build_id));
    }
    struct module_use *module = &g_array_index(writer->modules, struct module_use, id);
    bool still_open =
        module->users++ > 0 || g_hash_table_remove(batch->closed, GUINT_TO_POINTER(id));
    if (!still_open || (!module->has_file && fd >= 0)) {
        struct mp_opened_module opened = {id, fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                          g_strdup(path), g_strdup(build_id), *owner};
        module->has_file = opened.fd >= 0;
        g_array_append_val(batch->opened, opened);
    }
    mp_writer_unlock(writer);
    return id;
}

void mp_writer_release_module(struct mp_writer *writer, uint32_t module_id)
{
    if (!module_id || --g_array_index(writer->modules, struct module_use, module_id).users > 0)
        return;
    g_hash_table_add(mp_writer_lock(writer)->closed, GUINT_TO_POINTER(module_id));
    mp_writer_unlock(writer);
}

static struct mp_place add_label(struct mp_writer *writer, const char *module,
                                 struct mp_source_frame frame, uint64_t address)
{
    /* This key cannot clash with that of a file, which always holds a space. */
    uint32_t module_id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->module_ids, module));
    if (!module_id) {
        module_id = mp_writer_module(writer, module, NULL, -1, &(struct mp_credentials){0});
        g_hash_table_insert(writer->module_ids, g_strdup(module), GUINT_TO_POINTER(module_id));
    }
    struct mp_place place = {module_id, address};
    bool is_new;
    uint32_t id = mp_pair_ids_intern(&writer->locations, module_id, place.address, &is_new);
    if (is_new) {
        struct mp_write_batch *batch = mp_writer_lock(writer);
        g_array_append_val(batch->locations, place);
        frame.function = g_string_chunk_insert(batch->label_texts, frame.function);
        frame.file = frame.file ? g_string_chunk_insert(batch->label_texts, frame.file) : NULL;
        g_hash_table_insert(batch->labels, GUINT_TO_POINTER(id), g_memdup2(&frame, sizeof frame));
        mp_writer_unlock(writer);
    }
    return place;
}

struct mp_place mp_writer_label(struct mp_writer *writer, const char *module, const char *function,
                                uint64_t offset)
{
    return add_label(writer, module, (struct mp_source_frame){.function = function},
                     (mp_text_hash(MP_TEXT_HASH_START, function) >> 2) + offset);
}

struct mp_place mp_writer_script_line(struct mp_writer *writer, const char *module,
                                      const char *function, const char *file, unsigned line)
{
    uint64_t hash = mp_text_hash(mp_text_hash(MP_TEXT_HASH_START, file), function);
    return add_label(writer, module, (struct mp_source_frame){function, file, line},
                     (hash >> 2) + line);
}

void mp_writer_name_place(struct mp_writer *writer, struct mp_place place, const char *function)
{
    bool is_new;
    uint32_t id = mp_pair_ids_intern(&writer->locations, place.module_id, place.address, &is_new);
    struct mp_write_batch *batch = mp_writer_lock(writer);
    if (is_new)
        g_array_append_val(batch->locations, place);
    struct mp_source_frame frame = {.function =
                                        g_string_chunk_insert_const(batch->label_texts, function)};
    g_hash_table_insert(batch->labels, GUINT_TO_POINTER(id), g_memdup2(&frame, sizeof frame));
    batch->has_new_sites = true;
    mp_writer_unlock(writer);
}

static uint32_t intern_frame(struct mp_writer *writer, struct mp_write_batch *batch,
                             uint32_t caller_id, const struct mp_place *place)
{
    bool is_new;
    uint32_t location_id =
        mp_pair_ids_intern(&writer->locations, place->module_id, place->address, &is_new);
    if (is_new)
        g_array_append_vals(batch->locations, place, 1);
    uint32_t id = mp_stack_ids_intern(&writer->stacks,
                                      (struct mp_stack_link){caller_id, location_id}, &is_new);
    if (is_new)
        mp_rows_add(&batch->rows, MP_ROW_STACK, mp_cell_if(caller_id != NO_CALLER, caller_id),
                    location_id);
    return id;
}

uint32_t mp_writer_stack(struct mp_writer *writer, const struct mp_place *places, size_t count,
                         bool complete)
{
    /* Successive stacks share most of their outer frames, which then need no look-up. */
    size_t known = complete == writer->last_stack_complete ? writer->last_stack->len : 0;
    writer->last_stack_complete = complete;
    struct interned_frame *frames = (void *)g_array_set_size(writer->last_stack, count)->data;
    struct mp_write_batch *batch = mp_writer_lock(writer);
    uint32_t id = complete ? NO_CALLER : 0;
    for (size_t depth = 0; depth < count; depth++) {
        const struct mp_place *place = &places[count - 1 - depth];
        struct interned_frame *frame = &frames[depth];
        if (depth >= known || frame->place.address != place->address ||
            frame->place.module_id != place->module_id) {
            *frame = (struct interned_frame){*place, intern_frame(writer, batch, id, place)};
            known = 0;
        }
        id = frame->id;
    }
    mp_writer_unlock(writer);
    return id;
}

/* A new entry has id 0. */
static struct data_entry *find_data(struct mp_writer *writer, bool is_region,
                                    enum mp_memory_kind kind, const char *name, uint32_t stack_id)
{
    bool is_new;
    uint64_t key = (uint64_t)kind << 33 | (uint64_t)is_region << 32 | g_quark_from_string(name);
    uint32_t key_id = mp_pair_ids_intern(&writer->data_keys, stack_id, key, &is_new);
    if (is_new)
        g_array_set_size(writer->data, key_id + 1);
    return &g_array_index(writer->data, struct data_entry, key_id);
}

uint32_t mp_writer_region(struct mp_writer *writer, enum mp_memory_kind kind, const char *name,
                          uint64_t bytes)
{
    struct data_entry *region = find_data(writer, true, kind, name, 0);
    if (region->id && bytes <= region->bytes)
        return region->id;
    *region = (struct data_entry){region->id ? region->id : ++writer->last_region_id, bytes};
    QUEUE(writer, MP_ROW_REGION, region->id, mp_rows_text(rows, mp_memory_kind_name(kind)),
          mp_rows_text(rows, name ? name : ""), mp_cell_nonzero(bytes));
    return region->id;
}

static void add_site(struct mp_writer *writer, uint32_t object_id, uint32_t stack_id)
{
    g_array_set_size(writer->site_stacks, object_id);
    g_array_append_val(writer->site_stacks, stack_id);
    mp_writer_lock(writer)->has_new_sites = true;
    mp_writer_unlock(writer);
}

uint32_t mp_writer_object(struct mp_writer *writer, enum mp_memory_kind kind, const char *name,
                          uint32_t stack_id, uint64_t bytes)
{
    struct data_entry *object = find_data(writer, false, kind, name, stack_id);
    if (object->id && bytes <= object->bytes)
        return object->id;
    if (!object->id) {
        object->id = ++writer->last_object_id;
        if (stack_id)
            add_site(writer, object->id, stack_id);
    }
    object->bytes = bytes;
    QUEUE(writer, MP_ROW_OBJECT, object->id, mp_rows_text(rows, mp_memory_kind_name(kind)),
          mp_rows_text(rows, name), mp_cell_nonzero(stack_id), MP_NULL, MP_NULL,
          mp_cell_nonzero(bytes));
    return object->id;
}

/* Sizes come from the target, and a huge one must not be stored as NULL or as a negative number. */
static uint64_t size_cell(uint64_t bytes)
{
    return MIN(bytes, INT64_MAX);
}

void mp_writer_totals(struct mp_writer *writer, uint32_t object_id, uint32_t process_id,
                      const struct mp_totals *totals)
{
    if (totals->bytes >= MP_LARGE_SITE_BYTES && object_id < writer->site_stacks->len) {
        g_array_append_val(mp_writer_lock(writer)->large_sites,
                           g_array_index(writer->site_stacks, uint32_t, object_id));
        mp_writer_unlock(writer);
    }
    QUEUE(writer, MP_ROW_ALLOCATION, object_id, process_id, totals->calls, size_cell(totals->bytes),
          size_cell(totals->peak_bytes), totals->peak_blocks, size_cell(totals->live_bytes),
          totals->live_blocks);
}

uint32_t mp_writer_block(struct mp_writer *writer, const struct mp_block_row *row)
{
    uint32_t id = ++writer->last_block_id;
    QUEUE(writer, MP_ROW_BLOCK, id, row->object_id, mp_cell_nonzero(row->thread_id), row->address,
          size_cell(row->bytes), mp_cell_nonzero(row->start_ns));
    return id;
}

void mp_writer_block_type(struct mp_writer *writer, uint32_t object_id, const char *type)
{
    QUEUE(writer, MP_ROW_BLOCK_TYPE, object_id, mp_rows_text(rows, type));
}

void mp_writer_end_block(struct mp_writer *writer, uint32_t block_id, uint64_t end_ns)
{
    QUEUE(writer, MP_ROW_BLOCK_END, block_id, mp_cell_nonzero(end_ns));
}

void mp_writer_curve(struct mp_writer *writer, const struct mp_latency_curve *curve)
{
    mp_writer_meta_number(writer, "cycle_ps", llround(curve->cycle_ns * 1000));
    mp_writer_meta_number(writer, "fault_ns", llround(curve->fault_ns));
    for (enum mp_depth depth = 0; depth < MP_DEPTHS; depth++) {
        const struct mp_curve_point *level = &curve->levels[depth];
        QUEUE(writer, MP_ROW_CACHE, depth + 1, level->bytes, MP_CURVE_LINE_BYTES,
              llround(level->latency_ns * 1000), llround(level->line_ns * 1000));
    }
}

void mp_writer_page_size(struct mp_writer *writer, const struct mp_page_size_row *row)
{
    QUEUE(writer, MP_ROW_PAGE_SIZE, mp_cell_nonzero(row->object_id),
          mp_cell_nonzero(row->module_id), row->resident_bytes, row->huge_bytes);
}

void mp_writer_shape(struct mp_writer *writer, uint32_t stack_id, struct mp_access_shape shape)
{
    QUEUE(writer, MP_ROW_ACCESS_SHAPE, stack_id, mp_cell_nonzero(shape.idiom),
          mp_cell_nonzero(shape.pattern), mp_cell_nonzero(shape.stride),
          mp_cell_nonzero(shape.element_bytes));
}

void mp_writer_allocator(struct mp_writer *writer, uint32_t process_id, const char *name,
                         bool offers_huge_pages)
{
    QUEUE(writer, MP_ROW_ALLOCATOR, process_id, mp_rows_text(rows, name), offers_huge_pages);
}

void mp_writer_mark(struct mp_writer *writer, uint64_t time_ns, uint32_t thread_id,
                    const char *name)
{
    QUEUE(writer, MP_ROW_MARK, time_ns, thread_id, mp_rows_text(rows, name ? name : ""));
}

void mp_writer_shared(struct mp_writer *writer, uint64_t time_ns, const struct mp_shared_row *row)
{
    uint64_t hash = (row->start >> 12) * 31 + row->process_id;
    struct mp_shared_row *recent = &writer->recent_shared[hash % MP_RECENT_SHARED_ROWS];
    if (memcmp(recent, row, sizeof *row) == 0)
        return;
    *recent = *row;
    QUEUE(writer, MP_ROW_SHARED_MAPPING, row->process_id, row->region_id, time_ns, row->start,
          row->end, size_cell(row->memory), size_cell(row->offset));
}

void mp_writer_switches(struct mp_writer *writer, const struct mp_switch_row *row)
{
    QUEUE(writer, MP_ROW_SWITCH, row->thread_id, row->stack_id, row->voluntary, row->preempted,
          row->estimated, size_cell(row->cpu_ns), size_cell(row->wait_ns));
}

void mp_writer_sample(struct mp_writer *writer, const struct mp_sample_row *row)
{
    struct mp_queued_sample sample = {*row, 0};
    if (row->object_id < writer->site_stacks->len)
        sample.site_stack_id = g_array_index(writer->site_stacks, uint32_t, row->object_id);
    mp_writer_lock(writer);
    while (writer->batch->samples->len >= MAX_BATCH_SAMPLES)
        g_cond_wait(&writer->work_taken, &writer->lock);
    g_array_append_val(writer->batch->samples, sample);
    mp_writer_unlock(writer);
}

void mp_writer_timed(struct mp_writer *writer, const struct mp_timed_row *row)
{
    /* Unlike samples, these are not worth waiting for. */
    struct mp_write_batch *batch = mp_writer_lock(writer);
    if (batch->timed->len < MAX_BATCH_SAMPLES)
        g_array_append_vals(batch->timed, row, 1);
    mp_writer_unlock(writer);
}
