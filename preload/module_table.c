#include "module_table.h"

#include "own_maps.h"
#include "segments.h"
#include "sys.h"

enum { CAPACITY = 1024, MOST_AT_START = CAPACITY * 3 / 4, MOST_HEADERS = 4, COUNT_BITS = 27 };

union module_range {
    struct {
        uint64_t first_page : 36, page_count : COUNT_BITS;
        uint64_t is_file : 1; /* and then the first page holds its ELF header */
    };
    uint64_t bits;
};

static _Atomic uint64_t ranges[CAPACITY];
static _Atomic size_t range_count;
static size_t count_at_start;
static struct mp_loaded_object program;

static void add_range(uintptr_t start, uintptr_t end, bool is_file)
{
    uint64_t pages = (end - start - 1) / MP_SMALLEST_PAGE_BYTES + 1;
    union module_range range = {
        .first_page = start / MP_SMALLEST_PAGE_BYTES, .page_count = pages, .is_file = is_file};
    size_t index = range_count++;
    if (index >= CAPACITY)
        mp_module_table_forget();
    else if (range.first_page == start / MP_SMALLEST_PAGE_BYTES && range.page_count == pages)
        ranges[index] = range.bits;
}

static struct mp_loaded_object describe(const struct dl_phdr_info *file)
{
    struct mp_loaded_object object = {.bias = file->dlpi_addr};
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object.frame_index = (const uint8_t *)start;
        if (segment->p_type != PT_LOAD)
            continue;
        object.start = object.start ? object.start : start;
        object.end = start + segment->p_memsz;
    }
    return object;
}

void mp_module_table_fill(void)
{
    struct dl_phdr_info file = mp_segments_of_program();
    program = describe(&file);
    program.is_program = true;
    /* A library's header lies at its bias, unless it is prelinked; then it is found later. */
    for (const struct link_map *map = _r_debug.r_map->l_next; map && range_count < MOST_AT_START;
         map = map->l_next) {
        file = mp_segments_at(map->l_addr);
        if (file.dlpi_phnum)
            add_range(map->l_addr, describe(&file).end, true);
    }
    count_at_start = range_count;
}

void mp_module_table_forget(void)
{
    size_t count = range_count;
    if (count <= count_at_start)
        return;
    for (size_t i = count_at_start; i < count && i < CAPACITY; i++)
        ranges[i] = 0;
    range_count = count_at_start;
}

static bool has_code(uintptr_t header, uintptr_t address, struct mp_loaded_object *object)
{
    struct dl_phdr_info file = mp_segments_at(header);
    *object = describe(&file);
    return mp_segments_hold(&file, address - file.dlpi_addr, 1, PF_X);
}

struct maps_search {
    uintptr_t address;
    struct mp_maps_line line; /* the last one that starts at or below the address */
    /* Where that line's file has its first page. Several segments may begin in that page, and the
     * program may have mapped the whole file just below. */
    uintptr_t headers[MOST_HEADERS];
    size_t header_count;
};

static bool note_line(const struct mp_maps_line *line, void *context)
{
    struct maps_search *search = context;
    if (line->start > search->address)
        return false;
    if (line->file != search->line.file)
        search->header_count = 0;
    if (line->file && line->offset == 0 && search->header_count < MOST_HEADERS)
        search->headers[search->header_count++] = line->start;
    search->line = *line;
    return line->end <= search->address;
}

static enum mp_object_search look_in_maps(uintptr_t address, struct mp_loaded_object *object)
{
    struct maps_search search = {.address = address};
    if (!mp_own_maps_visit(note_line, &search) || search.line.end <= address)
        return MP_OBJECT_UNKNOWN;
    for (size_t i = 0; i < search.header_count; i++) {
        if (has_code(search.headers[i], address, object)) {
            add_range(search.headers[i], object->end, true);
            return MP_OBJECT_FOUND;
        }
    }
    add_range(search.line.start, search.line.end, false);
    return MP_OBJECT_NONE;
}

enum mp_object_search mp_module_table_find(uintptr_t address, struct mp_loaded_object *object)
{
    if (address >= program.start && address < program.end) {
        *object = program;
        return MP_OBJECT_FOUND;
    }
    for (size_t i = 0, count = range_count; i < count && i < CAPACITY; i++) {
        union module_range range = {.bits = ranges[i]};
        uintptr_t start = (uintptr_t)range.first_page * MP_SMALLEST_PAGE_BYTES;
        if (address - start >= (uintptr_t)range.page_count * MP_SMALLEST_PAGE_BYTES)
            continue;
        if (!range.is_file)
            return MP_OBJECT_NONE;
        if (has_code(start, address, object))
            return MP_OBJECT_FOUND;
    }
    return look_in_maps(address, object);
}
