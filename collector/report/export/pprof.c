/* pprof.c: the Profile message of pprof's profile.proto, compressed with gzip.
 *
 * The fields of a message may come in any order, so each string, mapping, function and location is
 * written when it is first needed. */
#include "report/export/export.h"
#include "report/output/capture_header.h"

#include <zlib.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DURATION_NS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
};
enum { WIRE_VARINT = 0, WIRE_DELIMITED = 2, WIRE_TYPE_BITS = 3 };
enum { ID = 1 }; /* of a mapping, location or function */
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum { MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

struct pprof {
    GString *out;
    GHashTable *strings, *functions;  /* text -> number, from 1 */
    GHashTable *mappings, *locations; /* pointer -> number, from 1 */
    uint64_t period_ns;               /* 0 unless samples weigh time */
    bool has_latency;
};

static void protobuf_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void protobuf_number(GString *out, unsigned field, uint64_t value)
{
    protobuf_varint(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
    protobuf_varint(out, value);
}

/* Appends a length-delimited field (a text, a message or packed numbers), and frees bytes. */
static void protobuf_bytes_take(GString *out, unsigned field, GString *bytes)
{
    protobuf_varint(out, field << WIRE_TYPE_BITS | WIRE_DELIMITED);
    protobuf_varint(out, bytes->len);
    g_string_append_len(out, bytes->str, (gssize)bytes->len);
    g_string_free(bytes, true);
}

static uint64_t find_number(GHashTable *table, const void *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
}

static uint64_t assign_number(GHashTable *table, const void *key)
{
    guint number = g_hash_table_size(table) + 1;
    g_hash_table_insert(table, (void *)key, GUINT_TO_POINTER(number));
    return number;
}

/* Escaped, because pprof prints its strings to the terminal as they are. */
static uint64_t string_index(struct pprof *self, const char *text)
{
    uint64_t number = find_number(self->strings, text);
    if (number)
        return number - 1;
    GString *escaped = g_string_new(NULL);
    mp_terminal_escape(escaped, text);
    protobuf_bytes_take(self->out, PROFILE_STRING, escaped);
    return assign_number(self->strings, g_strdup(text)) - 1;
}

static uint64_t mapping_id(struct pprof *self, const struct mp_module *module)
{
    uint64_t id = find_number(self->mappings, module);
    if (id || !module)
        return id;
    id = assign_number(self->mappings, module);
    GString *mapping = g_string_new(NULL);
    protobuf_number(mapping, ID, id);
    protobuf_number(mapping, MAPPING_LIMIT, INT64_MAX); /* addresses are link-time ones */
    protobuf_number(mapping, MAPPING_FILE, string_index(self, module->path));
    /* These flags stop pprof from symbolizing again, perhaps with the wrong build. */
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        protobuf_number(mapping, flag, true);
    protobuf_bytes_take(self->out, PROFILE_MAPPING, mapping);
    return id;
}

static uint64_t function_id(struct pprof *self, const struct mp_frame *frame)
{
    const char *file = frame->file ? frame->file : "";
    g_autofree char *key = g_strdup_printf("%u %s", frame->function->id, file);
    uint64_t id = find_number(self->functions, key);
    if (id)
        return id;
    id = assign_number(self->functions, g_steal_pointer(&key));
    GString *function = g_string_new(NULL);
    protobuf_number(function, ID, id);
    protobuf_number(function, FUNCTION_NAME, string_index(self, frame->function->name));
    protobuf_number(function, FUNCTION_FILE, string_index(self, file));
    protobuf_bytes_take(self->out, PROFILE_FUNCTION, function);
    return id;
}

static uint64_t location_id(struct pprof *self, const struct mp_location *place)
{
    uint64_t id = find_number(self->locations, place);
    if (id)
        return id;
    id = assign_number(self->locations, place);
    GString *location = g_string_new(NULL);
    protobuf_number(location, ID, id);
    protobuf_number(location, LOCATION_MAPPING,
                    mapping_id(self, mp_location_outermost(place)->function->module));
    protobuf_number(location, LOCATION_ADDRESS, place->address);
    for (size_t i = 0; i < place->frame_count; i++) {
        GString *line = g_string_new(NULL);
        protobuf_number(line, LINE_FUNCTION, function_id(self, &place->frames[i]));
        protobuf_number(line, LINE_NUMBER, place->frames[i].line);
        protobuf_bytes_take(location, LOCATION_LINE, line);
    }
    protobuf_bytes_take(self->out, PROFILE_LOCATION, location);
    return id;
}

static void add_label(struct pprof *self, GString *sample, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    GString *label = g_string_new(NULL);
    protobuf_number(label, LABEL_KEY, string_index(self, key));
    protobuf_number(label, LABEL_TEXT, string_index(self, text));
    protobuf_bytes_take(sample, SAMPLE_LABEL, label);
}

static void add_labels(struct pprof *self, GString *sample, const struct mp_export_group *group)
{
    g_autofree char *pid = g_strdup_printf("%d", group->thread->process->pid);
    g_autofree char *tid = g_strdup_printf("%d", group->thread->tid);
    add_label(self, sample, "object", group->site ? group->site->name : NULL);
    add_label(self, sample, "kind", group->site ? mp_memory_kind_name(group->site->kind) : NULL);
    add_label(self, sample, "field", group->field);
    add_label(self, sample, "thread", group->thread->name);
    add_label(self, sample, "pid", pid);
    add_label(self, sample, "tid", tid);
    add_label(self, sample, "resolution", mp_resolution_names[group->resolution]);
}

static void add_sample(struct pprof *self, const struct mp_export_group *group)
{
    GString *sample = g_string_new(NULL), *ids = g_string_new(NULL), *values = g_string_new(NULL);
    for (const struct mp_stack *stack = group->stack; stack; stack = stack->caller)
        protobuf_varint(ids, location_id(self, stack->location));
    protobuf_bytes_take(sample, SAMPLE_LOCATIONS, ids);
    protobuf_varint(values, group->samples);
    if (self->period_ns)
        protobuf_varint(values, group->samples * self->period_ns);
    if (self->has_latency)
        protobuf_varint(values, group->latency_cycles);
    protobuf_bytes_take(sample, SAMPLE_VALUES, values);
    add_labels(self, sample, group);
    protobuf_bytes_take(self->out, PROFILE_SAMPLE, sample);
}

static void add_type(struct pprof *self, unsigned field, const char *name, const char *unit)
{
    GString *type = g_string_new(NULL);
    protobuf_number(type, TYPE_NAME, string_index(self, name));
    protobuf_number(type, TYPE_UNIT, string_index(self, unit));
    protobuf_bytes_take(self->out, field, type);
}

/* pprof shows the last type of value unless told otherwise. */
static void add_header(struct pprof *self, const struct mp_export *export)
{
    const struct mp_query *query = export->query;
    string_index(self, ""); /* the format requires string 0 to be empty */
    add_type(self, PROFILE_SAMPLE_TYPE, "samples", "count");
    if (self->period_ns) {
        add_type(self, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
        add_type(self, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
        protobuf_number(self->out, PROFILE_PERIOD, self->period_ns);
    }
    if (self->has_latency)
        add_type(self, PROFILE_SAMPLE_TYPE, "latency", "cycles");
    const struct mp_fact *start = mp_profile_fact(query->profile, "start_ns");
    const struct mp_fact *end = mp_profile_fact(query->profile, "end_ns");
    if (start && end && end->number > start->number)
        protobuf_number(self->out, PROFILE_DURATION_NS, (uint64_t)end->number - start->number);
    g_autofree char *source = g_strdup_printf("memprof, %s source", query->source);
    protobuf_number(self->out, PROFILE_COMMENT, string_index(self, source));
    g_autofree char *command = mp_command_line(query->profile, export->show_arguments);
    if (command)
        protobuf_number(self->out, PROFILE_COMMENT, string_index(self, command));
    for (size_t i = 0; i < query->warnings->len; i++)
        protobuf_number(self->out, PROFILE_COMMENT, string_index(self, query->warnings->pdata[i]));
}

/* pprof titles a profile after its first mapping, so that must be the program's. NULL if the stacks
 * hold only libraries. */
static const struct mp_module *find_program(const GPtrArray *groups)
{
    for (size_t i = groups->len; i-- > 0;) {
        const struct mp_export_group *group = groups->pdata[i];
        for (const struct mp_stack *stack = group->stack; stack; stack = stack->caller) {
            const struct mp_module *module = stack->location->frames->function->module;
            if (module && *module->name != '[' && !strstr(module->name, ".so"))
                return module;
        }
    }
    return NULL;
}

static void write_compressed(const GString *bytes, FILE *out)
{
    enum { GZIP_WRAPPER = 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (Bytef *)bytes->str, .avail_in = bytes->len};
    if (bytes->len > UINT_MAX ||
        deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        fwrite(bytes->str, 1, bytes->len, out); /* pprof also reads an uncompressed file */
        return;
    }
    for (int status = Z_OK; status == Z_OK;) {
        Bytef chunk[BUFSIZ];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof chunk - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

void mp_export_pprof(const struct mp_export *export, FILE *out)
{
    const struct mp_query *query = export->query;
    int64_t hz = mp_profile_number(query->profile, "frequency_hz", 0);
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) locations = g_hash_table_new(NULL, NULL);
    struct pprof self = {bytes,    strings,   functions,
                         mappings, locations, .has_latency = mp_query_weighs_latency(query)};
    if (query->kind == MP_SAMPLES_TIME && hz > 0)
        self.period_ns = UINT64_C(1000000000) / hz;
    add_header(&self, export);
    mapping_id(&self, find_program(export->groups));
    for (size_t i = 0; i < export->groups->len; i++)
        add_sample(&self, export->groups->pdata[i]);
    write_compressed(bytes, out);
}
