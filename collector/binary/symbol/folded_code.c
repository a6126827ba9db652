#include "binary/symbol/folded_code.h"

#include "binary/arch.h"
#include "binary/symbol/demangle.h"

#include <dwarf.h>
#include <string.h>

enum { MOST_NAMES_SPELLED = 8 }; /* hundreds of trivial functions may share one body */

struct mp_fold_index {
    struct mp_symtab *symtab;
    struct mp_scopes *scopes;
    struct mp_definitions *definitions;
    bool linker_folds;
    GHashTable *jumps;    /* by target, a GSList of the functions that are only a jump to it */
    GHashTable *by_start; /* struct mp_folded_code; NULL for the code of one function */
};

static void free_fold(void *pointer)
{
    struct mp_folded_code *fold = pointer;
    if (!fold)
        return;
    g_free((char *)fold->names);
    g_free(fold->twins);
    g_free(fold);
}

/* GNU ld, which leaves no mark, cannot fold. */
static bool is_from_folding_linker(const struct mp_image *file)
{
    const Elf_Data *comment = mp_image_section_data(file, ".comment", NULL);
    return mp_image_section(file, ".note.gnu.gold-version", NULL) ||
           (comment && (memmem(comment->d_buf, comment->d_size, "LLD", 3) ||
                        memmem(comment->d_buf, comment->d_size, "mold ", 5)));
}

static void list_jumps(struct mp_fold_index *folds, const struct mp_image *binary)
{
    const GArray *functions = mp_symtab_functions(folds->symtab);
    for (size_t i = 0; i < functions->len; i++) {
        const struct mp_span *span = &g_array_index(functions, struct mp_span, i);
        if (i > 0 && span[-1].start == span->start)
            continue;
        uint64_t target = mp_arch_thunk_target(binary, span->start, span->end - span->start);
        void *key = GSIZE_TO_POINTER(target);
        if (!target)
            continue;
        GSList *known = g_hash_table_lookup(folds->jumps, key);
        g_hash_table_steal(folds->jumps, key);
        g_hash_table_insert(folds->jumps, key,
                            g_slist_prepend(known, GSIZE_TO_POINTER(span->start)));
    }
}

struct mp_fold_index *mp_fold_index_open(const struct mp_debug *debug, struct mp_symtab *symtab,
                                         struct mp_scopes *scopes,
                                         struct mp_definitions *definitions)
{
    struct mp_fold_index *folds = g_new(struct mp_fold_index, 1);
    *folds = (struct mp_fold_index){
        .symtab = symtab,
        .scopes = scopes,
        .definitions = definitions,
        .linker_folds = is_from_folding_linker(mp_debug_binary(debug)) ||
                        is_from_folding_linker(mp_debug_separate_file(debug)),
        .jumps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free),
        .by_start = g_hash_table_new_full(NULL, NULL, NULL, free_fold)};
    const struct mp_image *binary = mp_debug_binary(debug);
    if (scopes && binary && mp_image_is_decodable(binary))
        list_jumps(folds, binary);
    return folds;
}

void mp_fold_index_close(struct mp_fold_index *folds)
{
    if (!folds)
        return;
    g_hash_table_unref(folds->jumps);
    g_hash_table_unref(folds->by_start);
    g_free(folds);
}

/* Where a function's address may be compared, GCC folds it into a jump, and describes no code. */
static void add_forwarders(struct mp_fold_index *folds, uint64_t start, GArray *symbols)
{
    Dwarf_Die function;
    for (GSList *jump = g_hash_table_lookup(folds->jumps, GSIZE_TO_POINTER(start)); jump;
         jump = jump->next) {
        if (!mp_scopes_function(folds->scopes, GPOINTER_TO_SIZE(jump->data), &function))
            mp_symtab_names_at(folds->symtab, GPOINTER_TO_SIZE(jump->data), symbols);
    }
}

/* C libraries give a function many such names. "_MOD_" marks a Fortran module's. */
static bool looks_like_alias(const struct mp_code_name *symbol)
{
    return !mp_is_mangled(symbol->linker_name) && !strstr(symbol->linker_name, "_MOD_") &&
           (symbol->linker_name[0] == '_' || symbol->stands_in);
}

/* An allocator offers one function under its own name and the standard's. */
static bool is_allocator_entry(const struct mp_code_name *symbol)
{
    static const char *const names[] = {
        "malloc",         "calloc",        "realloc",      "free",           "memalign",
        "posix_memalign", "aligned_alloc", "operator new", "operator new[]", NULL};
    return g_strv_contains(names, symbol->name);
}

/* The variants of a constructor or destructor are one function. */
static void drop_repeats(GArray *symbols)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct mp_code_name *all = (void *)symbols->data;
    size_t kept = 0;
    for (size_t i = 0; i < symbols->len; i++) {
        if (g_hash_table_add(seen, mp_demangle_signature(all[i].linker_name)))
            all[kept++] = all[i];
    }
    g_array_set_size(symbols, kept);
}

/* Only by a linker that folds, or by GCC, which leaves public C functions their own addresses. */
static bool may_be_folded(const struct mp_fold_index *folds, const GArray *symbols, uint64_t start)
{
    size_t plausible = 0, mangled = 0;
    bool is_private_or_forwarded = false;
    for (size_t i = 0; i < symbols->len; i++) {
        const struct mp_code_name *symbol = &g_array_index(symbols, struct mp_code_name, i);
        if (is_allocator_entry(symbol))
            return false;
        if (looks_like_alias(symbol))
            continue;
        plausible++;
        mangled += mp_is_mangled(symbol->linker_name);
        is_private_or_forwarded |= symbol->is_local || symbol->address != start;
    }
    return folds->linker_folds ||
           (plausible > 1 && (is_private_or_forwarded || mangled == plausible));
}

/* With debug information, a C name is a function's only if the source defines it. */
static void add_twins(struct mp_fold_index *folds, const struct mp_code_name *symbol,
                      uint64_t start, GArray *twins)
{
    Dwarf_Die function;
    bool has_dwarf = folds->scopes && mp_scopes_function(folds->scopes, start, &function);
    g_autoptr(GArray) dies = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    if (folds->definitions)
        mp_definitions_find(folds->definitions, symbol, start, dies);
    struct mp_folded_function twin = {.name = symbol->name,
                                      .is_forwarder = symbol->address != start};
    if (dies->len == 0 && !twin.is_forwarder &&
        (mp_is_mangled(symbol->linker_name) || (!has_dwarf && !looks_like_alias(symbol))))
        g_array_append_val(twins, twin);
    for (size_t i = 0; i < dies->len; i++) {
        twin.die = g_array_index(dies, Dwarf_Die, i);
        twin.is_described = true;
        const char *in_dwarf = mp_scopes_function_name(folds->scopes, twin.die);
        if (in_dwarf && mp_scopes_is_fortran(folds->scopes, start))
            twin.name = in_dwarf;
        g_array_append_val(twins, twin);
    }
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct mp_folded_function *)left)->name,
                  ((const struct mp_folded_function *)right)->name);
}

static char *spell_names(const struct mp_folded_code *fold)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < fold->twin_count; i++) {
        const char *name = fold->twins[i].name;
        if (g_hash_table_add(seen, (char *)name) && g_hash_table_size(seen) <= MOST_NAMES_SPELLED)
            g_string_append_printf(names, "%s%s", names->len ? " or " : "", name);
    }
    if (g_hash_table_size(seen) > MOST_NAMES_SPELLED)
        g_string_append_printf(names, " or %u more", g_hash_table_size(seen) - MOST_NAMES_SPELLED);
    return g_string_free(names, FALSE);
}

static struct mp_folded_code *examine(struct mp_fold_index *folds, uint64_t start)
{
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct mp_code_name));
    mp_symtab_names_at(folds->symtab, start, symbols);
    add_forwarders(folds, start, symbols);
    if (symbols->len > 1)
        drop_repeats(symbols);
    if (symbols->len < 2 || !may_be_folded(folds, symbols, start))
        return NULL;
    g_autoptr(GArray) twins = g_array_new(FALSE, FALSE, sizeof(struct mp_folded_function));
    size_t functions = 0;
    for (size_t i = 0; i < symbols->len; i++) {
        guint before = twins->len;
        add_twins(folds, &g_array_index(symbols, struct mp_code_name, i), start, twins);
        functions += twins->len > before;
    }
    if (functions < 2)
        return NULL;
    g_array_sort(twins, by_name);
    struct mp_folded_code *fold = g_new0(struct mp_folded_code, 1);
    fold->start = start;
    fold->twins = g_array_steal(twins, &fold->twin_count);
    fold->names = spell_names(fold);
    for (size_t i = 0; i < fold->twin_count; i++) {
        fold->twins[i].fold = fold;
        fold->has_forwarders |= fold->twins[i].is_forwarder;
    }
    return fold;
}

const struct mp_folded_code *mp_fold_index_find(struct mp_fold_index *folds, uint64_t address)
{
    struct mp_symbol symbol;
    void *fold;
    if (!mp_symtab_find(folds->symtab, MP_SYMBOL_CODE, address, &symbol))
        return NULL;
    void *key = GSIZE_TO_POINTER(symbol.address);
    if (!g_hash_table_lookup_extended(folds->by_start, key, NULL, &fold)) {
        fold = examine(folds, symbol.address);
        g_hash_table_insert(folds->by_start, key, fold);
    }
    return fold;
}

/* Given that their names are equal, as are those of overloads and of private functions. */
static bool is_callee(const struct mp_folded_function *twin, Dwarf_Die callee)
{
    Dwarf_Die own = twin->die;
    if (!twin->is_described)
        return true;
    const char *mangled = mp_die_mangled_name(&callee), *own_mangled = mp_die_mangled_name(&own);
    if (mangled && own_mangled) {
        g_autofree char *one = mp_demangle_signature(mangled);
        g_autofree char *other = mp_demangle_signature(own_mangled);
        return strcmp(one, other) == 0;
    }
    if (dwarf_hasattr(&callee, DW_AT_declaration))
        return dwarf_hasattr_integrate(&own, DW_AT_external);
    mp_die_follow(&callee, DW_AT_abstract_origin);
    mp_die_follow(&own, DW_AT_abstract_origin);
    return own.addr == callee.addr;
}

const struct mp_folded_function *mp_folded_code_callee(const struct mp_folded_code *fold,
                                                       Dwarf_Die *callee, const char *callee_name)
{
    const struct mp_folded_function *found = NULL;
    for (size_t i = 0; i < fold->twin_count; i++) {
        const struct mp_folded_function *twin = &fold->twins[i];
        if (strcmp(twin->name, callee_name) != 0 || !is_callee(twin, *callee))
            continue;
        if (found && found->die.addr != twin->die.addr)
            return NULL;
        found = twin;
    }
    /* GCC inlines a forwarder without a trace, and the call then names the other function. */
    return found && (found->is_forwarder || !fold->has_forwarders) ? found : NULL;
}
