#include "binary/symbol/variable_units.h"

#include "binary/symbol/die.h"
#include "util/search.h"

#include <dwarf.h>
#include <string.h>

enum { SCAN_BYTES = 256 << 10, LONGEST_LOCATION_BYTES = 11 };

/* A number that may be a variable's address, and its offset in the section. */
struct found_number {
    uint64_t number, offset;
};

/* The search of one file's .debug_info for one kind of variable. It goes only as far as needed. */
struct location_scan {
    const struct mp_dwarf_sections *sections; /* NULL if nothing is left to scan */
    bool thread_local;
    uint64_t scanned_bytes;
    uint8_t *buffer; /* NULL except in the course of the scan */
    GArray *found;   /* struct found_number */
};

struct address_table {
    uint64_t start; /* in .debug_addr */
    Dwarf_Die unit;
};

struct mp_variable_units {
    Dwarf *dwarf;
    struct location_scan own[2], shared[2]; /* the second of each is for thread-local variables */
    struct mp_section_bytes addresses;
    GArray *tables;           /* struct address_table, by start; NULL until needed */
    bool has_other_addresses; /* than of 64 bits */
};

static struct location_scan new_scan(const struct mp_dwarf_sections *sections, bool thread_local)
{
    return (struct location_scan){sections, thread_local, 0, NULL,
                                  g_array_new(FALSE, FALSE, sizeof(struct found_number))};
}

static void clear_scan(struct location_scan *scan)
{
    g_free(scan->buffer);
    g_array_unref(scan->found);
}

struct mp_variable_units *mp_variable_units_open(struct mp_debug *debug)
{
    struct mp_variable_units *units = g_new0(struct mp_variable_units, 1);
    units->dwarf = mp_debug_dwarf(debug);
    units->addresses = mp_dwarf_sections_get(mp_debug_sections(debug), ".debug_addr");
    units->has_other_addresses =
        mp_image_header(mp_debug_dwarf_file(debug))->e_ident[EI_CLASS] != ELFCLASS64;
    for (int thread_local = 0; thread_local < 2; thread_local ++) {
        units->own[thread_local] = new_scan(mp_debug_sections(debug), thread_local);
        units->shared[thread_local] = new_scan(mp_debug_shared_sections(debug), thread_local);
    }
    return units;
}

void mp_variable_units_close(struct mp_variable_units *units)
{
    for (int i = 0; i < 2; i++) {
        clear_scan(&units->own[i]);
        clear_scan(&units->shared[i]);
    }
    g_clear_pointer(&units->tables, g_array_unref);
    g_free(units);
}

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

/* False at the end of the section. */
static bool scan_further(struct location_scan *scan)
{
    if (!scan->sections)
        return false;
    if (!scan->buffer)
        scan->buffer = g_malloc0(SCAN_BYTES + LONGEST_LOCATION_BYTES);
    /* The end of one part begins the next, so that a compressed section is read only forwards. */
    uint8_t *bytes = scan->buffer;
    memmove(bytes, bytes + SCAN_BYTES, LONGEST_LOCATION_BYTES);
    size_t size = mp_dwarf_sections_copy(scan->sections, ".debug_info", scan->scanned_bytes,
                                         bytes + LONGEST_LOCATION_BYTES, SCAN_BYTES);
    memset(bytes + LONGEST_LOCATION_BYTES + size, 0, SCAN_BYTES - size);
    size_t starts = MIN(size + LONGEST_LOCATION_BYTES, SCAN_BYTES);
    find_locations(scan, bytes, starts, 1 + sizeof(uint64_t) + scan->thread_local);
    if (scan->thread_local)
        find_locations(scan, bytes, starts, 2 + sizeof(uint32_t));
    scan->scanned_bytes += SCAN_BYTES;
    if (size == 0) {
        scan->sections = NULL;
        g_clear_pointer(&scan->buffer, g_free);
    }
    return true;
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

/* Clang's DWARF 5, Go's and all split DWARF keep their addresses in tables. The units of a program
 * that was optimised as a whole may share one. */
static bool visit_in_tables(struct mp_variable_units *units, uint64_t number,
                            mp_unit_visitor *visit, void *context)
{
    if (units->addresses.size == 0)
        return false;
    const uint8_t *start = units->addresses.bytes, *end = start + units->addresses.size;
    for (const uint8_t *at = start; (at = memmem(at, end - at, &number, sizeof number)); at++) {
        if (!units->tables)
            units->tables = list_tables(units->dwarf);
        struct address_table *tables = (void *)units->tables->data;
        size_t count =
            MP_COUNT_UP_TO(units->tables, struct address_table, start, (uint64_t)(at - start));
        for (size_t i = count; i > 0 && tables[i - 1].start == tables[count - 1].start; i--) {
            if ((at - start - tables[i - 1].start) % sizeof number == 0 &&
                visit(context, &tables[i - 1].unit))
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
