#include "linkmap.h"

#include "sys.h"

#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct dynamic_symbols {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *sysv_hash;
    const uint16_t *versions;
    const ElfW(Rela) * relocations;
    size_t relocation_count;
};

static uintptr_t distance(uintptr_t from, const void *to)
{
    return from > (uintptr_t)to ? from - (uintptr_t)to : (uintptr_t)to - from;
}

/* The loader relocates the dynamic section in place, except where it is read-only, as in the vDSO.
 * That may be linked at any address. */
static const void *relocated(const struct link_map *map, uintptr_t value)
{
    uintptr_t moved = value + map->l_addr;
    return (const void *)(distance(moved, map->l_ld) < distance(value, map->l_ld) ? moved : value);
}

static struct dynamic_symbols symbols_of(const struct link_map *map)
{
    struct dynamic_symbols table = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = relocated(map, value);
        if (entry->d_tag == DT_SYMTAB)
            table.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            table.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            table.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            table.sysv_hash = address;
        else if (entry->d_tag == DT_VERSYM)
            table.versions = address;
        else if (entry->d_tag == DT_RELA)
            table.relocations = address;
        else if (entry->d_tag == DT_RELASZ)
            table.relocation_count = value / sizeof *table.relocations;
    }
    return table;
}

/* Not strcmp: a sanitizer replaces that, and calls a hook before its own version works. */
static bool has_name(const struct dynamic_symbols *table, const ElfW(Sym) * symbol,
                     const char *name)
{
    const char *letter = table->names + symbol->st_name;
    for (; *name && *letter == *name; name++)
        letter++;
    return *letter == *name;
}

static bool is_definition(const struct dynamic_symbols *table, uint32_t index, const char *name)
{
    enum { SUPERSEDED_VERSION = 0x8000 };
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && symbol->st_value != 0 &&
           has_name(table, symbol, name) &&
           !(table->versions && (table->versions[index] & SUPERSEDED_VERSION));
}

static const ElfW(Sym) * find_in_gnu_hash(const struct dynamic_symbols *table, const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uint32_t bucket_count = table->gnu_hash[0], first_hashed = table->gnu_hash[1];
    const uint32_t *buckets = &table->gnu_hash[4 + table->gnu_hash[2] * (sizeof(ElfW(Addr)) / 4)];
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index != 0; index++) {
        if ((chain[index - first_hashed] ^ hash) <= 1 && is_definition(table, index, name))
            return &table->symbols[index];
        if (chain[index - first_hashed] & 1)
            break;
    }
    return NULL;
}

static const ElfW(Sym) * definition_in(const struct link_map *map, const char *name)
{
    struct dynamic_symbols table = symbols_of(map);
    if (!table.symbols || !table.names)
        return NULL;
    if (table.gnu_hash)
        return find_in_gnu_hash(&table, name);
    for (uint32_t index = 0; table.sysv_hash && index < table.sysv_hash[1]; index++) {
        if (is_definition(&table, index, name))
            return &table.symbols[index];
    }
    return NULL;
}

const struct link_map *mp_linkmap_self(void)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map;
}

const struct link_map *mp_linkmap_next_definer(const char *name)
{
    const struct link_map *map = mp_linkmap_self();
    do
        map = map ? map->l_next : NULL;
    while (map && !definition_in(map, name));
    return map;
}

bool mp_linkmap_defined_earlier(const char *name)
{
    const struct link_map *map = mp_linkmap_self();
    do
        map = map ? map->l_prev : NULL;
    while (map && !definition_in(map, name));
    return map != NULL;
}

void *mp_linkmap_find_in(const struct link_map *map, const char *name)
{
    const ElfW(Sym) *symbol = map ? definition_in(map, name) : NULL;
    if (!symbol)
        return NULL;
    void *address = (void *)(map->l_addr + symbol->st_value);
    bool is_chosen_at_run_time = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
    return is_chosen_at_run_time ? ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP))
                                 : address;
}

void *mp_linkmap_find(const char *name)
{
    const struct link_map *map = _r_debug.r_map;
    while (map && !definition_in(map, name))
        map = map->l_next;
    return mp_linkmap_find_in(map, name);
}

void *mp_linkmap_next(const char *name)
{
    return mp_linkmap_find_in(mp_linkmap_next_definer(name), name);
}

/* libc is known by a variable that no other preload has a reason to replace. */
void *mp_linkmap_libc_function(const char *name)
{
    return mp_linkmap_find_in(mp_linkmap_next_definer("_libc_intl_domainname"), name);
}

static bool is_weak_reference(const struct dynamic_symbols *table, size_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK && name &&
           has_name(table, symbol, name);
}

/* In both hash formats, the undefined symbols have indexes below the table's second word. But GNU
 * ld writes 1 there if the file defines nothing. */
static size_t undefined_symbols_end(const struct dynamic_symbols *table)
{
    const uint32_t *hash = table->gnu_hash ? table->gnu_hash : table->sysv_hash;
    size_t end = hash ? hash[1] : 0;
    size_t count = end == 1 && table->relocations ? table->relocation_count : 0;
    for (size_t i = 0; i < count; i++) {
        size_t index = ELF64_R_SYM(table->relocations[i].r_info);
        end = index >= end ? index + 1 : end;
    }
    return end;
}

static void keep_weakly_referenced(const struct link_map *map, const char **names, size_t count)
{
    struct dynamic_symbols table = symbols_of(map);
    size_t end = table.symbols && table.names ? undefined_symbols_end(&table) : 0;
    for (size_t index = 0; index < end; index++) {
        bool is_weak = ELF64_ST_BIND(table.symbols[index].st_info) == STB_WEAK;
        for (size_t i = 0; is_weak && i < count; i++)
            names[i] = is_weak_reference(&table, index, names[i]) ? NULL : names[i];
    }
}

static void erase_own_symbols(const char *const *names, size_t count)
{
    const struct link_map *self = mp_linkmap_self();
    const ElfW(Phdr) *first = (const void *)((const char *)&mp_own_header + mp_own_header.e_phoff);
    while (first->p_type != PT_LOAD)
        first++;
    /* Go on only if the table is in the first segment, and that is read-only data. */
    if (!self || first->p_flags != PF_R ||
        (uintptr_t)symbols_of(self).symbols - (uintptr_t)&mp_own_header >= first->p_memsz ||
        MP_SYS(mprotect, &mp_own_header, first->p_memsz, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        ElfW(Sym) *symbol = names[i] ? (ElfW(Sym) *)definition_in(self, names[i]) : NULL;
        if (symbol)
            symbol->st_value = 0; /* the loader skips a symbol whose value is 0 */
    }
    MP_SYS(mprotect, &mp_own_header, first->p_memsz, PROT_READ);
}

void mp_linkmap_hide_exports(const char **names, size_t count)
{
    /* A library may have tested its weak reference and found our hook. Its call binds lazily, and
     * must then still find the hook. */
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        keep_weakly_referenced(map, names, count);
    erase_own_symbols(names, count);
}

/* The word is read-only by now, which this way of writing overrides. */
static void clear_word(uintptr_t address)
{
    long fd = MP_SYS(openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    MP_SYS(pwrite64, fd, &(uintptr_t){0}, sizeof(uintptr_t), address);
    MP_SYS(close, fd);
}

static void unbind_weak_references(const struct link_map *map, const char *name)
{
    struct dynamic_symbols table = symbols_of(map);
    const char *found[] = {name};
    keep_weakly_referenced(map, found, 1);
    for (size_t i = 0; !found[0] && table.relocations && i < table.relocation_count; i++) {
        if (is_weak_reference(&table, ELF64_R_SYM(table.relocations[i].r_info), name))
            clear_word(map->l_addr + table.relocations[i].r_offset);
    }
}

void mp_linkmap_withdraw_export(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        unbind_weak_references(map, name);
    erase_own_symbols(&name, 1);
}
