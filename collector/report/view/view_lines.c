/* view_lines.c: the source lines of the sampled instructions. */
#include "report/view/ranking.h"

#define COLUMN_LIST(COLUMN)                                                                        \
    MP_RANKING_COLUMNS(COLUMN)                                                                     \
    MP_WAITING_COLUMNS(COLUMN)                                                                     \
    COLUMN(MEMORY, "memory_percent", NULL, MP_CELL_PERCENT)                                        \
    MP_TIMING_COLUMNS(COLUMN, "misses", "from", "pattern")                                         \
    COLUMN(NAME, "name", "line", MP_CELL_TEXT)                                                     \
    COLUMN(FUNCTION, "function", "function", MP_CELL_SYMBOL)                                       \
    COLUMN(OBJECT, "object", "main object", MP_CELL_SYMBOL)                                        \
    COLUMN(PATH, "file", NULL, MP_CELL_TEXT)                                                       \
    COLUMN(LINE, "line", NULL, MP_CELL_ID)                                                         \
    COLUMN(MODULE, "module", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(COMPUTING, "compute_samples", NULL, MP_CELL_COUNT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static unsigned hash_line(const void *pointer)
{
    const struct mp_frame *frame = pointer;
    return g_direct_hash(frame->file) + frame->line * 31 + frame->function->id * 65599;
}

static gboolean is_same_line(const void *left, const void *right)
{
    const struct mp_frame *a = left, *b = right;
    return a->file == b->file && a->line == b->line && a->function == b->function;
}

static const struct mp_frame *frame_of(const struct mp_query *query, uint64_t key)
{
    struct mp_stack stack = mp_code_key_stack(query, key);
    return mp_sites_line_step(query->sites, &stack).frame;
}

struct sampled_lines {
    GHashTable *keys;  /* a frame of each line -> the one key that stands for the line */
    GHashTable *paths; /* a file's name -> its path, or NULL if several files have that name */
};

static void note_path(GHashTable *paths, const char *path)
{
    void *other;
    bool is_shared =
        g_hash_table_lookup_extended(paths, basename(path), NULL, &other) && other != path;
    g_hash_table_insert(paths, (char *)basename(path), is_shared ? NULL : (char *)path);
}

static uint64_t join_line(const struct mp_query *query, const struct mp_group_totals *part,
                          void *context)
{
    struct sampled_lines *lines = context;
    const struct mp_frame *frame = frame_of(query, part->key);
    if (!g_hash_table_contains(lines->keys, frame)) {
        g_hash_table_insert(lines->keys, (void *)frame, GSIZE_TO_POINTER(part->key));
        if (frame->file)
            note_path(lines->paths, frame->file);
    }
    return GPOINTER_TO_SIZE(g_hash_table_lookup(lines->keys, frame));
}

/* With its folder, where the name alone could mean another file, as "mod.rs" does. */
static const char *file_name(const struct sampled_lines *lines, const char *path)
{
    const char *name = basename(path);
    if (name == path || g_hash_table_lookup(lines->paths, name))
        return name;
    const char *slash = g_strrstr_len(path, name - 1 - path, "/");
    return slash ? slash + 1 : path;
}

static void describe(struct mp_row *row, struct mp_cell *cells)
{
    cells[MEMORY] = mp_memory_cell(row);
    cells[NAME] = mp_cell_text("?");
    cells[OBJECT] = mp_main_object_cell(row);
    cells[COMPUTING] = mp_cell_number(row->group->computing);
    mp_set_timing_cells(row, cells + MISSES, row->group->evidence);
    if (!row->group->key)
        return;
    const struct mp_frame *frame = frame_of(row->query, row->group->key);
    const struct mp_module *module = frame->function->module;
    bool has_line = frame->file && frame->line;
    cells[NAME] =
        has_line
            ? mp_row_text(row, "%s:%u", file_name(row->context, frame->file), frame->line)
            : mp_row_text(row, "(no line%s%s)", module ? " in " : "", module ? module->name : "");
    cells[FUNCTION] = mp_function_cell(row, frame->function);
    if (mp_function_is_script(frame->function)) {
        cells[FUNCTION] = mp_cell_text(frame->function->name);
        cells[NAME] = has_line ? cells[NAME] : mp_cell_text("(no line)");
    }
    cells[PATH] = mp_cell_text(frame->file);
    cells[LINE] = mp_cell_number_if(has_line, frame->line);
    cells[MODULE] = mp_cell_text(module ? module->path : NULL);
}

static bool render(const struct mp_view_request *request)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(hash_line, is_same_line);
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    struct sampled_lines lines = {keys, paths};
    struct mp_ranking ranking = {
        .grouping = {MP_NEED(STACK), mp_code_key, .rekey = join_line, .context = &lines},
        .listing = {columns, COLUMNS, .describe = describe},
        .orders = mp_time_first,
        .hides_samples = true,
    };
    return mp_ranking_render(&ranking, request);
}

const struct mp_view mp_lines_view = {
    .name = "lines",
    .summary = "source lines, each with its main object",
    .render = render,
    .orders = mp_time_first,
};
