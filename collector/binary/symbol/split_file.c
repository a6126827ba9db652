#include "binary/symbol/split_file.h"

#include "binary/elf/image.h"
#include "binary/elf/memory_elf.h"

#include <glib.h>
#include <string.h>

enum split_part {
    PART_INFO,
    PART_TYPES,
    PART_ABBREV,
    PART_LOC,
    PART_LOCLISTS,
    PART_RNGLISTS,
    PART_STR_OFFSETS,
    PART_STR,
    PART_COUNT,
};

/* .debug_line.dwo is left out. It lists the files of the type units, and libdw would take it for
 * the compilation unit's list, which is in the binary. */
static const struct {
    const char *name;
    uint32_t column_ids[2]; /* in GNU's index and in that of DWARF 5; 0 for none */
} parts[PART_COUNT] = {
    [PART_INFO] = {".debug_info.dwo", {1, 1}},
    [PART_TYPES] = {".debug_types.dwo", {2, 0}},
    [PART_ABBREV] = {".debug_abbrev.dwo", {3, 3}},
    [PART_LOC] = {".debug_loc.dwo", {5, 0}},
    [PART_LOCLISTS] = {".debug_loclists.dwo", {0, 5}},
    [PART_RNGLISTS] = {".debug_rnglists.dwo", {0, 8}},
    [PART_STR_OFFSETS] = {".debug_str_offsets.dwo", {6, 6}},
    [PART_STR] = {".debug_str.dwo", {0, 0}},
};

/* Says which piece of each section belongs to a unit. Rows count from 1. All zero if damaged. */
struct package_index {
    bool is_standard;
    uint32_t columns, rows, slots;
    const uint8_t *ids, *rows_of_ids, *offsets, *sizes; /* the columns' ids are row 0 of offsets */
};

struct mp_split_file {
    struct mp_image *image;
    bool is_package;
    struct package_index units, types;
};

static uint32_t word_at(const uint8_t *table, size_t index)
{
    uint32_t word;
    memcpy(&word, table + index * sizeof word, sizeof word);
    return word;
}

static struct package_index read_index(const Elf_Data *data)
{
    enum { HEADER_BYTES = 16, MAX_COLUMNS = 16 };
    if (!data || data->d_size < HEADER_BYTES)
        return (struct package_index){0};
    const uint8_t *bytes = data->d_buf;
    uint16_t version;
    memcpy(&version, bytes, sizeof version);
    struct package_index index = {.is_standard = version == 5,
                                  .columns = word_at(bytes, 1),
                                  .rows = word_at(bytes, 2),
                                  .slots = word_at(bytes, 3)};
    uint64_t row_bytes = 4 * (uint64_t)index.columns, slots = index.slots, rows = index.rows;
    if ((!index.is_standard && word_at(bytes, 0) != 2) || index.columns > MAX_COLUMNS ||
        index.columns == 0 || HEADER_BYTES + 12 * slots + (2 * rows + 1) * row_bytes > data->d_size)
        return (struct package_index){0};
    index.ids = bytes + HEADER_BYTES;
    index.rows_of_ids = index.ids + 8 * slots;
    index.offsets = index.rows_of_ids + 4 * slots;
    index.sizes = index.offsets + rows * row_bytes;
    return index;
}

struct mp_split_file *mp_split_file_open(int fd)
{
    struct mp_image *image = mp_image_adopt(fd);
    if (!image)
        return NULL;
    struct mp_split_file *file = g_new(struct mp_split_file, 1);
    *file = (struct mp_split_file){
        .image = image,
        .is_package = mp_image_section(image, ".debug_cu_index", NULL) != NULL,
        .units = read_index(mp_image_section_data(image, ".debug_cu_index", NULL)),
        .types = read_index(mp_image_section_data(image, ".debug_tu_index", NULL))};
    return file;
}

void mp_split_file_close(struct mp_split_file *file)
{
    if (file)
        mp_image_close(file->image);
    g_free(file);
}

bool mp_split_file_is_package(const struct mp_split_file *file)
{
    return file->is_package;
}

/* 0 if there is none. */
static uint32_t find_row(const struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slots - 1, step = (id >> 32 & mask) | 1;
    for (uint64_t tries = 0, slot = id & mask; tries < index->slots; tries++) {
        uint32_t row = word_at(index->rows_of_ids, slot);
        if (row == 0 || memcmp(index->ids + slot * sizeof id, &id, sizeof id) == 0)
            return row <= index->rows ? row : 0;
        slot = (slot + step) & mask;
    }
    return 0;
}

struct package_piece {
    uint32_t offset, size;
};

static struct package_piece piece_of(const struct package_index *index, uint32_t row,
                                     enum split_part part)
{
    uint32_t id = parts[part].column_ids[index->is_standard];
    for (size_t column = 0; id && column < index->columns; column++) {
        size_t cell = (size_t)row * index->columns + column;
        if (word_at(index->offsets, column) == id)
            return (struct package_piece){word_at(index->offsets, cell),
                                          word_at(index->sizes, cell)};
    }
    return (struct package_piece){0};
}

struct unit_copy {
    GString *parts[PART_COUNT];
};

static struct unit_copy start_copy(void)
{
    struct unit_copy copy;
    for (int part = 0; part < PART_COUNT; part++)
        copy.parts[part] = g_string_new(NULL);
    return copy;
}

static int finish_copy(struct unit_copy *copy)
{
    struct mp_section_bytes sections[PART_COUNT];
    for (int part = 0; part < PART_COUNT; part++)
        sections[part] = (struct mp_section_bytes){parts[part].name, copy->parts[part]->str,
                                                   copy->parts[part]->len};
    int fd = mp_memory_elf_write(sections, PART_COUNT);
    for (int part = 0; part < PART_COUNT; part++)
        g_string_free(copy->parts[part], TRUE);
    return fd;
}

/* GCC gives each type unit a section of its own, and libdw reads only the first of a name. */
static int copy_whole(const struct mp_image *image)
{
    struct unit_copy copy = start_copy();
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(image, section, &header));) {
        const char *name = mp_image_section_name(image, &header);
        for (int part = 0; part < PART_COUNT; part++) {
            const Elf_Data *data =
                g_strcmp0(name, parts[part].name) == 0 ? mp_image_contents(image, section) : NULL;
            if (data)
                g_string_append_len(copy.parts[part], data->d_buf, (gssize)data->d_size);
        }
    }
    return finish_copy(&copy);
}

static void copy_piece(const struct mp_split_file *file, struct package_piece piece,
                       enum split_part part, struct unit_copy *copy)
{
    const Elf_Data *data =
        piece.size ? mp_image_section_data(file->image, parts[part].name, NULL) : NULL;
    /* The second test stops a damaged index from listing one piece many times. */
    if (data && (uint64_t)piece.offset + piece.size <= data->d_size &&
        copy->parts[part]->len + piece.size <= data->d_size)
        g_string_append_len(copy->parts[part], (const char *)data->d_buf + piece.offset,
                            piece.size);
}

/* A package has one table of strings, too large to copy for each unit. */
static void copy_strings(const struct mp_split_file *file, bool has_header, struct unit_copy *copy)
{
    const Elf_Data *all = mp_image_section_data(file->image, parts[PART_STR].name, NULL);
    GString *offsets = copy->parts[PART_STR_OFFSETS], *strings = copy->parts[PART_STR];
    const GString *units = copy->parts[copy->parts[PART_INFO]->len ? PART_INFO : PART_TYPES];
    /* In 64-bit DWARF, the low half of an offset will do: a package's index has only 32 bits. */
    size_t width = units->len >= 4 && word_at((uint8_t *)units->str, 0) == UINT32_MAX ? 8 : 4;
    size_t first = (has_header ? 2 * width : 0) + (G_BYTE_ORDER == G_BIG_ENDIAN ? width - 4 : 0);
    for (size_t at = first; all && at + 4 <= offsets->len; at += width) {
        uint32_t old = word_at((uint8_t *)offsets->str + at, 0), moved = UINT32_MAX;
        if (old < all->d_size && strings->len <= 2 * all->d_size) {
            const char *text = (const char *)all->d_buf + old;
            moved = strings->len;
            g_string_append_len(strings, text, (gssize)strnlen(text, all->d_size - old));
            g_string_append_c(strings, '\0');
        }
        memcpy(offsets->str + at, &moved, sizeof moved);
    }
}

static bool share_piece(const struct package_index *index, uint32_t row, uint32_t other,
                        enum split_part part)
{
    return piece_of(index, row, part).offset == piece_of(index, other, part).offset;
}

/* libdw comes to the type units of DWARF 4 only after a compilation unit. */
static void add_empty_unit(struct unit_copy *copy)
{
    static const struct __attribute__((packed)) {
        uint32_t length;
        uint16_t version;
        uint32_t abbrev_offset;
        uint8_t address_bytes, end;
    } unit = {sizeof unit - sizeof unit.length, 4, 0, sizeof(void *), 0};
    g_string_append_len(copy->parts[PART_INFO], (const char *)&unit, sizeof unit);
}

static int copy_from_package(const struct mp_split_file *file, const struct package_index *index,
                             uint64_t id)
{
    uint32_t row = find_row(index, id);
    if (!row)
        return -1;
    struct unit_copy copy = start_copy();
    for (int part = 0; part < PART_COUNT; part++)
        copy_piece(file, piece_of(index, row, part), part, &copy);
    for (uint32_t other = 1; index == &file->types && other <= index->rows; other++) {
        enum split_part part = index->is_standard ? PART_INFO : PART_TYPES;
        if (other != row && share_piece(index, row, other, PART_ABBREV) &&
            share_piece(index, row, other, PART_STR_OFFSETS))
            copy_piece(file, piece_of(index, other, part), part, &copy);
    }
    copy_strings(file, index->is_standard, &copy);
    if (copy.parts[PART_INFO]->len == 0)
        add_empty_unit(&copy);
    return finish_copy(&copy);
}

int mp_split_file_copy_unit(struct mp_split_file *file, uint64_t id)
{
    return file->is_package ? copy_from_package(file, &file->units, id) : copy_whole(file->image);
}

int mp_split_file_copy_types(struct mp_split_file *file, uint64_t signature)
{
    return copy_from_package(file, &file->types, signature);
}
