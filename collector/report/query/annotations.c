#include "report/query/annotations.h"

#include "capture/reader.h"

#define MOST_BYTES (INT64_C(1) << 47)

struct stored_type {
    struct mp_type type;
    GArray *members;
    int nesting;
};

struct mp_annotations {
    struct mp_query *query;
    GHashTable *by_digest, *types;            /* to types; the latter from ids */
    struct mp_number_map *objects;            /* from ids to types */
    GArray *locations;                        /* an id array of struct mp_annotation */
    const struct mp_annotation **of_location; /* by mp_location_slot */
};

static int64_t number(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column);
}

static int64_t number_or(sqlite3_stmt *row, int column, int64_t fallback)
{
    return sqlite3_column_type(row, column) == SQLITE_INTEGER ? number(row, column) : fallback;
}

static uint64_t size_at(sqlite3_stmt *row, int column)
{
    return CLAMP(number(row, column), 0, MOST_BYTES);
}

static char *text_at(struct mp_annotations *self, sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? g_string_chunk_insert_const(self->query->strings, valid) : NULL;
}

static struct stored_type *type_at(const struct mp_annotations *self, sqlite3_stmt *row, int column)
{
    return g_hash_table_lookup(self->types, GUINT_TO_POINTER(number(row, column)));
}

/* Only finished types can be parts, so even a damaged capture yields no cycle. */
static const struct mp_type *take_part(struct stored_type *whole, const struct stored_type *part)
{
    if (!part || part == whole || part->nesting >= MP_TYPE_MAX_NESTING)
        return NULL;
    whole->nesting = MAX(whole->nesting, part->nesting + 1);
    return &part->type;
}

static const char types_sql[] =
    "SELECT t.id, digest, kind, t.name, t.bytes, element_type_id,"
    " m.type_id, m.name, m.offset, m.bytes, m.bits, m.is_base"
    " FROM type t LEFT JOIN member m ON m.owner_type_id = t.id ORDER BY t.id, m.position";

struct type_loader {
    struct mp_annotations *self;
    int64_t id;
    struct stored_type *open; /* NULL if the present id repeats an earlier type */
};

static struct stored_type *begin_type(struct mp_annotations *self, sqlite3_stmt *row)
{
    char *digest = text_at(self, row, 1);
    const char *name = text_at(self, row, 3);
    struct stored_type *stored = g_hash_table_lookup(self->by_digest, digest);
    bool is_new = !stored;
    if (is_new) {
        stored = MP_QUERY_NEW0(self->query, struct stored_type, 1);
        stored->type = (struct mp_type){.id = number(row, 0),
                                        .kind = number(row, 2),
                                        .name = name ? name : "?",
                                        .bytes = size_at(row, 4)};
        const struct mp_type *element = take_part(stored, type_at(self, row, 5));
        stored->type.element = element && element->bytes ? element : NULL;
        if (!stored->type.element)
            stored->type.bytes = MAX(stored->type.bytes, 1);
        stored->members = mp_query_new_array(self->query, sizeof(struct mp_member));
        g_hash_table_insert(self->by_digest, digest, stored);
    }
    g_hash_table_insert(self->types, GUINT_TO_POINTER(number(row, 0)), stored);
    return is_new ? stored : NULL;
}

static bool load_type(sqlite3_stmt *row, void *context)
{
    struct type_loader *loader = context;
    if (number(row, 0) != loader->id)
        loader->open = begin_type(loader->self, row);
    loader->id = number(row, 0);
    struct stored_type *stored = loader->open;
    const struct mp_type *part = stored ? take_part(stored, type_at(loader->self, row, 6)) : NULL;
    if (!part)
        return true;
    struct mp_member member = {.name = text_at(loader->self, row, 7),
                               .type = part,
                               .offset = size_at(row, 8),
                               .bytes = size_at(row, 9),
                               .bits = number(row, 10),
                               .is_base = number(row, 11)};
    g_array_append_val(stored->members, member);
    stored->type.members = (void *)stored->members->data;
    stored->type.member_count = stored->members->len;
    return true;
}

static bool load_object(sqlite3_stmt *row, void *context)
{
    struct mp_annotations *self = context;
    const struct stored_type *stored = type_at(self, row, 1);
    if (stored)
        mp_number_map_set(self->objects, (uint32_t)number(row, 0), (uintptr_t)&stored->type);
    return true;
}

static bool load_instruction(sqlite3_stmt *row, void *context)
{
    struct mp_annotations *self = context;
    struct mp_annotation *annotation = mp_id_array_add(self->locations, number(row, 0));
    if (!annotation)
        return true;
    const struct stored_type *stored = type_at(self, row, 5);
    annotation->base_register = (int)number_or(row, 1, MP_NO_REGISTER);
    annotation->displacement = number(row, 2);
    annotation->indexed = number(row, 3);
    annotation->spins = number(row, 4);
    annotation->type = stored ? mp_type_element(&stored->type) : NULL;
    annotation->type_offset = stored ? CLAMP(number_or(row, 6, -1), -1, MOST_BYTES) : -1;
    return true;
}

static bool load_neighbour(sqlite3_stmt *row, void *context)
{
    struct mp_annotations *self = context;
    struct mp_annotation *annotation = mp_id_array_find(self->locations, number(row, 0));
    struct mp_adjacent_access neighbour = {(int16_t)number(row, 1), (uint16_t)number(row, 2),
                                           number(row, 3)};
    if (!annotation)
        return true;
    if (neighbour.direction == MP_NEXT_ROUND) {
        annotation->step_bytes = neighbour.offset;
        return true;
    }
    if (!annotation->neighbours)
        annotation->neighbours = mp_query_new_array(self->query, sizeof neighbour);
    g_array_append_val(annotation->neighbours, neighbour);
    return true;
}

static void index_locations(struct mp_annotations *self)
{
    GArray *all = self->query->profile->locations;
    self->of_location = MP_QUERY_NEW0(self->query, const struct mp_annotation *, all->len + 1);
    for (guint i = 0; i < self->locations->len; i++) {
        const struct mp_annotation *annotation =
            &g_array_index(self->locations, struct mp_annotation, i);
        const struct mp_location *location = mp_id_array_find(all, annotation->id);
        if (location)
            self->of_location[mp_location_slot(self->query->profile, location)] = annotation;
    }
}

static void *load_annotations(struct mp_query *query, struct mp_error *err)
{
    struct mp_annotations *self = MP_QUERY_NEW0(query, struct mp_annotations, 1);
    *self = (struct mp_annotations){.query = query,
                                    .by_digest = mp_query_new_table(query),
                                    .types = mp_query_new_table(query),
                                    .objects = mp_query_new_map(query),
                                    .locations =
                                        mp_query_new_array(query, sizeof(struct mp_annotation))};
    struct mp_reader *reader = query->profile->reader;
    bool loaded =
        mp_reader_each(reader, types_sql, load_type, &(struct type_loader){.self = self}, err) &&
        mp_reader_each(reader, "SELECT object_id, type_id FROM object_type", load_object, self,
                       err) &&
        mp_reader_each(reader,
                       "SELECT location_id, base_register, displacement, has_index, spins, type_id,"
                       " type_offset FROM instruction ORDER BY location_id",
                       load_instruction, self, err) &&
        mp_reader_each(reader, "SELECT location_id, offset, size, direction FROM nearby_access",
                       load_neighbour, self, err);
    index_locations(self);
    return loaded ? self : NULL;
}

const struct mp_annotations *mp_annotations_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, load_annotations, err);
}

const struct mp_type *mp_annotations_of_object(const struct mp_annotations *annotations,
                                               const struct mp_object *object)
{
    return object ? (void *)mp_number_map_get(annotations->objects, object->id) : NULL;
}

const struct mp_annotation *mp_annotations_of_location(const struct mp_annotations *annotations,
                                                       const struct mp_location *location)
{
    return annotations->of_location[mp_location_slot(annotations->query->profile, location)];
}

const struct mp_annotation *mp_annotations_of_access(const struct mp_annotations *annotations,
                                                     const struct mp_sample *sample)
{
    const struct mp_annotation *found =
        mp_annotations_of_location(annotations, sample->stack->location);
    const struct mp_access *access = &sample->access;
    if (!found || found->base_register != access->base_register)
        return NULL;
    /* Without a base, a sample's displacement is not stored. */
    bool is_same = access->base_register == MP_NO_REGISTER
                       ? access->size_bytes > 0
                       : found->displacement == access->displacement;
    return is_same ? found : NULL;
}

bool mp_annotations_writes(const struct mp_annotations *annotations, const struct mp_sample *sample)
{
    const struct mp_annotation *code =
        mp_annotations_of_location(annotations, sample->stack->location);
    unsigned directions = sample->access.direction;
    for (guint i = 0; code && code->neighbours && i < code->neighbours->len; i++)
        directions |= g_array_index(code->neighbours, struct mp_adjacent_access, i).direction;
    return directions & MP_DIRECTION_STORE;
}
