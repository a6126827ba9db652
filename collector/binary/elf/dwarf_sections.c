#include "binary/elf/dwarf_sections.h"

#include "binary/elf/lazy_section.h"

#include <glib.h>
#include <string.h>

static const char *const names[] = {
    ".debug_info",   ".debug_abbrev",      ".debug_str",       ".debug_line", ".debug_line_str",
    ".debug_ranges", ".debug_rnglists",    ".debug_loclists",  ".debug_loc",  ".debug_addr",
    ".debug_types",  ".debug_str_offsets", ".gnu_debugaltlink"};

enum { SECTION_COUNT = G_N_ELEMENTS(names) };

struct mp_dwarf_sections {
    struct mp_lazy_section *lazy[SECTION_COUNT]; /* NULL for those that are absent */
    struct mp_section_bytes contents[SECTION_COUNT];
    Elf *elf;
};

struct mp_dwarf_sections *mp_dwarf_sections_open(const struct mp_image *image)
{
    struct mp_dwarf_sections *sections = g_new0(struct mp_dwarf_sections, 1);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        g_autofree char *older_name = g_strconcat(".z", names[i] + 1, NULL);
        Elf_Scn *section = mp_image_section(image, names[i], NULL);
        struct mp_stored_section stored;
        if (mp_image_storage(image, section ? section : mp_image_section(image, older_name, NULL),
                             &stored))
            sections->lazy[i] = mp_lazy_section_open(&stored);
        sections->contents[i].name = names[i];
        if (sections->lazy[i]) {
            sections->contents[i].bytes = mp_lazy_section_bytes(sections->lazy[i]);
            sections->contents[i].size = stored.bytes;
        }
    }
    return sections;
}

void mp_dwarf_sections_close(struct mp_dwarf_sections *sections)
{
    if (!sections)
        return;
    elf_end(sections->elf);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        mp_lazy_section_close(sections->lazy[i]);
    g_free(sections);
}

static size_t index_of(const char *name)
{
    size_t i = 0;
    while (strcmp(names[i], name) != 0)
        i++;
    return i;
}

struct mp_section_bytes mp_dwarf_sections_get(const struct mp_dwarf_sections *sections,
                                              const char *name)
{
    return sections->contents[index_of(name)];
}

uint8_t *mp_dwarf_sections_edit(struct mp_dwarf_sections *sections, const char *name)
{
    struct mp_lazy_section *section = sections->lazy[index_of(name)];
    return section ? mp_lazy_section_edit(section) : NULL;
}

size_t mp_dwarf_sections_copy(const struct mp_dwarf_sections *sections, const char *name,
                              uint64_t offset, void *buffer, size_t size)
{
    size_t i = index_of(name);
    if (!sections->lazy[i] || offset >= sections->contents[i].size)
        return 0;
    size = MIN(size, sections->contents[i].size - offset);
    mp_lazy_section_copy(sections->lazy[i], offset, buffer, size);
    return size;
}

void mp_dwarf_sections_observe(const struct mp_dwarf_sections *sections, const char *name,
                               struct mp_section_observer observer)
{
    struct mp_lazy_section *section = sections->lazy[index_of(name)];
    if (section)
        mp_lazy_section_observe(section, observer);
}

void mp_dwarf_sections_replace(struct mp_dwarf_sections *sections, struct mp_section_bytes contents)
{
    size_t i = index_of(contents.name);
    g_clear_pointer(&sections->lazy[i], mp_lazy_section_close);
    sections->contents[i] = contents;
}

Elf *mp_dwarf_sections_elf(struct mp_dwarf_sections *sections)
{
    if (!sections->elf)
        sections->elf = mp_memory_elf_new(sections->contents, SECTION_COUNT);
    return sections->elf;
}

bool mp_dwarf_sections_have_failed(const struct mp_dwarf_sections *sections)
{
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (sections->lazy[i] && mp_lazy_section_has_failed(sections->lazy[i]))
            return true;
    }
    return false;
}
