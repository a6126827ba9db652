#include "report/code/code_files.h"

#include "report/code/declared_names.h"

#include <errno.h>

enum { MAX_CHECKED_FUNCTIONS = 32 };

/* A source file as one module was built from it. Another module may have had another version. */
struct built_source {
    const struct mp_module *module;
    const char *path; /* interned by the profile */
    uint32_t last_line;
    GHashTable *locations; /* one with code from this file, by outermost function */
    bool is_judged;
    struct mp_source_file file;
};

struct mp_code_files {
    int64_t started_ns;  /* since 1970; INT64_MAX where not known */
    GHashTable *modules; /* struct mp_module_file, by module */
    GHashTable *sources; /* a set of struct built_source */
};

static unsigned hash_source(const void *pointer)
{
    const struct built_source *source = pointer;
    return g_direct_hash(source->module) * 31 + g_direct_hash(source->path);
}

static gboolean is_same_source(const void *left, const void *right)
{
    const struct built_source *a = left, *b = right;
    return a->module == b->module && a->path == b->path;
}

static void free_source(void *pointer)
{
    struct built_source *source = pointer;
    g_hash_table_unref(source->locations);
    mp_source_text_free(source->file.text);
    g_free(source);
}

static struct built_source *source_of(struct mp_code_files *files, const struct mp_frame *frame)
{
    struct built_source key = {.module = frame->function->module, .path = frame->file};
    struct built_source *source = g_hash_table_lookup(files->sources, &key);
    if (!source) {
        source = g_memdup2(&key, sizeof key);
        source->locations = g_hash_table_new(NULL, NULL);
        g_hash_table_add(files->sources, source);
    }
    return source;
}

static void note_location(struct mp_code_files *files, const struct mp_location *location)
{
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct mp_frame *frame = &location->frames[i];
        if (!frame->file)
            continue;
        struct built_source *source = source_of(files, frame);
        source->last_line = MAX(source->last_line, frame->line);
        if (g_hash_table_size(source->locations) < MAX_CHECKED_FUNCTIONS)
            g_hash_table_insert(source->locations,
                                (void *)mp_location_outermost(location)->function,
                                (void *)location);
    }
}

/* Older captures have only whole seconds, and a file from the same second may be the earlier. */
static int64_t find_start_ns(const struct mp_profile *profile)
{
    const int64_t second_ns = 1000000000;
    const char *text = mp_profile_text(profile, "started");
    g_autoptr(GDateTime) started = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    int64_t seconds = started ? g_date_time_to_unix(started) + 1 : -1;
    int64_t rounded_up =
        seconds >= 0 && seconds < INT64_MAX / second_ns ? seconds * second_ns : INT64_MAX;
    return MIN(rounded_up, mp_profile_number(profile, "started_unix_ns", INT64_MAX));
}

struct mp_code_files *mp_code_files_new(const struct mp_profile *profile)
{
    struct mp_code_files *files = g_new(struct mp_code_files, 1);
    *files = (struct mp_code_files){
        .started_ns = find_start_ns(profile),
        .modules = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)mp_module_file_close),
        .sources = g_hash_table_new_full(hash_source, is_same_source, free_source, NULL)};
    for (size_t i = 0; i < profile->locations->len; i++)
        note_location(files, &g_array_index(profile->locations, struct mp_location, i));
    return files;
}

void mp_code_files_free(struct mp_code_files *files)
{
    g_hash_table_unref(files->sources);
    g_hash_table_unref(files->modules);
    g_free(files);
}

const struct mp_module_file *mp_code_files_module(struct mp_code_files *files,
                                                  const struct mp_module *module)
{
    struct mp_module_file *file = g_hash_table_lookup(files->modules, module);
    if (!file) {
        file = mp_module_file_open(module);
        g_hash_table_insert(files->modules, (void *)module, file);
    }
    return file;
}

/* A path stays relative if the build mapped its folder to ".". */
static struct mp_source_text *read_source(const struct built_source *source)
{
    struct mp_source_text *text = mp_source_text_read(source->path);
    if (text || errno != ENOENT || source->path[0] == '/' || !source->module)
        return text;
    g_autofree char *folder = g_path_get_dirname(source->module->path);
    g_autofree char *beside = g_build_filename(folder, source->path, NULL);
    return mp_source_text_read(beside);
}

static const char *why_unread(int cause)
{
    switch (cause) {
    case ENOENT:
    case ENOTDIR:
        return "the source is missing";
    case EINVAL:
        return "the source is not a regular file";
    case EFBIG:
        return "the source is too large";
    default:
        return "the source cannot be read";
    }
}

static bool names_moved(const struct built_source *source, const struct mp_source_text *text,
                        struct mp_names *names)
{
    g_autoptr(GArray) declarations = g_array_new(false, false, sizeof(struct mp_source_frame));
    g_autoptr(GList) locations = g_hash_table_get_values(source->locations);
    for (const GList *each = locations; each; each = each->next)
        mp_names_declarations(names, ((const struct mp_location *)each->data)->address,
                              declarations);
    return mp_declared_names_moved(text, source->path, declarations);
}

static const char *why_changed(struct mp_code_files *files, const struct built_source *source,
                               const struct mp_source_text *text)
{
    const struct mp_module_file *module = mp_code_files_module(files, source->module);
    if (module->modified_ns && text->modified_ns > module->modified_ns)
        return "the source has changed since the build";
    /* A file that is moved into place keeps its mtime. A program may have been built after the
     * recording began, as under a daemon. */
    if (text->changed_ns > MAX(files->started_ns, module->modified_ns))
        return "the source was changed or replaced after the recording began";
    if (source->last_line > text->line_count ||
        (module->names && names_moved(source, text, module->names)))
        return "the source has changed, as its lines do not match the build";
    return NULL;
}

static struct mp_source_file judge(struct mp_code_files *files, const struct built_source *source)
{
    struct mp_source_text *text = read_source(source);
    if (!text)
        return (struct mp_source_file){MP_SOURCE_MISSING, why_unread(errno), NULL};
    const char *why = why_changed(files, source, text);
    if (!why)
        return (struct mp_source_file){MP_SOURCE_SHOWN, NULL, text};
    mp_source_text_free(text);
    return (struct mp_source_file){MP_SOURCE_CHANGED, why, NULL};
}

const struct mp_source_file *mp_code_files_source(struct mp_code_files *files,
                                                  const struct mp_frame *frame)
{
    static const struct mp_source_file none = {MP_SOURCE_NONE, "no line information", NULL};
    if (!frame->file || !frame->line)
        return &none;
    struct built_source *source = source_of(files, frame);
    if (!source->is_judged)
        source->file = judge(files, source);
    source->is_judged = true;
    return &source->file;
}
