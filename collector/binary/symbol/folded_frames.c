#include "binary/symbol/folded_frames.h"

#include "util/search.h"

#include <dwarf.h>

/* Where a function's source begins. */
struct origin {
    const char *file; /* NULL where not known */
    int line;
};

/* An attribute that comes from another unit counts in that unit's list of files. */
static struct origin origin_of(struct mp_scopes *scopes, Dwarf_Die function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    int line;
    if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) || dwarf_decl_line(&function, &line))
        return (struct origin){0};
    return (struct origin){mp_scopes_path(scopes, &unit, dwarf_filesrc(files, index, NULL, NULL)),
                           line};
}

static bool are_same_origin(struct origin a, struct origin b)
{
    return a.file && a.line == b.line && g_strcmp0(a.file, b.file) == 0;
}

/* The lines of a twin's file from its own first up to that of the next twin. */
struct stretch {
    struct origin first;
    int end_line;
};

static struct stretch stretch_of(struct mp_scopes *scopes, const struct mp_folded_function *twin)
{
    struct stretch stretch = {origin_of(scopes, twin->die), INT_MAX};
    for (size_t i = 0; i < twin->fold->twin_count; i++) {
        const struct mp_folded_function *rival = &twin->fold->twins[i];
        struct origin other = rival->is_described ? origin_of(scopes, rival->die) : stretch.first;
        if (other.line > stretch.first.line && g_strcmp0(other.file, stretch.first.file) == 0)
            stretch.end_line = MIN(stretch.end_line, other.line);
    }
    return stretch;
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

/* Linkers keep the rows of every twin, and libdw mixes those of one unit. A row is the twin's if it
 * lies in its stretch of the source. */
static struct mp_source_frame own_line(struct mp_scopes *scopes,
                                       const struct mp_folded_function *twin,
                                       Dwarf_Die described_in, uint64_t address)
{
    struct stretch stretch = stretch_of(scopes, twin);
    Dwarf_Die unit;
    Dwarf_Lines *rows;
    size_t count;
    if (!stretch.first.file || !dwarf_diecu(&described_in, &unit, NULL, NULL) ||
        dwarf_getsrclines(&unit, &rows, &count) != 0)
        return (struct mp_source_frame){0};
    for (size_t i = mp_count_before(rows, count, starts_by, &address);
         i-- > 0 && address_of_row(rows, i) >= twin->fold->start;) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        int line;
        bool ends;
        if (dwarf_lineendsequence(row, &ends) == 0 && !ends && dwarf_lineno(row, &line) == 0 &&
            line >= stretch.first.line && line < stretch.end_line &&
            g_strcmp0(mp_scopes_path(scopes, &unit, dwarf_linesrc(row, NULL, NULL)),
                      stretch.first.file) == 0)
            return (struct mp_source_frame){.file = stretch.first.file, .line = line};
    }
    return (struct mp_source_frame){0};
}

static bool has_rival_source(struct mp_scopes *scopes, const struct mp_folded_function *twin)
{
    struct origin own = origin_of(scopes, twin->die);
    for (size_t i = 0; i < twin->fold->twin_count; i++) {
        const struct mp_folded_function *rival = &twin->fold->twins[i];
        if (!rival->is_described || !are_same_origin(own, origin_of(scopes, rival->die)))
            return true;
    }
    return false;
}

static struct mp_source_frame *frame_at(GArray *frames, size_t index)
{
    return &g_array_index(frames, struct mp_source_frame, index);
}

/* The DWARF describes the code as this twin's, but the innermost line may be another's. */
static void add_own_frames(struct mp_scopes *scopes, const struct mp_folded_function *twin,
                           Dwarf_Die *code, uint64_t address, GArray *frames)
{
    mp_scopes_frames_in(scopes, code, address, frames);
    if (frames->len == 0 || !has_rival_source(scopes, twin))
        return;
    if (frames->len == 1)
        *frame_at(frames, 0) = own_line(scopes, twin, *code, address);
    else
        *frame_at(frames, 0) = (struct mp_source_frame){frame_at(frames, 0)->function, NULL, 0};
}

/* The DWARF describes the code as another twin's, whose inlined calls may not be this one's. The
 * instances of a template have their lines in common. */
static struct mp_source_frame borrow_line(struct mp_scopes *scopes,
                                          const struct mp_folded_function *twin, uint64_t address)
{
    Dwarf_Die code;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    if (!mp_scopes_function(scopes, address, &code))
        return (struct mp_source_frame){0};
    mp_scopes_frames_in(scopes, &code, address, frames);
    bool same_source = are_same_origin(origin_of(scopes, twin->die), origin_of(scopes, code));
    if (frames->len == 1)
        return own_line(scopes, twin, same_source ? code : twin->die, address);
    return frames->len > 0 && same_source ? *frame_at(frames, frames->len - 1)
                                          : (struct mp_source_frame){0};
}

void mp_folded_frames(struct mp_scopes *scopes, const struct mp_folded_code *fold,
                      const struct mp_folded_function *twin, uint64_t address, GArray *frames)
{
    const struct mp_folded_function *source = twin ? twin : fold->twins;
    bool knows_source = source->is_described && (twin || !has_rival_source(scopes, source));
    Dwarf_Die function = source->die, code;
    g_array_set_size(frames, 0);
    if (twin && knows_source && mp_scopes_code_of(scopes, &function, address, &code))
        add_own_frames(scopes, twin, &code, address, frames);
    if (frames->len == 0) {
        struct mp_source_frame frame = {0};
        if (knows_source)
            frame = borrow_line(scopes, source, address);
        g_array_append_val(frames, frame);
    }
    frame_at(frames, frames->len - 1)->function = twin ? twin->name : fold->names;
}
