/* python_code.c: the names and the line table of a code object. */
#include "language/python/python_internal.h"

enum { FIRST_VERSION_WITH_COLUMNS = 11, INSTRUCTION_BYTES = 2 };

/* Python keeps the bytes of a path that are not UTF-8 as these surrogates. */
enum { FIRST_ESCAPE = 0xdc80, LAST_ESCAPE = 0xdcff };

static char *read_text(const uint8_t **at, struct mp_script_text size)
{
    GString *text = g_string_new(size.length ? "" : "?");
    for (size_t i = 0; i < size.length; i++, *at += size.character_bytes) {
        gunichar character = 0;
        memcpy(&character, *at, MIN(size.character_bytes, sizeof character));
        if (character >= FIRST_ESCAPE && character <= LAST_ESCAPE)
            g_string_append_c(text, (char)character);
        else
            g_string_append_unichar(text, g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, false);
}

struct line_reader {
    const uint8_t *at, *end;
    GArray *lines;
    uint32_t offset, line, last_line;
};

static void add_run(struct line_reader *reader, uint32_t bytes, bool has_line)
{
    reader->offset += bytes;
    struct mp_script_line run = {reader->offset,
                                 has_line && reader->line <= INT32_MAX ? reader->line : 0};
    reader->last_line = MAX(reader->last_line, run.line);
    struct mp_script_line *runs = (void *)reader->lines->data;
    if (reader->lines->len > 0 && runs[reader->lines->len - 1].line == run.line)
        runs[reader->lines->len - 1] = run;
    else if (bytes > 0)
        g_array_append_val(reader->lines, run);
}

/* 3.10 has pairs of bytes: the length of a run, and the change of its line. */
static void read_pairs(struct line_reader *reader)
{
    for (; reader->end - reader->at >= 2; reader->at += 2) {
        int8_t change = (int8_t)reader->at[1];
        reader->line += change == INT8_MIN ? 0 : (uint32_t)change;
        add_run(reader, reader->at[0], change != INT8_MIN);
    }
}

/* Six bits to a byte, with the sign in the lowest. */
static uint32_t read_signed(struct line_reader *reader)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint32_t value = 0;
    for (unsigned shift = 0; reader->at < reader->end && shift < 32; shift += BITS) {
        uint8_t byte = *reader->at++;
        value |= (uint32_t)(byte & (MORE - 1)) << shift;
        if (!(byte & MORE))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Later versions have entries of several forms. Only an entry's first byte has its top bit set. */
static void read_entries(struct line_reader *reader)
{
    enum { FIRST_BYTE = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    while (reader->at < reader->end) {
        uint8_t first = *reader->at++, form = first >> 3 & 15;
        if (!(first & FIRST_BYTE))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            reader->line += read_signed(reader);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            reader->line += form - SAME_LINE;
        add_run(reader, ((first & 7) + 1U) * INSTRUCTION_BYTES, form != NO_LOCATION);
    }
}

struct mp_script_code mp_python_read_code(const struct mp_record_interpreter *found,
                                          const struct mp_record_script_code *record)
{
    const uint8_t *at = record->bytes;
    struct mp_script_code code = {.lines =
                                      g_array_new(false, false, sizeof(struct mp_script_line))};
    code.function = read_text(&at, record->function);
    code.file = read_text(&at, record->file);
    /* The interpreter makes such code for itself, to run after __init__. */
    if (record->first_line <= 0)
        return code;
    struct line_reader reader = {at, at + record->line_table_bytes, code.lines,
                                 0,  (uint32_t)record->first_line,  0};
    if (found->minor_version < FIRST_VERSION_WITH_COLUMNS)
        read_pairs(&reader);
    else
        read_entries(&reader);
    code.last_line = reader.last_line;
    struct mp_script_line rest = {.end_offset = UINT32_MAX};
    g_array_append_val(code.lines, rest);
    return code;
}
