#include "linkmap.h"

#include "sys.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

struct dynamic_symbols {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *sysv_hash;
};

static struct dynamic_symbols symbols_of(const struct link_map *map)
{
    struct dynamic_symbols table = {0};
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these in place, except where the section is read-only. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = (const void *)(value < map->l_addr ? value + map->l_addr : value);
        if (entry->d_tag == DT_SYMTAB)
            table.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            table.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            table.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            table.sysv_hash = address;
    }
    return table;
}

static bool is_definition(const struct dynamic_symbols *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(table->names + symbol->st_name, name) == 0;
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
        if (is_definition(table, index, name))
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

void *mp_linkmap_find(const char *name)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        const ElfW(Sym) *symbol = definition_in(map, name);
        if (symbol)
            return (void *)(map->l_addr + symbol->st_value);
    }
    return NULL;
}

void *mp_linkmap_libc_function(const char *name)
{
    const struct link_map *libc = mp_linkmap_next_definer("gnu_get_libc_version");
    const ElfW(Sym) *symbol = libc ? definition_in(libc, name) : NULL;
    bool is_plain = symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
    return is_plain ? (void *)(libc->l_addr + symbol->st_value) : NULL;
}

static void keep_weakly_referenced(const struct link_map *map, const char **names, size_t count)
{
    struct dynamic_symbols table = symbols_of(map);
    /* In both hash formats, the undefined symbols have indexes below the table's second word. */
    const uint32_t *hash = table.gnu_hash ? table.gnu_hash : table.sysv_hash;
    for (uint32_t index = 0; hash && table.symbols && table.names && index < hash[1]; index++) {
        const ElfW(Sym) *symbol = &table.symbols[index];
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_WEAK)
            continue;
        for (size_t i = 0; i < count; i++) {
            if (names[i] && strcmp(names[i], table.names + symbol->st_name) == 0)
                names[i] = NULL;
        }
    }
}

void mp_linkmap_hide_exports(const char **names, size_t count)
{
    const struct link_map *self = mp_linkmap_self();
    const ElfW(Phdr) *first = (const void *)((const char *)&mp_own_header + mp_own_header.e_phoff);
    /* Go on only if the table is in the first segment, and that is read-only data. */
    if (!self || first->p_type != PT_LOAD || first->p_flags != PF_R ||
        (uintptr_t)symbols_of(self).symbols - (uintptr_t)&mp_own_header >= first->p_memsz)
        return;
    /* A library may have tested its weak reference and found our hook. Its call binds lazily, and
     * must then still find the hook. */
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
        keep_weakly_referenced(map, names, count);
    if (MP_SYS(mprotect, &mp_own_header, first->p_memsz, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        ElfW(Sym) *symbol = names[i] ? (ElfW(Sym) *)definition_in(self, names[i]) : NULL;
        if (symbol)
            symbol->st_value = 0; /* the loader skips a symbol whose value is 0 */
    }
    MP_SYS(mprotect, &mp_own_header, first->p_memsz, PROT_READ);
}
