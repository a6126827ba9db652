#include "binary/symbol/variable_units.h"

#include "binary/symbol/die.h"
#include "util/search.h"

#include <dwarf.h>
#include <string.h>

enum { SCAN_BYTES = 32 << 10, LONGEST_LOCATION_BYTES = 11 };

/* A number that may be a variable's address, and its offset in the section. */
struct found_number {
    uint64_t number, offset;
};

/* The search of one file's .debug_info for one kind of variable. It goes only as far as needed. */
struct location_scan {
    const struct mp_dwarf_sections *sections; /* may be NULL */
    bool thread_local;
    uint64_t scanned_bytes;
    uint8_t last_bytes[LONGEST_LOCATION_BYTES]; /* in which no location has been looked for yet */
    GArray *found;                              /* struct found_number */
};

struct address_table {
    uint64_t start; /* in .debug_addr */
    Dwarf_Die unit;
};

struct mp_variable_units {
    Dwarf *dwarf;
    struct location_scan own[2], shared[2]; /* the second of each is for thread-local variables */
    struct mp_section_bytes addresses;
    GElf_Shdr code;
    uint64_t tls_bytes;
    GArray *tables;           /* struct address_table, by start; NULL until needed */
    GArray *in_tables;        /* struct found_number, whose offsets index tables */
    bool has_other_addresses; /* than of 64 bits */
};

/* A location is its length, an operation with a number and, if thread-local, one more operation. */
static bool read_location(const uint8_t *at, bool thread_local, uint64_t *number)
{
    uint8_t length = at[0];
    uint32_t narrow;
    if (thread_local && at[length] != DW_OP_form_tls_address &&
        at[length] != DW_OP_GNU_push_tls_address)
        return false;
    if (length == 2 + sizeof narrow) {
        memcpy(&narrow, at + 2, sizeof narrow);
        *number = narrow;
        return at[1] == DW_OP_const4u;
    }
    memcpy(number, at + 2, sizeof *number);
    /* Discarded variables are at 0, and bytes that match by chance seldom make an address. */
    return thread_local ? at[1] == DW_OP_const8u || at[1] == DW_OP_addr
                        : at[1] == DW_OP_addr && *number != 0 && *number >> 48 == 0;
}

static void find_locations(struct location_scan *scan, const uint8_t *bytes, size_t size,
                           uint8_t length)
{
    for (const uint8_t *at = bytes; (at = memchr(at, length, bytes + size - at)); at++) {
        struct found_number found = {.offset = scan->scanned_bytes + (at - bytes) -
                                               LONGEST_LOCATION_BYTES};
        if (read_location(at, scan->thread_local, &found.number))
            g_array_append_val(scan->found, found);
    }
}

/* Searches as much of the bytes as continues the scan. */
static void scan_bytes(void *context, uint64_t offset, const uint8_t *bytes, size_t size)
{
    struct location_scan *scan = context;
    uint8_t joined[LONGEST_LOCATION_BYTES + SCAN_BYTES];
    for (uint64_t seen; (seen = scan->scanned_bytes - offset) < size;) {
        size_t count = MIN(size - seen, SCAN_BYTES);
        memcpy(joined, scan->last_bytes, LONGEST_LOCATION_BYTES);
        memcpy(joined + LONGEST_LOCATION_BYTES, bytes + seen, count);
        memcpy(scan->last_bytes, joined + count, LONGEST_LOCATION_BYTES);
        find_locations(scan, joined, count, 1 + sizeof(uint64_t) + scan->thread_local);
        if (scan->thread_local)
            find_locations(scan, joined, count, 2 + sizeof(uint32_t));
        scan->scanned_bytes += count;
    }
}

/* False at the end of the section. Zeros follow that, so that its last bytes are searched too. */
static bool scan_further(struct location_scan *scan)
{
    uint64_t offset = scan->scanned_bytes;
    if (!scan->sections || offset >= mp_dwarf_sections_get(scan->sections, ".debug_info").size +
                                         LONGEST_LOCATION_BYTES)
        return false;
    uint8_t bytes[SCAN_BYTES] = {0};
    mp_dwarf_sections_copy(scan->sections, ".debug_info", offset, bytes, sizeof bytes);
    scan_bytes(scan, offset, bytes, sizeof bytes);
    return true;
}

static struct location_scan new_scan(const struct mp_dwarf_sections *sections, bool thread_local)
{
    return (struct location_scan){.sections = sections,
                                  .thread_local = thread_local,
                                  .found = g_array_new(FALSE, FALSE, sizeof(struct found_number))};
}

/* A debug file has the header of this section, without its contents. */
static GElf_Shdr find_code(const struct mp_image *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(file, section, &header));) {
        if (g_strcmp0(mp_image_section_name(file, &header), ".text") == 0)
            return header;
    }
    return (GElf_Shdr){0};
}

struct mp_variable_units *mp_variable_units_open(struct mp_debug *debug)
{
    const struct mp_dwarf_sections *sections = mp_debug_sections(debug);
    struct mp_variable_units *units = g_new0(struct mp_variable_units, 1);
    units->dwarf = mp_debug_dwarf(debug);
    units->addresses = mp_dwarf_sections_get(sections, ".debug_addr");
    units->has_other_addresses =
        mp_image_header(mp_debug_dwarf_file(debug))->e_ident[EI_CLASS] != ELFCLASS64;
    const GElf_Phdr *tls = mp_image_segment(mp_debug_dwarf_file(debug), PT_TLS);
    units->tls_bytes = tls ? tls->p_memsz : 0;
    units->code = find_code(mp_debug_dwarf_file(debug));
    for (int i = 0; i < 2; i++) {
        units->own[i] = new_scan(sections, i == 1);
        units->shared[i] = new_scan(mp_debug_shared_sections(debug), i == 1);
    }
    scan_further(&units->own[0]); /* the start has been inflated already */
    mp_dwarf_sections_observe(sections, ".debug_info",
                              (struct mp_section_observer){scan_bytes, &units->own[0]});
    return units;
}

void mp_variable_units_close(struct mp_variable_units *units)
{
    if (!units)
        return;
    mp_dwarf_sections_observe(units->own[0].sections, ".debug_info",
                              (struct mp_section_observer){0});
    for (int i = 0; i < 2; i++) {
        g_array_unref(units->own[i].found);
        g_array_unref(units->shared[i].found);
    }
    g_clear_pointer(&units->tables, g_array_unref);
    g_clear_pointer(&units->in_tables, g_array_unref);
    g_free(units);
}

/* Moves *index to the next place of the number among those found, or to be found. */
static const struct found_number *next_place(struct location_scan *scan, uint64_t number,
                                             size_t *index)
{
    do {
        const struct found_number *all = (void *)scan->found->data;
        while (*index < scan->found->len) {
            if (all[(*index)++].number == number)
                return &all[*index - 1];
        }
    } while (scan_further(scan));
    return NULL;
}

static bool visit_in_info(struct mp_variable_units *units, struct location_scan *scan,
                          uint64_t number, mp_unit_visitor *visit, void *context)
{
    size_t index = 0;
    for (const struct found_number *place; (place = next_place(scan, number, &index));) {
        Dwarf_Die inside, unit;
        if (dwarf_offdie(units->dwarf, place->offset, &inside) &&
            dwarf_diecu(&inside, &unit, NULL, NULL) && visit(context, &unit))
            return true;
    }
    return false;
}

static int compare_tables(const void *left, const void *right)
{
    const struct address_table *a = left, *b = right;
    return MP_COMPARE(a->start, b->start);
}

static GArray *list_tables(Dwarf *dwarf)
{
    GArray *tables = g_array_new(FALSE, FALSE, sizeof(struct address_table));
    struct address_table table;
    for (struct mp_unit_list list = {.dwarf = dwarf}; mp_unit_list_next(&list, &table.unit);) {
        Dwarf_Attribute base;
        if ((dwarf_attr(&table.unit, DW_AT_addr_base, &base) ||
             dwarf_attr(&table.unit, DW_AT_GNU_addr_base, &base)) &&
            dwarf_formudata(&base, &table.start) == 0)
            g_array_append_val(tables, table);
    }
    g_array_sort(tables, compare_tables);
    return tables;
}

/* Most entries are addresses of code, or 0 for code that was discarded. But 0 is also an offset in
 * the TLS block, and so may be any number below the size of that. */
static void search_table(struct mp_variable_units *units, size_t index, uint64_t end)
{
    bool has_zero = false;
    struct found_number found = {.offset = index};
    for (uint64_t at = g_array_index(units->tables, struct address_table, index).start;
         at < end && end - at >= sizeof found.number; at += sizeof found.number) {
        memcpy(&found.number, (const uint8_t *)units->addresses.bytes + at, sizeof found.number);
        bool is_code = found.number >= units->tls_bytes &&
                       found.number - units->code.sh_addr < units->code.sh_size;
        if (!is_code && (found.number != 0 || !has_zero))
            g_array_append_val(units->in_tables, found);
        has_zero |= found.number == 0;
    }
}

static void search_tables(struct mp_variable_units *units)
{
    units->tables = list_tables(units->dwarf);
    units->in_tables = g_array_new(FALSE, FALSE, sizeof(struct found_number));
    const struct address_table *tables = (void *)units->tables->data;
    for (size_t i = 0; i < units->tables->len; i++) {
        uint64_t next = i + 1 < units->tables->len ? tables[i + 1].start : UINT64_MAX;
        search_table(units, i, MIN(next, units->addresses.size));
    }
}

/* Clang's DWARF 5, Go's and all split DWARF keep their addresses in tables. The units of a program
 * that was optimised as a whole may share one. */
static bool visit_in_tables(struct mp_variable_units *units, uint64_t number,
                            mp_unit_visitor *visit, void *context)
{
    if (units->addresses.size == 0)
        return false;
    if (!units->tables)
        search_tables(units);
    struct address_table *tables = (void *)units->tables->data;
    struct location_scan finished = {.found = units->in_tables};
    size_t index = 0;
    for (const struct found_number *place; (place = next_place(&finished, number, &index));) {
        for (size_t i = place->offset + 1;
             i > 0 && tables[i - 1].start == tables[place->offset].start; i--) {
            if (visit(context, &tables[i - 1].unit))
                return true;
        }
    }
    return false;
}

static bool visit_all(Dwarf *dwarf, mp_unit_visitor *visit, void *context)
{
    Dwarf_Die unit;
    for (struct mp_unit_list list = {.dwarf = dwarf}; mp_unit_list_next(&list, &unit);) {
        if (visit(context, &unit))
            return true;
    }
    return false;
}

bool mp_variable_units_visit(struct mp_variable_units *units, uint64_t number, bool thread_local,
                             mp_unit_visitor *visit, void *context)
{
    if (visit_in_tables(units, number, visit, context) ||
        visit_in_info(units, &units->own[thread_local], number, visit, context))
        return true;
    /* What is in dwz's shared file counts only if one of this module's units imports it. */
    bool may_be_anywhere = units->has_other_addresses ||
                           next_place(&units->shared[thread_local], number, &(size_t){0});
    return may_be_anywhere && visit_all(units->dwarf, visit, context);
}
