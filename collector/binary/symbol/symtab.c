#include "binary/symbol/symtab.h"

#include "binary/elf/mini_debug.h"
#include "binary/symbol/demangle.h"

#include <string.h>

struct symtab_entry {
    const char *linker_name; /* owned by libelf */
    char *name;              /* made on first use */
    uint64_t bytes;
    bool local, is_weak_or_ifunc;
};

struct mp_symtab {
    GArray *entries;
    GArray *spans[MP_SYMBOL_KIND_COUNT]; /* their values index entries */
    struct mp_image *mini_debug;
    bool full;
};

static struct symtab_entry *entry_of(const struct mp_symtab *symtab, const struct mp_span *span)
{
    return &g_array_index(symtab->entries, struct symtab_entry, span->value);
}

static GArray *spans_for(const struct mp_symtab *symtab, const GElf_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return NULL;
    switch (GELF_ST_TYPE(symbol->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
        return symtab->spans[MP_SYMBOL_CODE];
    case STT_OBJECT:
        return symbol->st_size ? symtab->spans[MP_SYMBOL_DATA] : NULL;
    case STT_TLS:
        return symbol->st_size ? symtab->spans[MP_SYMBOL_TLS] : NULL;
    default:
        return NULL;
    }
}

static bool load_table(struct mp_symtab *symtab, const struct mp_image *file, GElf_Word type)
{
    GElf_Shdr header;
    Elf_Scn *section = mp_image_section_of_type(file, type, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        GArray *spans = spans_for(symtab, &symbol);
        struct symtab_entry entry = {
            .linker_name =
                spans ? elf_strptr(mp_image_elf(file), header.sh_link, symbol.st_name) : NULL,
            .bytes = symbol.st_size,
            .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
            .is_weak_or_ifunc = GELF_ST_BIND(symbol.st_info) == STB_WEAK ||
                                GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
        };
        if (!entry.linker_name || !entry.linker_name[0])
            continue;
        mp_spans_add(spans, symbol.st_value, symbol.st_value + MAX(symbol.st_size, 1),
                     symtab->entries->len);
        g_array_append_val(symtab->entries, entry);
    }
    return symtab->entries->len > 0;
}

/* .gnu_debugdata has only the symbols that are not exported. */
static void load_stripped(struct mp_symtab *symtab, const struct mp_debug *debug)
{
    const struct mp_image *binary = mp_debug_binary(debug), *copy = mp_debug_separate_file(debug);
    symtab->mini_debug = mp_mini_debug_open(copy ? copy : binary);
    symtab->full = load_table(symtab, symtab->mini_debug, SHT_SYMTAB);
    load_table(symtab, binary ? binary : copy, SHT_DYNSYM);
}

struct mp_symtab *mp_symtab_open(const struct mp_debug *debug)
{
    struct mp_symtab *symtab = g_new0(struct mp_symtab, 1);
    symtab->entries = g_array_new(FALSE, FALSE, sizeof(struct symtab_entry));
    for (size_t kind = 0; kind < MP_SYMBOL_KIND_COUNT; kind++)
        symtab->spans[kind] = mp_spans_new();
    symtab->full = load_table(symtab, mp_debug_separate_file(debug), SHT_SYMTAB) ||
                   load_table(symtab, mp_debug_binary(debug), SHT_SYMTAB);
    if (!symtab->full)
        load_stripped(symtab, debug);
    for (size_t kind = 0; kind < MP_SYMBOL_KIND_COUNT; kind++)
        mp_spans_sort(symtab->spans[kind]);
    return symtab;
}

void mp_symtab_close(struct mp_symtab *symtab)
{
    if (!symtab)
        return;
    for (size_t i = 0; i < symtab->entries->len; i++)
        g_free(g_array_index(symtab->entries, struct symtab_entry, i).name);
    for (size_t kind = 0; kind < MP_SYMBOL_KIND_COUNT; kind++)
        g_array_unref(symtab->spans[kind]);
    g_array_unref(symtab->entries);
    mp_image_close(symtab->mini_debug);
    g_free(symtab);
}

bool mp_symtab_is_full(const struct mp_symtab *symtab)
{
    return symtab->full;
}

/* Lowest for the alias that a programmer would call: sized, exported, plain and short. */
static uint64_t alias_rank(const struct symtab_entry *entry)
{
    uint64_t underscores = MIN(strspn(entry->linker_name, "_"), 255);
    uint64_t length = (uint32_t)strcspn(entry->linker_name, "@");
    return (uint64_t)(entry->bytes == 0) << 48 | underscores << 40 | (uint64_t)entry->local << 32 |
           length;
}

static bool is_better_alias(const struct symtab_entry *entry, const struct symtab_entry *best)
{
    if (alias_rank(entry) != alias_rank(best))
        return alias_rank(entry) < alias_rank(best);
    return strcmp(entry->linker_name, best->linker_name) < 0;
}

static bool has_function(const struct mp_symtab *symtab, const char *name, size_t length)
{
    const GArray *code = symtab->spans[MP_SYMBOL_CODE];
    for (size_t i = 0; i < code->len; i++) {
        const char *other = entry_of(symtab, &g_array_index(code, struct mp_span, i))->linker_name;
        if (strncmp(other, name, length) == 0 && other[length] == '\0')
            return true;
    }
    return false;
}

static const char *name_of(const struct mp_symtab *symtab, enum mp_symbol_kind kind,
                           struct symtab_entry *entry)
{
    if (entry->name)
        return entry->name;
    g_autofree char *name = mp_demangle(entry->linker_name);
    const char *dot = strchr(name, '.');
    /* Clang calls a static local "function.variable". */
    bool is_static_local =
        kind != MP_SYMBOL_CODE && entry->local && dot && has_function(symtab, name, dot - name);
    return entry->name = is_static_local ? mp_demangle(dot + 1) : g_steal_pointer(&name);
}

bool mp_symtab_find(struct mp_symtab *symtab, enum mp_symbol_kind kind, uint64_t address,
                    struct mp_symbol *symbol)
{
    const GArray *spans = symtab->spans[kind];
    const struct mp_span *innermost = mp_spans_next(spans, address, NULL);
    if (!innermost)
        return false;
    struct symtab_entry *best = entry_of(symtab, innermost);
    for (const struct mp_span *span = innermost;
         (span = mp_spans_next(spans, address, span)) && span->start == innermost->start;) {
        if (is_better_alias(entry_of(symtab, span), best))
            best = entry_of(symtab, span);
    }
    *symbol = (struct mp_symbol){name_of(symtab, kind, best), innermost->start, best->bytes};
    return true;
}

static int most_public_first(const void *left, const void *right)
{
    const struct symtab_entry *a = *(struct symtab_entry *const *)left,
                              *b = *(struct symtab_entry *const *)right;
    return is_better_alias(b, a) - is_better_alias(a, b);
}

void mp_symtab_names_at(struct mp_symtab *symtab, uint64_t address, GArray *names)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (const struct mp_span *span = NULL;
         (span = mp_spans_next(symtab->spans[MP_SYMBOL_CODE], address, span)) &&
         span->start == address;)
        g_ptr_array_add(entries, entry_of(symtab, span));
    g_ptr_array_sort(entries, most_public_first);
    for (size_t i = 0; i < entries->len; i++) {
        struct symtab_entry *entry = entries->pdata[i];
        struct mp_code_name name = {name_of(symtab, MP_SYMBOL_CODE, entry), entry->linker_name,
                                    address, entry->local, entry->is_weak_or_ifunc};
        g_array_append_val(names, name);
    }
}

const GArray *mp_symtab_functions(const struct mp_symtab *symtab)
{
    return symtab->spans[MP_SYMBOL_CODE];
}

const char *mp_symtab_linker_name(const struct mp_symtab *symtab, const struct mp_span *function)
{
    return entry_of(symtab, function)->linker_name;
}
