#include "binary/symbol/folded_frames.h"

#include "binary/symbol/declarations.h"
#include "util/search.h"

static bool are_same_position(struct mp_source_position a, struct mp_source_position b)
{
    return a.file && a.line == b.line && g_strcmp0(a.file, b.file) == 0;
}

/* The lines from a function's first up to the first of the next one folded with it. */
struct line_range {
    struct mp_source_position first;
    int end_line;
};

static struct line_range line_range_of(struct mp_scopes *scopes,
                                       const struct mp_folded_function *folded)
{
    struct line_range range = {mp_declared_at(scopes, folded->die), INT_MAX};
    for (size_t i = 0; i < folded->fold->function_count; i++) {
        const struct mp_folded_function *sibling = &folded->fold->functions[i];
        struct mp_source_position other =
            sibling->is_described ? mp_declared_at(scopes, sibling->die) : range.first;
        if (other.line > range.first.line && g_strcmp0(other.file, range.first.file) == 0)
            range.end_line = MIN(range.end_line, other.line);
    }
    return range;
}

static uint64_t address_of_row(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

static bool starts_by(const void *rows, size_t index, const void *address)
{
    return address_of_row((Dwarf_Lines *)rows, index) <= *(const uint64_t *)address;
}

/* Linkers keep the line table rows of every folded function, and libdw mixes those of one unit. A
 * row belongs to a function if it lies in that function's range of lines. */
static struct mp_source_frame own_line(struct mp_scopes *scopes,
                                       const struct mp_folded_function *folded,
                                       Dwarf_Die described_in, uint64_t address)
{
    struct line_range range = line_range_of(scopes, folded);
    Dwarf_Die unit;
    Dwarf_Lines *rows;
    size_t count;
    if (!range.first.file || !dwarf_diecu(&described_in, &unit, NULL, NULL) ||
        dwarf_getsrclines(&unit, &rows, &count) != 0)
        return (struct mp_source_frame){0};
    for (size_t i = mp_count_before(rows, count, starts_by, &address);
         i-- > 0 && address_of_row(rows, i) >= folded->fold->start;) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        int line;
        bool ends;
        if (dwarf_lineendsequence(row, &ends) == 0 && !ends && dwarf_lineno(row, &line) == 0 &&
            line >= range.first.line && line < range.end_line &&
            g_strcmp0(mp_scopes_path(scopes, &unit, dwarf_linesrc(row, NULL, NULL)),
                      range.first.file) == 0)
            return (struct mp_source_frame){.file = range.first.file, .line = line};
    }
    return (struct mp_source_frame){0};
}

static bool has_other_source(struct mp_scopes *scopes, const struct mp_folded_function *folded)
{
    struct mp_source_position own = mp_declared_at(scopes, folded->die);
    for (size_t i = 0; i < folded->fold->function_count; i++) {
        const struct mp_folded_function *sibling = &folded->fold->functions[i];
        if (!sibling->is_described || !are_same_position(own, mp_declared_at(scopes, sibling->die)))
            return true;
    }
    return false;
}

static struct mp_source_frame *frame_at(GArray *frames, size_t index)
{
    return &g_array_index(frames, struct mp_source_frame, index);
}

/* The DWARF describes the code as this function's, but the innermost line may be another's. */
static void add_own_frames(struct mp_scopes *scopes, const struct mp_folded_function *folded,
                           Dwarf_Die *code, uint64_t address, GArray *frames)
{
    mp_scopes_frames_in(scopes, code, address, frames);
    if (frames->len == 0 || !has_other_source(scopes, folded))
        return;
    if (frames->len == 1)
        *frame_at(frames, 0) = own_line(scopes, folded, *code, address);
    else
        *frame_at(frames, 0) = (struct mp_source_frame){frame_at(frames, 0)->function, NULL, 0};
}

/* The DWARF describes the code as another function's, whose inlined calls may not be this one's.
 * Instances of one template share their lines. */
static struct mp_source_frame borrow_line(struct mp_scopes *scopes,
                                          const struct mp_folded_function *folded, uint64_t address)
{
    Dwarf_Die code;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    if (!mp_scopes_function(scopes, address, &code))
        return (struct mp_source_frame){0};
    mp_scopes_frames_in(scopes, &code, address, frames);
    bool same_source =
        are_same_position(mp_declared_at(scopes, folded->die), mp_declared_at(scopes, code));
    if (frames->len == 1)
        return own_line(scopes, folded, same_source ? code : folded->die, address);
    return frames->len > 0 && same_source ? *frame_at(frames, frames->len - 1)
                                          : (struct mp_source_frame){0};
}

void mp_folded_frames(struct mp_scopes *scopes, const struct mp_folded_code *fold,
                      const struct mp_folded_function *folded, uint64_t address, GArray *frames)
{
    const struct mp_folded_function *source = folded ? folded : fold->functions;
    bool knows_source = source->is_described && (folded || !has_other_source(scopes, source));
    Dwarf_Die function = source->die, code;
    g_array_set_size(frames, 0);
    if (folded && knows_source && mp_scopes_code_of(scopes, &function, address, &code))
        add_own_frames(scopes, folded, &code, address, frames);
    if (frames->len == 0) {
        struct mp_source_frame frame = {0};
        if (knows_source)
            frame = borrow_line(scopes, source, address);
        g_array_append_val(frames, frame);
    }
    frame_at(frames, frames->len - 1)->function = folded ? folded->name : fold->names;
}
