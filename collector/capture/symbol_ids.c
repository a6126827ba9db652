#include "capture/symbol_ids.h"

#include "capture/enum_names.h"
#include "language/language.h"

#include <inttypes.h>

struct mp_symbol_ids {
    GHashTable *by_key; /* a key is a table's name, and the columns that identify a row in it */
    GHashTable *homes;  /* the key of a function -> the first home of that name */
    atomic_uint last_function_id, last_file_id, last_type_id, *last_object_id;
};

struct mp_symbol_ids *mp_symbol_ids_new(atomic_uint *last_object_id)
{
    struct mp_symbol_ids *ids = g_new0(struct mp_symbol_ids, 1);
    ids->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ids->homes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ids->last_object_id = last_object_id;
    return ids;
}

void mp_symbol_ids_free(struct mp_symbol_ids *ids)
{
    g_hash_table_unref(ids->by_key);
    g_hash_table_unref(ids->homes);
    g_free(ids);
}

static bool load(struct mp_symbol_ids *ids, atomic_uint *last_id, sqlite3 *db,
                 const char *ids_and_keys)
{
    sqlite3_stmt *query;
    if (sqlite3_prepare_v2(db, ids_and_keys, -1, &query, NULL) != SQLITE_OK)
        return false;
    while (sqlite3_step(query) == SQLITE_ROW) {
        unsigned id = sqlite3_column_int64(query, 0);
        char *key = g_strdup((const char *)sqlite3_column_text(query, 1));
        if (key)
            g_hash_table_insert(ids->by_key, key, GUINT_TO_POINTER(id));
        if (id > *last_id)
            *last_id = id;
    }
    return sqlite3_finalize(query) == SQLITE_OK;
}

bool mp_symbol_ids_load(struct mp_symbol_ids *ids, sqlite3 *db)
{
    return load(ids, &ids->last_function_id, db,
                "SELECT id, 'function ' || module_id || ' ' || name FROM function") &&
           load(ids, &ids->last_file_id, db, "SELECT id, 'file ' || path FROM file") &&
           load(ids, &ids->last_type_id, db, "SELECT id, 'type ' || digest FROM type") &&
           load(ids, ids->last_object_id, db,
                "SELECT id, 'object ' || kind || ' ' || module_id || ' ' || address || ' ' || name"
                " FROM object");
}

/* Takes over key. True if the id is new. */
static bool intern(struct mp_symbol_ids *ids, atomic_uint *last_id, char *key, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(ids->by_key, key));
    if (*id) {
        g_free(key);
        return false;
    }
    *id = ++*last_id;
    g_hash_table_insert(ids->by_key, key, GUINT_TO_POINTER(*id));
    return true;
}

static char *function_key(struct mp_symbol_ids *ids, uint32_t module_id, const char *name,
                          const char *home)
{
    g_autofree char *key = g_strdup_printf("function %u %s", module_id, name);
    const char *first = home ? g_hash_table_lookup(ids->homes, key) : NULL;
    if (home && !first)
        g_hash_table_insert(ids->homes, g_strdup(key), g_strdup(home));
    return first && !g_str_equal(first, home) ? g_strconcat(key, "\n", home, NULL)
                                              : g_steal_pointer(&key);
}

void mp_symbol_ids_add_frames(struct mp_symbol_ids *ids, struct mp_rows *rows, uint32_t location_id,
                              uint32_t module_id, const GArray *frames, bool named)
{
    mp_symbol_ids_add_frames_of(ids, rows, location_id, module_id, frames, named, NULL);
}

void mp_symbol_ids_add_frames_of(struct mp_symbol_ids *ids, struct mp_rows *rows,
                                 uint32_t location_id, uint32_t module_id, const GArray *frames,
                                 bool named, const char *home)
{
    for (size_t depth = 0; depth < frames->len; depth++) {
        const struct mp_source_frame *frame = &g_array_index(frames, struct mp_source_frame, depth);
        g_autofree char *written = mp_language_source_name(frame->function);
        const char *function = written ? written : frame->function;
        uint32_t function_id, file_id = 0;
        if (intern(ids, &ids->last_function_id,
                   function_key(ids, module_id, function, depth + 1 == frames->len ? home : NULL),
                   &function_id))
            mp_rows_add(rows, MP_ROW_FUNCTION, function_id, mp_cell_nonzero(module_id),
                        mp_rows_text(rows, function), named || depth + 1 < frames->len);
        if (frame->file &&
            intern(ids, &ids->last_file_id, g_strconcat("file ", frame->file, NULL), &file_id))
            mp_rows_add(rows, MP_ROW_FILE, file_id, mp_rows_text(rows, frame->file));
        mp_rows_add(rows, MP_ROW_FRAME, location_id, depth, function_id, mp_cell_nonzero(file_id),
                    mp_cell_nonzero(frame->line));
    }
}

uint32_t mp_symbol_ids_global(struct mp_symbol_ids *ids, struct mp_rows *rows, uint32_t module_id,
                              bool thread_local, const struct mp_symbol *data)
{
    const char *kind = mp_memory_kind_name(thread_local ? MP_MEMORY_TLS : MP_MEMORY_GLOBAL);
    char *key = g_strdup_printf("object %s %u %" PRId64 " %s", kind, module_id,
                                (int64_t)data->address, data->name);
    uint32_t id;
    if (intern(ids, ids->last_object_id, key, &id))
        mp_rows_add(rows, MP_ROW_OBJECT, id, mp_rows_text(rows, kind),
                    mp_rows_text(rows, data->name), MP_NULL, module_id, data->address, data->bytes);
    return id;
}

/* A type's parts are stored before it. */
static uint64_t store_part(struct mp_symbol_ids *ids, struct mp_rows *rows,
                           const struct mp_type *part)
{
    mp_symbol_ids_type(ids, rows, part);
    return part->digest;
}

/* The digest depends on no ids, so it is the same in every capture. */
static char *digest_type(struct mp_symbol_ids *ids, struct mp_rows *rows,
                         const struct mp_type *type)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%d %" PRIu64 " %" PRIx64 " %s", type->kind, type->bytes,
                    type->element ? store_part(ids, rows, type->element) : 0, type->name);
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct mp_member *member = &type->members[i];
        g_string_append_printf(text, "\n%" PRIu64 " %u %" PRIx64 " %s", member->offset,
                               member->bits, store_part(ids, rows, member->type),
                               member->name ? member->name : "");
    }
    char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, text->str, (gssize)text->len);
    digest[2 * sizeof type->digest] = '\0';
    return digest;
}

uint32_t mp_symbol_ids_type(struct mp_symbol_ids *ids, struct mp_rows *rows,
                            const struct mp_type *type)
{
    if (type->id)
        return type->id;
    g_autofree char *digest = digest_type(ids, rows, type);
    struct mp_type *noted = (struct mp_type *)type;
    noted->digest = g_ascii_strtoull(digest, NULL, 16);
    if (!intern(ids, &ids->last_type_id, g_strconcat("type ", digest, NULL), &noted->id))
        return type->id;
    mp_rows_add(rows, MP_ROW_TYPE, type->id, type->kind, mp_rows_text(rows, type->name),
                type->bytes, type->element ? type->element->id : MP_NULL,
                mp_rows_text(rows, digest));
    for (uint32_t i = 0; i < type->member_count; i++) {
        const struct mp_member *member = &type->members[i];
        mp_rows_add(rows, MP_ROW_MEMBER, type->id, i, mp_rows_text(rows, member->name),
                    member->type->id, member->offset, member->bytes, mp_cell_nonzero(member->bits),
                    member->is_base);
    }
    return type->id;
}
