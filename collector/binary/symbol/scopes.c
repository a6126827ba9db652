#include "binary/symbol/scopes.h"

#include "binary/symbol/demangle.h"
#include "binary/symbol/line_program.h"
#include "binary/symbol/spans.h"
#include "binary/symbol/unit_index.h"

#include <dwarf.h>
#include <string.h>

/* These bound the work that damaged or hostile DWARF can cause. */
enum { MAX_REFERENCES = 16, MAX_QUALIFIERS = 32 };

struct indexed_unit {
    Dwarf_Die die;
    struct mp_unit_index *index;
    struct mp_line_program *lines; /* NULL where libdw must be asked */
    bool qualifies_names, fortran;
};

struct mp_scopes {
    /* The keys of the two tables are the addresses of DIEs. */
    GHashTable *units;
    GHashTable *names;
    struct mp_debug *debug;
    struct mp_unit_table *table;
    GStringChunk *paths;
};

static void free_unit(void *pointer)
{
    struct indexed_unit *unit = pointer;
    mp_unit_index_close(unit->index);
    mp_line_program_close(unit->lines);
    g_free(unit);
}

static struct indexed_unit *unit_for(struct mp_scopes *scopes, Dwarf_Die *die)
{
    struct indexed_unit *unit = g_hash_table_lookup(scopes->units, die->addr);
    if (!unit) {
        int language = mp_unit_table_language(scopes->table, die);
        unit = g_new0(struct indexed_unit, 1);
        unit->die = *die;
        unit->index = mp_unit_index_open(die, language);
        if (dwarf_cu_getdwarf(die->cu) == mp_debug_dwarf(scopes->debug))
            unit->lines = mp_line_program_open(mp_debug_sections(scopes->debug), die);
        unit->fortran = mp_dwarf_language_is_fortran(language);
        unit->qualifies_names = mp_dwarf_language_qualifies_names(language);
        g_hash_table_insert(scopes->units, die->addr, unit);
    }
    return unit;
}

static struct indexed_unit *unit_of(struct mp_scopes *scopes, Dwarf_Die *die)
{
    Dwarf_Die unit_die;
    return dwarf_diecu(die, &unit_die, NULL, NULL) ? unit_for(scopes, &unit_die) : NULL;
}

struct mp_scopes *mp_scopes_open(struct mp_debug *debug)
{
    struct mp_scopes *scopes = g_new0(struct mp_scopes, 1);
    scopes->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
    scopes->names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    scopes->debug = debug;
    scopes->table = mp_unit_table_open(debug);
    scopes->paths = g_string_chunk_new(4096);
    return scopes;
}

void mp_scopes_close(struct mp_scopes *scopes)
{
    if (!scopes)
        return;
    g_hash_table_unref(scopes->units);
    g_hash_table_unref(scopes->names);
    mp_unit_table_close(scopes->table);
    g_string_chunk_free(scopes->paths);
    g_free(scopes);
}

struct mp_unit_table *mp_scopes_units(const struct mp_scopes *scopes)
{
    return scopes->table;
}

bool mp_scopes_follow(struct mp_scopes *scopes, Dwarf_Attribute *reference, Dwarf_Die *die)
{
    return mp_unit_table_follow(scopes->table, reference, die);
}

static void go_to_declaration(Dwarf_Die *die)
{
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if (!mp_die_follow(die, DW_AT_abstract_origin) && !mp_die_follow(die, DW_AT_specification))
            return;
    }
}

static bool go_to_parent(struct mp_scopes *scopes, Dwarf_Die *die)
{
    go_to_declaration(die);
    struct indexed_unit *unit = unit_of(scopes, die);
    if (!unit || !mp_unit_index_go_to_parent(unit->index, die))
        return false;
    /* A class that is defined in a type unit may be only a signature here, without a name. */
    Dwarf_Attribute signature;
    mp_scopes_follow(scopes, dwarf_attr(die, DW_AT_signature, &signature), die);
    return true;
}

/* GCC gives no mangled name to what is private to a file, such as a lambda. */
static char *qualified_name(struct mp_scopes *scopes, Dwarf_Die die)
{
    GString *name = g_string_new(NULL);
    for (int i = 0; i < MAX_QUALIFIERS; i++) {
        const char *mangled = mp_die_mangled_name(&die);
        const char *plain = dwarf_diename(&die);
        if (!plain)
            plain = dwarf_tag(&die) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
        g_autofree char *part = mp_demangle(mangled ? mangled : plain);
        g_string_prepend(name, i > 0 ? "::" : "");
        g_string_prepend(name, part);
        /* An OpenMP region's name starts with its function's. */
        if (mangled || strstr(part, "._omp_fn.") || !go_to_parent(scopes, &die))
            break;
    }
    return g_string_free(name, FALSE);
}

const char *mp_scopes_function_name(struct mp_scopes *scopes, Dwarf_Die function)
{
    mp_die_follow(&function, DW_AT_abstract_origin);
    char *name = g_hash_table_lookup(scopes->names, function.addr);
    if (!name && (dwarf_diename(&function) || mp_die_mangled_name(&function))) {
        name = qualified_name(scopes, function);
        g_hash_table_insert(scopes->names, function.addr, name);
    }
    return name;
}

static const char *full_path(struct mp_scopes *scopes, struct indexed_unit *unit, const char *file)
{
    if (!file || g_path_is_absolute(file))
        return file;
    Dwarf_Attribute attribute;
    const char *folder =
        dwarf_formstring(dwarf_attr_integrate(&unit->die, DW_AT_comp_dir, &attribute));
    if (!folder || !g_path_is_absolute(folder))
        return file;
    g_autofree char *path = g_canonicalize_filename(file, folder);
    return g_string_chunk_insert_const(scopes->paths, path);
}

const char *mp_scopes_path(struct mp_scopes *scopes, Dwarf_Die *die, const char *file)
{
    struct indexed_unit *unit = unit_of(scopes, die);
    return unit ? full_path(scopes, unit, file) : file;
}

static const char *file_of(struct mp_scopes *scopes, struct indexed_unit *unit, uint64_t number)
{
    const char *file = unit->lines ? mp_line_program_file(unit->lines, number) : NULL;
    Dwarf_Files *files;
    if (!file && dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        file = dwarf_filesrc(files, number, NULL, NULL);
    return full_path(scopes, unit, file);
}

const char *mp_scopes_file(struct mp_scopes *scopes, Dwarf_Die *unit, uint64_t number)
{
    return file_of(scopes, unit_for(scopes, unit), number);
}

static struct mp_source_frame line_at(struct mp_scopes *scopes, struct indexed_unit *unit,
                                      uint64_t address)
{
    if (!mp_unit_index_trusts_line(unit->index, address))
        return (struct mp_source_frame){0};
    const struct mp_line_row *row = unit->lines ? mp_line_program_find(unit->lines, address) : NULL;
    if (row && row->line >= 0)
        return (struct mp_source_frame){.file = file_of(scopes, unit, row->file),
                                        .line = row->line};
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    int number;
    if (!line || dwarf_lineno(line, &number) != 0 || number < 0)
        return (struct mp_source_frame){0};
    return (struct mp_source_frame){
        .file = full_path(scopes, unit, dwarf_linesrc(line, NULL, NULL)), .line = number};
}

static struct mp_source_frame call_site(struct mp_scopes *scopes, struct indexed_unit *unit,
                                        Dwarf_Die *inlined)
{
    struct mp_source_frame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &value) == 0)
        frame.file = file_of(scopes, unit, value);
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &value) == 0)
        frame.line = value;
    return frame;
}

static Dwarf_Die *function_around(const struct mp_code_scopes *found, size_t index)
{
    struct mp_code_scope *scopes = (void *)found->all->data;
    while (scopes[index].caller != MP_NO_SCOPE)
        index = scopes[index].caller;
    return &scopes[index].die;
}

/* Inlined calls are indexed after their callers, so the innermost has the highest index. code may
 * be NULL, for any function's. */
static size_t innermost_scope(const struct mp_code_scopes *found, uint64_t address,
                              const Dwarf_Die *code)
{
    size_t innermost = MP_NO_SCOPE;
    for (const struct mp_span *span = NULL; (span = mp_spans_next(found->spans, address, span));) {
        if ((innermost == MP_NO_SCOPE || span->value > innermost) &&
            (!code || function_around(found, span->value)->addr == code->addr))
            innermost = span->value;
    }
    return innermost;
}

static struct indexed_unit *unit_at(struct mp_scopes *scopes, uint64_t address)
{
    Dwarf_Die unit;
    return mp_unit_table_find(scopes->table, address, &unit) ? unit_for(scopes, &unit) : NULL;
}

static void append_frames(struct mp_scopes *scopes, struct indexed_unit *unit,
                          const Dwarf_Die *code, uint64_t address, GArray *frames)
{
    if (!unit)
        return;
    const struct mp_code_scopes *found =
        code ? mp_unit_index_scopes(unit->index) : mp_unit_index_scopes_at(unit->index, address);
    struct mp_source_frame frame = line_at(scopes, unit, address);
    for (size_t index = innermost_scope(found, address, code); index != MP_NO_SCOPE;) {
        struct mp_code_scope *scope = &g_array_index(found->all, struct mp_code_scope, index);
        frame.function = mp_scopes_function_name(scopes, scope->die);
        index = scope->caller;
        if (index == MP_NO_SCOPE)
            break;
        if (frame.function)
            g_array_append_val(frames, frame);
        frame = call_site(scopes, unit, &scope->die);
    }
    g_array_append_val(frames, frame);
}

void mp_scopes_frames(struct mp_scopes *scopes, uint64_t address, GArray *frames)
{
    append_frames(scopes, unit_at(scopes, address), NULL, address, frames);
}

void mp_scopes_frames_in(struct mp_scopes *scopes, Dwarf_Die *code, uint64_t address,
                         GArray *frames)
{
    append_frames(scopes, unit_of(scopes, code), code, address, frames);
}

/* Each unit that uses an inline function declares it anew. */
static bool are_same_function(Dwarf_Die a, Dwarf_Die b)
{
    const char *name = mp_die_mangled_name(&a);
    if (name && g_strcmp0(name, mp_die_mangled_name(&b)) == 0)
        return true;
    go_to_declaration(&a);
    go_to_declaration(&b);
    return a.addr == b.addr;
}

static bool find_code_in_unit(const struct mp_code_scopes *found, Dwarf_Die *function,
                              uint64_t address, Dwarf_Die *code)
{
    for (const struct mp_span *span = NULL; (span = mp_spans_next(found->spans, address, span));) {
        *code = *function_around(found, span->value);
        if (are_same_function(*code, *function))
            return true;
    }
    return false;
}

bool mp_scopes_code_of(struct mp_scopes *scopes, Dwarf_Die *function, uint64_t address,
                       Dwarf_Die *code)
{
    /* Thousands of units may claim an inline function, too many to index. */
    struct indexed_unit *candidates[] = {unit_at(scopes, address), unit_of(scopes, function)};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates) && candidates[i]; i++) {
        if (find_code_in_unit(mp_unit_index_scopes(candidates[i]->index), function, address, code))
            return true;
    }
    return false;
}

bool mp_scopes_is_fortran(struct mp_scopes *scopes, uint64_t address)
{
    struct indexed_unit *unit = unit_at(scopes, address);
    return unit && unit->fortran;
}

bool mp_scopes_function(struct mp_scopes *scopes, uint64_t address, Dwarf_Die *function)
{
    struct indexed_unit *unit = unit_at(scopes, address);
    if (!unit)
        return false;
    const struct mp_code_scopes *found = mp_unit_index_scopes_at(unit->index, address);
    size_t index = innermost_scope(found, address, NULL);
    if (index != MP_NO_SCOPE)
        *function = *function_around(found, index);
    return index != MP_NO_SCOPE;
}

bool mp_scopes_unit(struct mp_scopes *scopes, uint64_t address, Dwarf_Die *unit)
{
    Dwarf_Die function;
    return mp_scopes_function(scopes, address, &function) &&
           dwarf_diecu(&function, unit, NULL, NULL);
}

char *mp_scopes_type_name(struct mp_scopes *scopes, Dwarf_Die *type)
{
    const char *plain = dwarf_diename(type);
    int tag = dwarf_tag(type);
    const struct indexed_unit *unit =
        plain && mp_dwarf_tag_is_qualifier(tag) ? unit_of(scopes, type) : NULL;
    if (!unit)
        return g_strdup(plain);
    if (!unit->qualifies_names)
        return g_strconcat(tag == DW_TAG_union_type ? "union " : "struct ", plain, NULL);
    GString *name = g_string_new(plain);
    Dwarf_Die die = *type;
    for (int i = 0; i < MAX_QUALIFIERS && go_to_parent(scopes, &die); i++) {
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            break;
        if (dwarf_diename(&die))
            g_string_prepend(g_string_prepend(name, "::"), dwarf_diename(&die));
    }
    return g_string_free(name, FALSE);
}
