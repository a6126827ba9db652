#include "binary/symbol/line_program.h"

#include "binary/symbol/spans.h"
#include "util/search.h"

#include <dwarf.h>
#include <string.h>

/* Reads past the end give zeros, and set has_failed. */
struct line_cursor {
    const uint8_t *at, *end;
    bool has_failed;
};

struct listed_path {
    const char *name; /* may be NULL */
    uint64_t folder;
    char *joined; /* made on first use */
};

/* A run of rows with rising addresses, which is often one function's. */
struct line_sequence {
    const uint8_t *start;
    bool rises;   /* false where the linker discarded the code, and set its addresses to 0 */
    GArray *rows; /* struct mp_line_row; NULL until needed */
};

struct mp_line_program {
    const struct mp_dwarf_sections *sections;
    GArray *folders, *files; /* struct listed_path */
    struct line_cursor code;
    const uint8_t *operand_counts; /* of the standard operations, from the first */
    uint8_t instruction_bytes, line_range, first_special;
    int8_t line_base;
    GArray *sequences;
    GArray *spans; /* their values index sequences; NULL until needed */
};

static const uint8_t *skip(struct line_cursor *cursor, uint64_t bytes)
{
    bool fits = bytes <= (uint64_t)(cursor->end - cursor->at);
    const uint8_t *start = fits ? cursor->at : NULL;
    cursor->at = fits ? cursor->at + bytes : cursor->end;
    cursor->has_failed |= !fits;
    return start;
}

static uint64_t read_fixed(struct line_cursor *cursor, size_t bytes)
{
    const uint8_t *start = skip(cursor, bytes);
    uint64_t value = 0;
    if (start)
        memcpy(&value, start, MIN(bytes, sizeof value));
    return GUINT64_FROM_LE(value);
}

static uint64_t read_leb128(struct line_cursor *cursor, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; (byte & 0x80) && shift < 64; shift += 7) {
        byte = read_fixed(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

static const char *read_text(struct line_cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    return skip(cursor, strnlen(text, cursor->end - cursor->at) + 1) ? text : "";
}

/* Before DWARF 5, both lists start at 1, and an empty name ends them. */
static void read_old_paths(struct line_cursor *cursor, GArray *paths, const char *first,
                           bool are_files)
{
    g_array_append_vals(paths, &(struct listed_path){.name = first}, 1);
    for (struct listed_path path = {0}; (path.name = read_text(cursor))[0];) {
        if (are_files) {
            path.folder = read_leb128(cursor, false);
            read_leb128(cursor, false); /* the time */
            read_leb128(cursor, false); /* the size */
        }
        g_array_append_val(paths, path);
    }
}

static void read_path_field(const struct mp_line_program *program, struct line_cursor *cursor,
                            uint64_t field, uint64_t form, struct listed_path *path)
{
    if (field == DW_LNCT_path && form == DW_FORM_string) {
        path->name = read_text(cursor);
    } else if (field == DW_LNCT_path && form == DW_FORM_line_strp) {
        struct mp_section_bytes texts = mp_dwarf_sections_get(program->sections, ".debug_line_str");
        uint64_t offset = read_fixed(cursor, sizeof(uint32_t));
        cursor->has_failed |= offset >= texts.size;
        path->name = offset < texts.size ? (const char *)texts.bytes + offset : NULL;
    } else if (field == DW_LNCT_directory_index && form == DW_FORM_udata) {
        path->folder = read_leb128(cursor, false);
    } else if (field == DW_LNCT_MD5 && form == DW_FORM_data16) {
        skip(cursor, 16);
    } else {
        cursor->has_failed = true;
    }
}

static void read_paths(const struct mp_line_program *program, struct line_cursor *cursor,
                       GArray *paths)
{
    uint64_t formats[2 * UINT8_MAX], format_count = read_fixed(cursor, 1) & UINT8_MAX;
    for (size_t i = 0; i < format_count; i++) {
        formats[2 * i] = read_leb128(cursor, false);
        formats[2 * i + 1] = read_leb128(cursor, false);
    }
    for (uint64_t left = read_leb128(cursor, false); left > 0 && !cursor->has_failed; left--) {
        struct listed_path path = {0};
        for (size_t i = 0; i < format_count; i++)
            read_path_field(program, cursor, formats[2 * i], formats[2 * i + 1], &path);
        cursor->has_failed |= !path.name;
        g_array_append_val(paths, path);
    }
}

/* Leaves the cursor around the program's code. */
static bool read_header(struct mp_line_program *program, struct line_cursor *cursor,
                        const char *compiled_in)
{
    uint64_t length = read_fixed(cursor, sizeof(uint32_t));
    if (length == UINT32_MAX || length > (uint64_t)(cursor->end - cursor->at))
        return false;
    cursor->end = cursor->at + length;
    uint64_t version = read_fixed(cursor, sizeof(uint16_t));
    skip(cursor, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    uint64_t header_bytes = read_fixed(cursor, sizeof(uint32_t));
    const uint8_t *header = cursor->at;
    program->instruction_bytes = read_fixed(cursor, 1);
    bool has_bundles = version >= 4 && read_fixed(cursor, 1) != 1;
    skip(cursor, 1); /* whether rows begin statements */
    program->line_base = (int8_t)read_fixed(cursor, 1);
    program->line_range = read_fixed(cursor, 1);
    program->first_special = read_fixed(cursor, 1);
    program->operand_counts = skip(cursor, program->first_special - UINT64_C(1));
    if (version < 2 || version > 5 || has_bundles || program->line_range == 0)
        return false;
    if (version >= 5) {
        read_paths(program, cursor, program->folders);
        read_paths(program, cursor, program->files);
    } else {
        read_old_paths(cursor, program->folders, compiled_in, false);
        read_old_paths(cursor, program->files, NULL, true);
    }
    return !cursor->has_failed && (uint64_t)(cursor->at - header) == header_bytes;
}

struct mp_line_program *mp_line_program_open(const struct mp_dwarf_sections *sections,
                                             Dwarf_Die *unit)
{
    struct mp_section_bytes all = mp_dwarf_sections_get(sections, ".debug_line");
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0 ||
        offset >= all.size)
        return NULL;
    const uint8_t *bytes = all.bytes;
    struct mp_line_program *program = g_new(struct mp_line_program, 1);
    *program = (struct mp_line_program){
        .sections = sections,
        .folders = g_array_new(FALSE, FALSE, sizeof(struct listed_path)),
        .files = g_array_new(FALSE, FALSE, sizeof(struct listed_path)),
        .code = {bytes + offset, bytes + all.size, false},
        .sequences = g_array_new(FALSE, FALSE, sizeof(struct line_sequence))};
    if (!read_header(program, &program->code,
                     dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute))))
        g_clear_pointer(&program, mp_line_program_close);
    return program;
}

void mp_line_program_close(struct mp_line_program *program)
{
    if (!program)
        return;
    for (size_t i = 0; i < program->files->len; i++)
        g_free(g_array_index(program->files, struct listed_path, i).joined);
    for (size_t i = 0; i < program->sequences->len; i++)
        g_clear_pointer(&g_array_index(program->sequences, struct line_sequence, i).rows,
                        g_array_unref);
    g_array_unref(program->folders);
    g_array_unref(program->files);
    g_array_unref(program->sequences);
    g_clear_pointer(&program->spans, g_array_unref);
    g_free(program);
}

const char *mp_line_program_file(struct mp_line_program *program, uint64_t number)
{
    if (number >= program->files->len)
        return NULL;
    struct listed_path *file = &g_array_index(program->files, struct listed_path, number);
    if (!file->joined && file->name && file->folder < program->folders->len) {
        const char *folder = g_array_index(program->folders, struct listed_path, file->folder).name;
        file->joined = folder && file->name[0] != '/' ? g_strconcat(folder, "/", file->name, NULL)
                                                      : g_strdup(file->name);
    }
    return file->joined;
}

enum line_step { NO_ROW, ROW, LAST_ROW };

static enum line_step run_extended(struct line_cursor *cursor, struct mp_line_row *row)
{
    uint64_t length = read_leb128(cursor, false), operation = read_fixed(cursor, 1);
    uint64_t operand = read_fixed(cursor, length - 1);
    if (operation == DW_LNE_set_address)
        row->address = operand;
    return operation == DW_LNE_end_sequence ? LAST_ROW : NO_ROW;
}

static enum line_step run_operation(const struct mp_line_program *program,
                                    struct line_cursor *cursor, struct mp_line_row *row)
{
    unsigned operation = *cursor->at++;
    if (operation >= program->first_special) {
        unsigned both = operation - program->first_special;
        row->address += (uint64_t)(both / program->line_range) * program->instruction_bytes;
        row->line =
            (int32_t)((uint32_t)row->line + program->line_base + both % program->line_range);
        return ROW;
    }
    switch (operation) {
    case 0:
        return run_extended(cursor, row);
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        row->address += read_leb128(cursor, false) * program->instruction_bytes;
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)((UINT8_MAX - program->first_special) / program->line_range) *
                        program->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_fixed(cursor, sizeof(uint16_t));
        break;
    case DW_LNS_advance_line:
        row->line = (int32_t)((uint32_t)row->line + read_leb128(cursor, true));
        break;
    case DW_LNS_set_file:
        row->file = read_leb128(cursor, false);
        break;
    default:
        for (unsigned left = program->operand_counts[operation - 1]; left > 0; left--)
            read_leb128(cursor, false);
    }
    return NO_ROW;
}

/* Gives the addresses that the sequence covers, and appends to rows if that is not NULL. */
static struct mp_span run_sequence(const struct mp_line_program *program,
                                   struct line_cursor *cursor, GArray *rows, bool *rises)
{
    struct mp_line_row row = {.file = 1, .line = 1};
    struct mp_span span = {.start = UINT64_MAX};
    for (enum line_step step = NO_ROW; step != LAST_ROW && cursor->at < cursor->end;) {
        if ((step = run_operation(program, cursor, &row)) == NO_ROW)
            continue;
        *rises &= row.address >= span.end;
        span.start = MIN(span.start, row.address);
        span.end = MAX(span.end, row.address);
        if (rows)
            g_array_append_val(rows, row);
    }
    return span;
}

static void list_sequences(struct mp_line_program *program)
{
    program->spans = mp_spans_new();
    struct line_cursor cursor = program->code;
    while (cursor.at < cursor.end) {
        struct line_sequence sequence = {cursor.at, true, NULL};
        struct mp_span span = run_sequence(program, &cursor, NULL, &sequence.rises);
        mp_spans_add(program->spans, span.start, span.end, program->sequences->len);
        g_array_append_val(program->sequences, sequence);
    }
    if (cursor.has_failed)
        g_array_set_size(program->spans, 0);
    mp_spans_sort(program->spans);
}

const struct mp_line_row *mp_line_program_find(struct mp_line_program *program, uint64_t address)
{
    if (!program->spans)
        list_sequences(program);
    const struct mp_span *span = mp_spans_next(program->spans, address, NULL);
    if (!span || mp_spans_next(program->spans, address, span))
        return NULL;
    struct line_sequence *sequence =
        &g_array_index(program->sequences, struct line_sequence, span->value);
    if (!sequence->rises)
        return NULL;
    if (!sequence->rows) {
        sequence->rows = g_array_new(FALSE, FALSE, sizeof(struct mp_line_row));
        run_sequence(program, &(struct line_cursor){sequence->start, program->code.end, false},
                     sequence->rows, &sequence->rises);
    }
    size_t count = MP_COUNT_UP_TO(sequence->rows, struct mp_line_row, address, address);
    return count > 0 ? &g_array_index(sequence->rows, struct mp_line_row, count - 1) : NULL;
}
