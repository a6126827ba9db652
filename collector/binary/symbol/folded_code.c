#include "binary/symbol/folded_code.h"

#include "binary/arch.h"
#include "binary/symbol/demangle.h"

#include <dwarf.h>
#include <string.h>

enum { MAX_NAMES_LISTED = 8 }; /* hundreds of trivial functions may share one body */

struct mp_fold_index {
    struct mp_symtab *symtab;
    struct mp_scopes *scopes;
    struct mp_definitions *definitions;
    bool linker_folds;
    GHashTable *thunks;   /* by target, a GSList of the functions that are only a jump to it */
    GHashTable *by_start; /* struct mp_folded_code; NULL for the code of one function */
};

static void free_fold(void *pointer)
{
    struct mp_folded_code *fold = pointer;
    if (!fold)
        return;
    g_free((char *)fold->names);
    g_free(fold->functions);
    g_free(fold);
}

/* gold, lld and mold can fold, and each leaves its mark. GNU ld does neither. */
static bool is_from_folding_linker(const struct mp_image *file)
{
    const Elf_Data *comment = mp_image_section_data(file, ".comment", NULL);
    return mp_image_section(file, ".note.gnu.gold-version", NULL) ||
           (comment && (memmem(comment->d_buf, comment->d_size, "LLD", 3) ||
                        memmem(comment->d_buf, comment->d_size, "mold ", 5)));
}

static void list_thunks(struct mp_fold_index *folds, const struct mp_image *binary)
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
        GSList *known = g_hash_table_lookup(folds->thunks, key);
        g_hash_table_steal(folds->thunks, key);
        g_hash_table_insert(folds->thunks, key,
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
        .thunks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free),
        .by_start = g_hash_table_new_full(NULL, NULL, NULL, free_fold)};
    const struct mp_image *binary = mp_debug_binary(debug);
    if (scopes && binary && mp_image_is_decodable(binary))
        list_thunks(folds, binary);
    return folds;
}

void mp_fold_index_close(struct mp_fold_index *folds)
{
    if (!folds)
        return;
    g_hash_table_unref(folds->thunks);
    g_hash_table_unref(folds->by_start);
    g_free(folds);
}

/* If a function's address may be compared, GCC leaves a jump there, with no DWARF for it. */
static void add_thunks(struct mp_fold_index *folds, uint64_t start, GArray *symbols)
{
    Dwarf_Die function;
    for (GSList *jump = g_hash_table_lookup(folds->thunks, GSIZE_TO_POINTER(start)); jump;
         jump = jump->next) {
        if (!mp_scopes_function(folds->scopes, GPOINTER_TO_SIZE(jump->data), &function))
            mp_symtab_names_at(folds->symtab, GPOINTER_TO_SIZE(jump->data), symbols);
    }
}

/* C libraries give a function many aliases that are weak or start with "_". Fortran module
 * functions start so too, but have "_MOD_" in their names. */
static bool looks_like_alias(const struct mp_code_name *symbol)
{
    return !mp_is_mangled(symbol->linker_name) && !strstr(symbol->linker_name, "_MOD_") &&
           (symbol->linker_name[0] == '_' || symbol->is_weak_or_ifunc);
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

/* A linker that folds can fold anything. GCC also folds, but lets public C functions keep their
 * own addresses. */
static bool may_be_folded(const struct mp_fold_index *folds, const GArray *symbols, uint64_t start)
{
    size_t plausible = 0, mangled = 0;
    bool is_private_or_thunk = false;
    for (size_t i = 0; i < symbols->len; i++) {
        const struct mp_code_name *symbol = &g_array_index(symbols, struct mp_code_name, i);
        if (is_allocator_entry(symbol))
            return false;
        if (looks_like_alias(symbol))
            continue;
        plausible++;
        mangled += mp_is_mangled(symbol->linker_name);
        is_private_or_thunk |= symbol->is_local || symbol->address != start;
    }
    return folds->linker_folds || (plausible > 1 && (is_private_or_thunk || mangled == plausible));
}

/* With debug information, a C name is a function's only if the source defines it. */
static void add_functions(struct mp_fold_index *folds, const struct mp_code_name *symbol,
                          uint64_t start, GArray *functions)
{
    Dwarf_Die function;
    bool has_dwarf = folds->scopes && mp_scopes_function(folds->scopes, start, &function);
    g_autoptr(GArray) dies = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    if (folds->definitions)
        mp_definitions_find(folds->definitions, symbol, start, dies);
    struct mp_folded_function folded = {.name = symbol->name, .is_thunk = symbol->address != start};
    if (dies->len == 0 && !folded.is_thunk &&
        (mp_is_mangled(symbol->linker_name) || (!has_dwarf && !looks_like_alias(symbol))))
        g_array_append_val(functions, folded);
    for (size_t i = 0; i < dies->len; i++) {
        folded.die = g_array_index(dies, Dwarf_Die, i);
        folded.is_described = true;
        const char *in_dwarf = mp_scopes_function_name(folds->scopes, folded.die);
        if (in_dwarf && mp_scopes_is_fortran(folds->scopes, start))
            folded.name = in_dwarf;
        g_array_append_val(functions, folded);
    }
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct mp_folded_function *)left)->name,
                  ((const struct mp_folded_function *)right)->name);
}

static char *join_names(const struct mp_folded_code *fold)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < fold->function_count; i++) {
        const char *name = fold->functions[i].name;
        if (g_hash_table_add(seen, (char *)name) && g_hash_table_size(seen) <= MAX_NAMES_LISTED)
            g_string_append_printf(names, "%s%s", names->len ? " or " : "", name);
    }
    if (g_hash_table_size(seen) > MAX_NAMES_LISTED)
        g_string_append_printf(names, " or %u more", g_hash_table_size(seen) - MAX_NAMES_LISTED);
    return g_string_free(names, FALSE);
}

static struct mp_folded_code *make_fold(struct mp_fold_index *folds, uint64_t start)
{
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct mp_code_name));
    mp_symtab_names_at(folds->symtab, start, symbols);
    add_thunks(folds, start, symbols);
    if (symbols->len > 1)
        drop_repeats(symbols);
    if (symbols->len < 2 || !may_be_folded(folds, symbols, start))
        return NULL;
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct mp_folded_function));
    size_t matched_symbols = 0;
    for (size_t i = 0; i < symbols->len; i++) {
        guint before = functions->len;
        add_functions(folds, &g_array_index(symbols, struct mp_code_name, i), start, functions);
        matched_symbols += functions->len > before;
    }
    if (matched_symbols < 2)
        return NULL;
    g_array_sort(functions, by_name);
    struct mp_folded_code *fold = g_new0(struct mp_folded_code, 1);
    fold->start = start;
    fold->functions = g_array_steal(functions, &fold->function_count);
    fold->names = join_names(fold);
    for (size_t i = 0; i < fold->function_count; i++) {
        fold->functions[i].fold = fold;
        fold->has_thunks |= fold->functions[i].is_thunk;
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
        fold = make_fold(folds, symbol.address);
        g_hash_table_insert(folds->by_start, key, fold);
    }
    return fold;
}

/* The names are equal already, but so are those of overloads and of private functions. */
static bool is_callee(const struct mp_folded_function *folded, Dwarf_Die callee)
{
    Dwarf_Die own = folded->die;
    if (!folded->is_described)
        return true;
    const char *mangled = mp_die_mangled_name(&callee), *own_mangled = mp_die_mangled_name(&own);
    if (mangled && own_mangled) {
        g_autofree char *one = mp_demangle_signature(mangled);
        g_autofree char *other = mp_demangle_signature(own_mangled);
        return strcmp(one, other) == 0;
    }
    if (dwarf_hasattr(&callee, DW_AT_declaration))
        return dwarf_hasattr_integrate(&own, DW_AT_external);
    return mp_die_origin(own) == mp_die_origin(callee);
}

const struct mp_folded_function *mp_folded_code_callee(const struct mp_folded_code *fold,
                                                       Dwarf_Die *callee, const char *callee_name)
{
    const struct mp_folded_function *found = NULL;
    for (size_t i = 0; i < fold->function_count; i++) {
        const struct mp_folded_function *folded = &fold->functions[i];
        if (strcmp(folded->name, callee_name) != 0 || !is_callee(folded, *callee))
            continue;
        if (found && found->die.addr != folded->die.addr)
            return NULL;
        found = folded;
    }
    /* GCC may inline a thunk without a trace, and the call then names the other function. */
    return found && (found->is_thunk || !fold->has_thunks) ? found : NULL;
}
