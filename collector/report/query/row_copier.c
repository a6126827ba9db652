#include "report/query/row_copier.h"

#include "capture/schema.h"
#include "util/id_array.h"

#include <string.h>

#define KEEP_LARGER "UPDATE SET bytes = excluded.bytes WHERE excluded.bytes > coalesce(bytes, 0)"

/* Without a build id, one path may have held two builds, with other code at the same address. */
#define NAMES_IF_BUILD_IS_UNKNOWN                                                                  \
    "(SELECT group_concat(f.name || ':' || coalesce(r.line, '')) FROM module m"                    \
    " JOIN frame r ON r.location_id = s.id JOIN function f ON f.id = r.function_id"                \
    " WHERE m.id = s.module_id AND m.build_id ISNULL)"

/* Tables with a rule are copied first, each after those that it refers to. */
static const struct copy_rule {
    const char *table;
    /* Rows that agree in these columns, and meet the condition, become one. */
    const char *identity, *condition;
    const char *on_conflict; /* otherwise the earlier row stays */
    const char *salted;      /* a column that is unique only within a host */
    bool keeps_ids;
    bool only_for_new; /* skip rows whose first column refers to an earlier capture's row */
} rules[] = {
    {"loss", .on_conflict = "UPDATE SET count = count + excluded.count"},
    {"cpu", .on_conflict = "UPDATE SET node = -1 WHERE node != excluded.node", .keeps_ids = true},
    {"module", .identity = "coalesce(build_id, path)",
     .on_conflict = "UPDATE SET modified_ns = NULL"
                    " WHERE build_id ISNULL AND modified_ns IS NOT excluded.modified_ns"},
    {"file", .identity = "path"},
    {"function", .identity = "module_id, name"},
    {"location", .identity = "module_id, address, " NAMES_IF_BUILD_IS_UNKNOWN,
     .condition = "module_id NOTNULL"},
    {"frame", .only_for_new = true},
    {"stack", .identity = "caller_id, location_id"},
    {"region", .identity = "kind, name", .on_conflict = KEEP_LARGER},
    {"object", .identity = "kind, name, stack_id, module_id, address", .on_conflict = KEEP_LARGER},
    {"block_type", .on_conflict = "UPDATE SET blocks = blocks + excluded.blocks"},
    {"type", .identity = "digest"},
    {"shared_mapping", .salted = "memory"},
};

struct renumbering {
    uint32_t id, new_id;
};

struct target_table {
    const char *name; /* interned */
    struct copy_rule rule;
    GPtrArray *columns;
    int64_t last_id, earlier_ids; /* in the target: now, and before the current capture */
    /* Where the rule has an identity. */
    GHashTable *ids;      /* identity -> id */
    GArray *renumberings; /* an id array, for the current capture */
};

struct mp_row_copier {
    struct mp_reader *target;
    GPtrArray *tables;
};

struct copied_column {
    const struct target_table *refers_to; /* may be NULL */
    bool is_instant, is_salted;
};

/* One table of one capture. Its query gives the columns to copy, then whether the condition holds,
 * then the identity. */
struct table_copy {
    struct target_table *table;
    struct mp_host_shift host;
    GArray *columns;
    int copied_columns;
    bool has_id; /* as the first column */
    sqlite3_stmt *insert;
    GString *identity;
    bool failed;
};

static struct target_table *find_table(const struct mp_row_copier *copier, const char *name)
{
    for (size_t i = 0; i < copier->tables->len; i++) {
        struct target_table *table = copier->tables->pdata[i];
        if (strcmp(table->name, name) == 0)
            return table;
    }
    return NULL;
}

/* 0 stays 0, and is also what a reference that leads nowhere becomes. */
static int64_t renumber(const struct target_table *table, int64_t id)
{
    if (!table->ids)
        return id > 0 && id <= UINT32_MAX ? table->earlier_ids + id : 0;
    const struct renumbering *found = mp_id_array_find(table->renumberings, id);
    return found ? found->new_id : 0;
}

static int64_t translate(const struct table_copy *copy, int index, sqlite3_value *value)
{
    const struct copied_column *column = &g_array_index(copy->columns, struct copied_column, index);
    int64_t number = sqlite3_value_int64(value);
    if (column->refers_to)
        return renumber(column->refers_to, number);
    uint64_t added = column->is_salted ? copy->host.salt : 0;
    added += column->is_instant && number ? copy->host.shift_ns : 0;
    return (int64_t)((uint64_t)number + added);
}

static const char *format_identity(struct table_copy *copy, sqlite3_stmt *row)
{
    GString *identity = g_string_truncate(copy->identity, 0);
    for (int i = copy->copied_columns + 1; i < (int)copy->columns->len; i++) {
        sqlite3_value *value = sqlite3_column_value(row, i);
        char number[24];
        bool is_number = sqlite3_value_type(value) == SQLITE_INTEGER;
        if (is_number)
            sqlite3_snprintf(sizeof number, number, "%llx", translate(copy, i, value));
        const char *text = is_number ? number : (const char *)sqlite3_value_text(value);
        if (text)
            g_string_append(g_string_append_c(identity, '='), text);
        g_string_append_c(identity, '\x1f');
    }
    return identity->str;
}

static int64_t choose_id(struct table_copy *copy, sqlite3_stmt *row)
{
    struct target_table *table = copy->table;
    int64_t id = sqlite3_column_int64(row, 0);
    if (!table->ids) {
        table->last_id = MAX(table->last_id, renumber(table, id));
        return renumber(table, id);
    }
    bool joins = sqlite3_column_int(row, copy->copied_columns);
    const char *identity = joins ? format_identity(copy, row) : NULL;
    uint32_t new_id = joins ? GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, identity)) : 0;
    if (new_id == 0) {
        new_id = ++table->last_id;
        if (joins)
            g_hash_table_insert(table->ids, g_strdup(identity), GUINT_TO_POINTER(new_id));
    }
    struct renumbering *renumbering = mp_id_array_add(table->renumberings, id);
    if (renumbering)
        renumbering->new_id = new_id;
    return new_id;
}

static bool is_of_earlier_capture(const struct table_copy *copy, sqlite3_stmt *row)
{
    const struct target_table *owner =
        g_array_index(copy->columns, struct copied_column, 0).refers_to;
    return owner && renumber(owner, sqlite3_column_int64(row, 0)) <= owner->earlier_ids;
}

static bool copy_row(sqlite3_stmt *row, void *context)
{
    struct table_copy *copy = context;
    if (copy->table->rule.only_for_new && is_of_earlier_capture(copy, row))
        return true;
    for (int i = 0; i < copy->copied_columns; i++) {
        sqlite3_value *value = sqlite3_column_value(row, i);
        if (sqlite3_value_type(value) == SQLITE_INTEGER)
            sqlite3_bind_int64(copy->insert, i + 1, translate(copy, i, value));
        else
            sqlite3_bind_value(copy->insert, i + 1, value);
    }
    /* Last, so that a damaged row cannot be its own caller. */
    if (copy->has_id)
        sqlite3_bind_int64(copy->insert, 1, choose_id(copy, row));
    sqlite3_step(copy->insert);
    copy->failed = sqlite3_reset(copy->insert) != SQLITE_OK;
    return !copy->failed;
}

static struct copied_column describe_column(const struct mp_row_copier *copier,
                                            const struct target_table *table, const char *name)
{
    static const char *const own[] = {"parent_id", "caller_id", NULL};
    static const char *const instants[] = {"time_ns", "start_ns", "end_ns", NULL};
    if (!g_str_has_suffix(name, "_id"))
        return (struct copied_column){.is_instant = g_strv_contains(instants, name),
                                      .is_salted = g_strcmp0(table->rule.salted, name) == 0};
    if (g_str_has_suffix(name, "_type_id"))
        name = "type_id";
    g_autofree char *other = g_strndup(name, strlen(name) - strlen("_id"));
    return (struct copied_column){
        .refers_to = g_strv_contains(own, name) ? table : find_table(copier, other)};
}

static bool take_name(sqlite3_stmt *row, void *names)
{
    g_ptr_array_add(names, g_strdup((const char *)sqlite3_column_text(row, 0)));
    return true;
}

static bool list_columns(struct mp_reader *reader, const char *table, GPtrArray *names,
                         struct mp_error *err)
{
    g_autofree char *sql = g_strdup_printf("SELECT name FROM pragma_table_info('%s')", table);
    return mp_reader_each(reader, sql, take_name, names, err);
}

static bool copy_rows(const struct mp_row_copier *copier, struct table_copy *copy,
                      struct mp_reader *source, const char *names, struct mp_error *err)
{
    const struct target_table *table = copy->table;
    const struct copy_rule *rule = &table->rule;
    /* What tells a page's node, or makes it stale, differs from capture to capture. */
    g_autoptr(GString) values = g_string_new(names);
    g_string_replace(values, "\"page_node\"", MP_PAGE_NODE_SQL " AS page_node", 1);
    g_autofree char *select = g_strdup_printf(
        "SELECT %s, %s, %s FROM \"%s\" s %s", values->str, rule->condition ? rule->condition : "1",
        rule->identity ? rule->identity : "1", table->name, copy->has_id ? "ORDER BY id" : "");
    sqlite3_stmt *query = mp_reader_prepare(source, select, err);
    if (!query)
        return false;
    for (int i = 0; i < sqlite3_column_count(query); i++) {
        struct copied_column column = describe_column(copier, table, sqlite3_column_name(query, i));
        g_array_append_val(copy->columns, column);
    }
    sqlite3_finalize(query);

    g_autoptr(GString) insert = g_string_new(NULL);
    g_string_printf(insert, "INSERT OR IGNORE INTO \"%s\" (%s) VALUES (?", table->name, names);
    for (int i = 1; i < copy->copied_columns; i++)
        g_string_append(insert, ", ?");
    g_string_append_printf(insert, ")%s%s", rule->on_conflict ? " ON CONFLICT DO " : "",
                           rule->on_conflict ? rule->on_conflict : "");
    copy->insert = mp_reader_prepare(copier->target, insert->str, err);
    bool good = copy->insert && mp_reader_each(source, select, copy_row, copy, err) &&
                (!copy->failed || mp_reader_fail(copier->target, err));
    sqlite3_finalize(copy->insert);
    return good;
}

/* An older capture may lack a table or a column. */
static bool copy_table(const struct mp_row_copier *copier, struct target_table *table,
                       struct mp_reader *source, struct mp_host_shift host, struct mp_error *err)
{
    g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
    if (!list_columns(source, table->name, present, err))
        return false;
    g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct copied_column));
    g_autoptr(GString) identity = g_string_new(NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    struct table_copy copy = {
        .table = table, .host = host, .columns = columns, .identity = identity};
    for (size_t i = 0; i < table->columns->len; i++) {
        const char *name = table->columns->pdata[i];
        if (g_ptr_array_find_with_equal_func(present, name, g_str_equal, NULL))
            g_string_append_printf(names, "%s\"%s\"", copy.copied_columns++ ? ", " : "", name);
    }
    copy.has_id = g_str_has_prefix(names->str, "\"id\"") && !table->rule.keeps_ids;
    return names->len == 0 || copy_rows(copier, &copy, source, names->str, err);
}

bool mp_row_copier_copy(struct mp_row_copier *copier, struct mp_reader *source,
                        struct mp_host_shift host, struct mp_error *err)
{
    for (size_t i = 0; i < copier->tables->len; i++) {
        struct target_table *table = copier->tables->pdata[i];
        table->earlier_ids = table->last_id;
        g_array_set_size(table->renumberings, 0);
    }
    for (size_t i = 0; i < copier->tables->len; i++) {
        if (!copy_table(copier, copier->tables->pdata[i], source, host, err))
            return false;
    }
    return true;
}

static void free_table(void *data)
{
    struct target_table *table = data;
    g_clear_pointer(&table->ids, g_hash_table_unref);
    g_array_unref(table->renumberings);
    g_ptr_array_unref(table->columns);
    g_free(table);
}

static bool add_table(struct mp_row_copier *copier, struct copy_rule rule, struct mp_error *err)
{
    struct target_table *table = g_new(struct target_table, 1);
    *table = (struct target_table){
        .name = g_intern_string(rule.table),
        .rule = rule,
        .columns = g_ptr_array_new_with_free_func(g_free),
        .ids = rule.identity ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) : NULL,
        .renumberings = mp_id_array_new(sizeof(struct renumbering)),
    };
    g_ptr_array_add(copier->tables, table);
    return list_columns(copier->target, table->name, table->columns, err);
}

struct mp_row_copier *mp_row_copier_new(struct mp_reader *target, struct mp_error *err)
{
    struct mp_row_copier *copier = g_new(struct mp_row_copier, 1);
    *copier = (struct mp_row_copier){target, g_ptr_array_new_with_free_func(free_table)};
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool good = mp_reader_each(target, "SELECT name FROM sqlite_schema WHERE type = 'table'",
                               take_name, names, err);
    for (size_t i = 0; good && i < G_N_ELEMENTS(rules); i++)
        good = add_table(copier, rules[i], err);
    for (size_t i = 0; good && i < names->len; i++) {
        if (!find_table(copier, names->pdata[i]))
            good = add_table(copier, (struct copy_rule){.table = names->pdata[i]}, err);
    }
    if (good)
        return copier;
    mp_row_copier_free(copier);
    return NULL;
}

void mp_row_copier_free(struct mp_row_copier *copier)
{
    if (!copier)
        return;
    g_ptr_array_unref(copier->tables);
    g_free(copier);
}
