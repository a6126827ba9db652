#include "language/go/go_tables.h"

#include "binary/elf/frame_table.h"
#include "util/search.h"

/* The run time's description of a module starts with these words. Each table is a slice: an
 * address, a length and a capacity. */
enum {
    HEADER_WORD = 0,
    NAMES_WORD = 1,
    UNITS_WORD = 4,
    FILES_WORD = 7,
    VALUES_WORD = 10,
    FUNCTIONS_WORD = 13,
    INDEX_WORD = 16,
    FIRST_PC_WORD = 20,
    TEXT_WORD = 22,
    MODULE_WORDS = 41,
};

/* The offsets in a function's record that all formats share. */
enum {
    NAME_AT = 4,
    FRAME_BYTES_AT = 16,
    FILE_AT = 20,
    LINE_AT = 24,
    VALUE_COUNT_AT = 28,
    UNIT_AT = 32
};
enum { FLAG_FIRST_FRAME = 1, FLAG_WRITES_SP = 2, FLAG_ASSEMBLY = 4 };
enum { INLINE_INDEX_VALUE = 2, INLINE_TREE_DATA = 3, INDEX_ENTRY_BYTES = 8 };
enum { MAX_HEADER_BYTES = 256, MAX_TABLE_BYTES = 1 << 30, CHECKED_TREES = 32 };

static const struct go_format {
    uint32_t magic;
    unsigned data_word;    /* of the module: where the functions' further data begin */
    unsigned record_bytes; /* its last word holds the flags and the number of further data */
    unsigned call_bytes, call_name_at, call_parent_at; /* of an inlined call */
} formats[] = {
    {0xfffffff0, 38, 40, 20, 12, 16}, /* Go 1.18 and 1.19 */
    {0xfffffff1, 40, 44, 16, 4, 8},   /* since Go 1.20 */
};

/* A zero byte follows the last, so that every string ends. */
struct go_table {
    uint8_t *bytes;
    uint64_t size;
};

struct mp_go_tables {
    const struct mp_image *image;
    const struct go_format *format; /* NULL if the file has no usable tables */
    struct go_table names, units, files, values, functions;
    uint64_t text, data; /* data is 0 if inlined calls cannot be read */
    size_t function_count;
};

/* UINT32_MAX, which is Go's own mark for none, beyond the table. */
static uint32_t word_at(const struct go_table *table, uint64_t offset)
{
    uint32_t word = UINT32_MAX;
    if (offset + sizeof word <= table->size)
        memcpy(&word, table->bytes + offset, sizeof word);
    return word;
}

/* NULL unless a string starts there. */
static const char *string_at(const struct go_table *table, uint32_t offset)
{
    return offset < table->size && table->bytes[offset] &&
                   (offset == 0 || !table->bytes[offset - 1])
               ? (const char *)table->bytes + offset
               : NULL;
}

static uint32_t record_word(const struct mp_go_tables *tables,
                            const struct mp_go_function *function, uint64_t offset)
{
    return word_at(&tables->functions, function->record + offset);
}

/* ---- Functions ---- */

static uint64_t start_of(const struct mp_go_tables *tables, size_t index)
{
    return tables->text + word_at(&tables->functions, index * INDEX_ENTRY_BYTES);
}

static bool starts_by(const void *tables, size_t index, const void *address)
{
    return start_of(tables, index) <= *(const uint64_t *)address;
}

static bool read_function(const struct mp_go_tables *tables, size_t index,
                          struct mp_go_function *function)
{
    function->start = start_of(tables, index);
    function->end = start_of(tables, index + 1);
    function->record = word_at(&tables->functions, index * INDEX_ENTRY_BYTES + 4);
    function->name = string_at(&tables->names, record_word(tables, function, NAME_AT));
    uint32_t flags = record_word(tables, function, tables->format->record_bytes - 4) >> 8;
    function->is_first_frame = flags & FLAG_FIRST_FRAME;
    function->writes_sp = flags & FLAG_WRITES_SP;
    function->is_assembly = flags & FLAG_ASSEMBLY;
    return function->name && function->start < function->end &&
           function->record + tables->format->record_bytes <= tables->functions.size &&
           tables->text + record_word(tables, function, 0) == function->start;
}

bool mp_go_find_function(const struct mp_go_tables *tables, uint64_t address,
                         struct mp_go_function *function)
{
    size_t count = mp_count_before(tables, tables->function_count, starts_by, &address);
    /* C code that Go's own linker placed among the functions has no table of frame sizes. */
    return count > 0 && read_function(tables, count - 1, function) && address < function->end &&
           record_word(tables, function, FRAME_BYTES_AT) != 0;
}

static GArray *list_functions(const struct mp_go_tables *tables)
{
    GArray *extents = g_array_new(false, false, sizeof(struct mp_extent));
    uint64_t end = 0;
    for (size_t i = 0; i < tables->function_count; i++) {
        struct mp_extent extent = {start_of(tables, i), start_of(tables, i + 1)};
        if (extent.start < end || extent.end <= extent.start)
            continue;
        g_array_append_val(extents, extent);
        end = extent.end;
    }
    return extents;
}

/* A value that changes along a function's code is a list of pairs: the change, in zigzag form, and
 * the number of bytes for which it then holds. Returns -1 where there is none. */
static int32_t value_at(const struct mp_go_tables *tables, const struct mp_go_function *function,
                        uint32_t list, uint64_t address)
{
    if (list == 0 || list >= tables->values.size)
        return -1;
    struct mp_bytes rest = {tables->values.bytes + list,
                            tables->values.bytes + tables->values.size};
    uint32_t value = UINT32_MAX;
    for (uint64_t at = function->start, change, length; at <= address; at += length) {
        if (!mp_bytes_read_leb128(&rest, &change) || (change == 0 && at != function->start) ||
            !mp_bytes_read_leb128(&rest, &length) || length > UINT32_MAX)
            return -1;
        value += (uint32_t)(change & 1 ? ~(change >> 1) : change >> 1);
    }
    return (int32_t)value;
}

int32_t mp_go_frame_bytes(const struct mp_go_tables *tables, const struct mp_go_function *function,
                          uint64_t address)
{
    return value_at(tables, function, record_word(tables, function, FRAME_BYTES_AT), address);
}

/* ---- Lines and inlined calls ---- */

/* The address of a function's array of inlined calls; 0 if it has none. */
static uint64_t inline_tree(const struct mp_go_tables *tables,
                            const struct mp_go_function *function)
{
    unsigned fixed_bytes = tables->format->record_bytes;
    uint64_t value_count = record_word(tables, function, VALUE_COUNT_AT);
    uint32_t data_count = record_word(tables, function, fixed_bytes - 4) >> 24;
    uint32_t offset =
        record_word(tables, function, fixed_bytes + (value_count + INLINE_TREE_DATA) * 4);
    return tables->data && value_count > INLINE_INDEX_VALUE && data_count > INLINE_TREE_DATA &&
                   offset != UINT32_MAX
               ? tables->data + offset
               : 0;
}

/* The name of the inlined function, or NULL. *call gets an address that has the call's line. */
static const char *read_inlined_call(const struct mp_go_tables *tables,
                                     const struct mp_go_function *function, uint64_t tree,
                                     int32_t index, uint64_t *call)
{
    const struct go_format *format = tables->format;
    uint8_t bytes[32];
    struct go_table entry = {bytes, mp_image_read(tables->image,
                                                  tree + (uint64_t)index * format->call_bytes,
                                                  bytes, format->call_bytes)};
    *call = function->start + word_at(&entry, format->call_parent_at);
    uint32_t name = word_at(&entry, format->call_name_at);
    return name && *call < function->end ? string_at(&tables->names, name) : NULL;
}

static struct mp_table_frame frame_at(const struct mp_go_tables *tables,
                                      const struct mp_go_function *function, uint64_t address)
{
    int32_t file = value_at(tables, function, record_word(tables, function, FILE_AT), address);
    int32_t line = value_at(tables, function, record_word(tables, function, LINE_AT), address);
    struct mp_table_frame frame = {.function = function->name};
    if (file < 0 || line <= 0)
        return frame;
    uint64_t slot = (uint64_t)record_word(tables, function, UNIT_AT) + (uint32_t)file;
    frame.file = string_at(&tables->files, word_at(&tables->units, slot * 4));
    frame.line = frame.file ? (unsigned)line : 0;
    return frame;
}

size_t mp_go_frames(struct mp_image *image, uint64_t address, struct mp_table_frame *frames,
                    size_t capacity)
{
    const struct mp_go_tables *tables = mp_go_tables_of(image);
    struct mp_go_function function;
    if (!tables || !mp_go_find_function(tables, address, &function))
        return 0;
    uint64_t tree = inline_tree(tables, &function);
    uint32_t indexes =
        record_word(tables, &function, tables->format->record_bytes + INLINE_INDEX_VALUE * 4);
    for (size_t count = 0; count < capacity; count++) {
        frames[count] = frame_at(tables, &function, address);
        int32_t index = tree ? value_at(tables, &function, indexes, address) : -1;
        if (index < 0)
            return count + 1;
        frames[count].function = read_inlined_call(tables, &function, tree, index, &address);
        if (!frames[count].function)
            break;
    }
    frames[0] = (struct mp_table_frame){.function = function.name};
    return 1;
}

/* ---- Finding the tables ---- */

static bool read_table(const struct mp_image *image, uint64_t address, uint64_t size,
                       struct go_table *table)
{
    uint8_t last;
    if (size == 0 || size > MAX_TABLE_BYTES || !mp_image_read(image, address + size - 1, &last, 1))
        return false;
    *table = (struct go_table){g_malloc(size + 1), size};
    table->bytes[size] = 0;
    return mp_image_read(image, address, table->bytes, size) == size;
}

/* The format's number does not cover the later words of a module, which a release may move. */
static bool has_sound_trees(const struct mp_go_tables *tables)
{
    size_t checked = 0;
    for (size_t i = 0; i < tables->function_count && checked < CHECKED_TREES; i++) {
        struct mp_go_function function;
        uint64_t call,
            tree = read_function(tables, i, &function) ? inline_tree(tables, &function) : 0;
        if (tree && !read_inlined_call(tables, &function, tree, 0, &call))
            return false;
        checked += tree != 0;
    }
    return true;
}

static void read_tables(struct mp_go_tables *tables, const struct go_format *format,
                        const uint64_t *module)
{
    const struct mp_image *image = tables->image;
    uint64_t entries = module[INDEX_WORD + 1];
    if (!read_table(image, module[NAMES_WORD], module[NAMES_WORD + 1], &tables->names) ||
        !read_table(image, module[UNITS_WORD], module[UNITS_WORD + 1] * 4, &tables->units) ||
        !read_table(image, module[FILES_WORD], module[FILES_WORD + 1], &tables->files) ||
        !read_table(image, module[VALUES_WORD], module[VALUES_WORD + 1], &tables->values) ||
        !read_table(image, module[FUNCTIONS_WORD], module[FUNCTIONS_WORD + 1],
                    &tables->functions) ||
        entries == 0 || entries > tables->functions.size / INDEX_ENTRY_BYTES)
        return;
    tables->text = module[TEXT_WORD];
    if (start_of(tables, 0) != module[FIRST_PC_WORD])
        return;
    tables->format = format;
    tables->function_count = entries - 1;
    tables->data = module[format->data_word];
    if (!has_sound_trees(tables))
        tables->data = 0;
}

/* NULL unless a module's description starts at these words. */
static const struct go_format *format_of(const struct mp_image *image, const uint64_t *module)
{
    struct {
        uint32_t magic;
        uint8_t padding[2], instruction_bytes, pointer_bytes;
        uint64_t function_count, file_count, text, names_offset;
    } header;
    uint64_t names_offset = module[NAMES_WORD] - module[HEADER_WORD];
    if (names_offset < sizeof header || names_offset > MAX_HEADER_BYTES ||
        module[INDEX_WORD] != module[FUNCTIONS_WORD] ||
        mp_image_read(image, module[HEADER_WORD], &header, sizeof header) != sizeof header ||
        header.names_offset != names_offset || header.instruction_bytes != 1 ||
        header.pointer_bytes != sizeof *module)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (formats[i].magic == header.magic)
            return &formats[i];
    }
    return NULL;
}

/* Some linkers leave the pointers of a position-independent file to the loader. */
static void relocate(const struct mp_image *image, uint64_t address, uint64_t *words, size_t count)
{
    Elf_Data *relocations = mp_image_section_data(image, ".rela.dyn", NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t index = (relocation.r_offset - address) / sizeof *words;
        if (index < count && GELF_R_SYM(relocation.r_info) == 0)
            words[index] = (uint64_t)relocation.r_addend;
    }
}

/* An external linker may merge the tables' own section into another, but it keeps this one. */
static void find_tables(struct mp_go_tables *tables)
{
    const struct mp_image *image = tables->image;
    GElf_Shdr section;
    struct go_table data = {0};
    if ((mp_image_section(image, ".go.module", &section) ||
         mp_image_section(image, ".noptrdata", &section)) &&
        read_table(image, section.sh_addr, section.sh_size, &data)) {
        uint64_t *words = (void *)data.bytes;
        size_t count = data.size / sizeof *words;
        relocate(image, section.sh_addr, words, count);
        const struct go_format *format = NULL;
        for (size_t i = 0; !format && i + MODULE_WORDS <= count; i++) {
            if ((format = format_of(image, words + i)))
                read_tables(tables, format, words + i);
        }
    }
    g_free(data.bytes);
}

static void free_tables(void *pointer)
{
    struct mp_go_tables *tables = pointer;
    g_free(tables->names.bytes);
    g_free(tables->units.bytes);
    g_free(tables->files.bytes);
    g_free(tables->values.bytes);
    g_free(tables->functions.bytes);
    g_free(tables);
}

bool mp_go_built(const struct mp_image *image)
{
    return mp_image_section(image, ".go.buildinfo", NULL) != NULL;
}

const struct mp_go_tables *mp_go_tables_of(struct mp_image *image)
{
    struct mp_go_tables *tables = mp_image_cache(image, MP_IMAGE_RUNTIME_TABLES);
    if (!tables) {
        tables = g_new0(struct mp_go_tables, 1);
        tables->image = image;
        if (mp_image_is_decodable(image) && mp_go_built(image))
            find_tables(tables);
        if (tables->format)
            mp_frame_table_set_other_functions(image, list_functions(tables));
        mp_image_set_cache(image, MP_IMAGE_RUNTIME_TABLES, tables, free_tables);
    }
    return tables->format ? tables : NULL;
}
