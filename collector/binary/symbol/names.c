#include "binary/symbol/names.h"

#include "binary/elf/bounds.h"
#include "binary/symbol/allocator_code.h"
#include "binary/symbol/declarations.h"
#include "binary/symbol/folded_frames.h"
#include "binary/symbol/global_variables.h"
#include "binary/symbol/perf_map.h"
#include "binary/symbol/plt.h"
#include "language/language.h"

#include <inttypes.h>

struct mp_names {
    char *module;
    struct mp_debug *debug;
    struct mp_symtab *symtab;
    struct mp_scopes *scopes;
    struct mp_inference *inference;
    struct mp_definitions *definitions;
    struct mp_globals *globals;
    struct mp_fold_index *folds;
    GArray *allocator_messages; /* NULL until needed */
    GHashTable *allocators;     /* of unnamed functions, by their start; NULL for none */
    GStringChunk *strings;
    bool skips_slow_dwarf;
};

struct mp_names *mp_names_open(const char *path, struct mp_debug *debug)
{
    struct mp_names *names = g_new0(struct mp_names, 1);
    names->module = g_path_get_basename(path);
    names->debug = debug;
    names->symtab = debug ? mp_symtab_open(debug) : NULL;
    names->allocators = g_hash_table_new(NULL, NULL);
    names->strings = g_string_chunk_new(1024);
    return names;
}

void mp_names_close(struct mp_names *names)
{
    if (!names)
        return;
    mp_inference_close(names->inference);
    mp_fold_index_close(names->folds);
    mp_globals_close(names->globals);
    mp_definitions_close(names->definitions);
    mp_scopes_close(names->scopes);
    mp_symtab_close(names->symtab);
    mp_debug_close(names->debug);
    g_clear_pointer(&names->allocator_messages, g_array_unref);
    g_hash_table_unref(names->allocators);
    g_string_chunk_free(names->strings);
    g_free(names->module);
    g_free(names);
}

void mp_names_skip_slow_dwarf(struct mp_names *names)
{
    names->skips_slow_dwarf = true;
}

bool mp_names_has_symbols(const struct mp_names *names)
{
    return names->symtab && mp_symtab_is_full(names->symtab);
}

bool mp_names_has_lines(const struct mp_names *names)
{
    return names->scopes != NULL;
}

/* Takes over text, which may be NULL. */
static const char *intern(struct mp_names *names, char *text)
{
    const char *kept = text ? g_string_chunk_insert_const(names->strings, text) : NULL;
    g_free(text);
    return kept;
}

static void load_scopes(struct mp_names *names)
{
    if (names->scopes || !names->debug ||
        (names->skips_slow_dwarf && mp_debug_dwarf_is_slow(names->debug)))
        return;
    if (!mp_debug_dwarf(names->debug))
        return;
    names->scopes = mp_scopes_open(names->debug);
    names->globals = mp_globals_open(names->debug, names->scopes);
    names->definitions = mp_definitions_open(names->debug, names->symtab, names->scopes);
}

struct mp_image *mp_names_image(struct mp_names *names)
{
    return names->debug ? mp_debug_binary(names->debug) : NULL;
}

/* NULL for a module that cannot be read. */
static struct mp_fold_index *folds_of(struct mp_names *names)
{
    load_scopes(names);
    if (!names->folds && names->debug)
        names->folds =
            mp_fold_index_open(names->debug, names->symtab, names->scopes, names->definitions);
    return names->folds;
}

static const struct mp_folded_code *fold_at(struct mp_names *names, uint64_t address)
{
    return folds_of(names) ? mp_fold_index_find(names->folds, address) : NULL;
}

bool mp_names_is_shared(struct mp_names *names, uint64_t address)
{
    return fold_at(names, address) != NULL;
}

const struct mp_folded_function *mp_code_folded_function(struct mp_code code)
{
    const struct mp_folded_code *fold =
        code.function_number ? fold_at(code.names, code.address) : NULL;
    return fold && code.function_number <= fold->function_count
               ? &fold->functions[code.function_number - 1]
               : NULL;
}

/* In folded code, the calls are described only if that function's code is. */
static bool find_caller(struct mp_code call, Dwarf_Die *caller)
{
    if (!fold_at(call.names, call.address))
        return call.names->scopes && mp_scopes_function(call.names->scopes, call.address, caller);
    const struct mp_folded_function *folded = mp_code_folded_function(call);
    if (!folded || !folded->is_described)
        return false;
    Dwarf_Die function = folded->die;
    return mp_scopes_code_of(call.names->scopes, &function, call.address, caller);
}

uint32_t mp_names_called_function(struct mp_names *names, uint64_t address, struct mp_code call)
{
    const struct mp_folded_code *fold = fold_at(names, address);
    Dwarf_Die caller, callee;
    if (!fold || !find_caller(call, &caller) ||
        !mp_definitions_callee(call.names->definitions, &caller, call.address, &callee))
        return 0;
    const char *name = mp_scopes_function_name(call.names->scopes, callee);
    const struct mp_folded_function *folded =
        name ? mp_folded_code_callee(fold, &callee, name) : NULL;
    return folded ? (uint32_t)(folded - fold->functions) + 1 : 0;
}

struct mp_inference *mp_names_inference(struct mp_names *names)
{
    load_scopes(names);
    if (!names->inference && names->scopes)
        names->inference =
            mp_inference_open(names->globals, names->scopes, names->symtab, folds_of(names));
    return names->inference;
}

struct mp_scopes *mp_names_scopes(struct mp_names *names)
{
    load_scopes(names);
    return names->scopes;
}

static uint64_t function_start(struct mp_names *names, uint64_t address)
{
    struct mp_image *image = mp_names_image(names);
    const struct mp_extent *function = image ? mp_bounds_function(image, address) : NULL;
    return function ? function->start : address;
}

/* Symbols go before DWARF, which knows glibc's malloc as __libc_malloc. */
static const char *outermost_name(struct mp_names *names, uint64_t address, const char *in_dwarf)
{
    struct mp_symbol symbol;
    if (in_dwarf && mp_scopes_is_fortran(names->scopes, address))
        return in_dwarf;
    if (mp_symtab_find(names->symtab, MP_SYMBOL_CODE, address, &symbol))
        return symbol.name;
    if (in_dwarf)
        return in_dwarf;
    const char *stub =
        intern(names, mp_plt_name(mp_debug_binary(names->debug), names->symtab, address));
    if (stub)
        return stub;
    /* Assembly often leaves a symbol's size out, but its CFI gives it. */
    uint64_t start = function_start(names, address);
    if (mp_symtab_find(names->symtab, MP_SYMBOL_CODE, start, &symbol) && symbol.bytes == 0)
        return symbol.name;
    return NULL;
}

static const char *allocator_at(struct mp_names *names, uint64_t address)
{
    struct mp_image *image = mp_names_image(names);
    if (image && !names->allocator_messages)
        names->allocator_messages = mp_allocator_messages_find(image);
    if (!image || names->allocator_messages->len == 0)
        return NULL;
    void *start = GSIZE_TO_POINTER(function_start(names, address)), *allocator;
    if (!g_hash_table_lookup_extended(names->allocators, start, NULL, &allocator)) {
        allocator = (void *)mp_allocator_code_at(image, names->allocator_messages, address);
        g_hash_table_insert(names->allocators, start, allocator);
    }
    return allocator;
}

/* A run time's own tables survive stripping, and have the names that its users know. */
static bool find_runtime_frames(struct mp_names *names, uint64_t address, GArray *frames)
{
    enum { MAX_INLINED_CALLS = 64 };
    struct mp_table_frame found[MAX_INLINED_CALLS];
    struct mp_image *image = mp_names_image(names);
    size_t count = image ? mp_language_frames(image, address, found, MAX_INLINED_CALLS) : 0;
    g_array_set_size(frames, count);
    for (size_t i = 0; i < count; i++)
        g_array_index(frames, struct mp_source_frame, i) = (struct mp_source_frame){
            .function = found[i].function, .file = found[i].file, .line = found[i].line};
    return count > 0;
}

bool mp_names_code(struct mp_names *names, uint64_t address, GArray *frames)
{
    if (find_runtime_frames(names, address, frames))
        return true;
    const struct mp_folded_code *fold = fold_at(names, address);
    if (fold) {
        mp_folded_frames(names->scopes, fold, NULL, address, frames);
        return true;
    }
    if (names->scopes)
        mp_scopes_frames(names->scopes, address, frames);
    if (names->scopes && mp_debug_has_failed(names->debug))
        g_array_set_size(frames, 0);
    if (frames->len == 0)
        g_array_append_vals(frames, &(struct mp_source_frame){0}, 1);
    struct mp_source_frame *last = &g_array_index(frames, struct mp_source_frame, frames->len - 1);
    last->function = names->debug ? outermost_name(names, address, last->function) : NULL;
    if (last->function)
        return true;
    if (!names->debug && (int64_t)address < 0) {
        last->function = "[kernel]";
        return false;
    }
    if (!names->debug && strcmp(names->module, MP_GENERATED_MODULE) == 0) {
        last->function = MP_GENERATED_CODE;
        return false;
    }
    last->function = intern(
        names, g_strdup_printf("%s+0x%" PRIx64, names->module, function_start(names, address)));
    /* The allocator's name, as if inlined there, tells reports whose mappings these are. */
    struct mp_source_frame allocator = {.function = allocator_at(names, address)};
    if (allocator.function)
        g_array_prepend_val(frames, allocator);
    return false;
}

void mp_names_declarations(struct mp_names *names, uint64_t address, GArray *declarations)
{
    load_scopes(names);
    if (names->scopes)
        mp_declarations_around(names->scopes, address, declarations);
}

bool mp_code_frames(struct mp_code code, GArray *frames)
{
    const struct mp_folded_function *folded = mp_code_folded_function(code);
    if (!folded)
        return mp_names_code(code.names, code.address, frames);
    mp_folded_frames(code.names->scopes, folded->fold, folded, code.address, frames);
    return true;
}

static bool find_section(struct mp_names *names, uint64_t address, bool thread_local,
                         struct mp_symbol *data)
{
    const struct mp_image *file = mp_debug_binary(names->debug);
    if (!file)
        file = mp_debug_separate_file(names->debug);
    const GElf_Phdr *tls = thread_local ? mp_image_segment(file, PT_TLS) : NULL;
    uint64_t origin = tls ? tls->p_vaddr : 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(file, section, &header));) {
        if (!(header.sh_flags & SHF_ALLOC) || origin + address - header.sh_addr >= header.sh_size ||
            thread_local != ((header.sh_flags & SHF_TLS) != 0))
            continue;
        const char *name = mp_image_section_name(file, &header);
        if (!name)
            return false;
        *data = (struct mp_symbol){intern(names, g_strconcat(names->module, " ", name, NULL)),
                                   header.sh_addr - origin, header.sh_size};
        return true;
    }
    return false;
}

enum mp_data_match mp_names_data(struct mp_names *names, uint64_t address, bool thread_local,
                                 struct mp_symbol *data)
{
    if (!names->debug)
        return MP_DATA_NOTHING;
    if (mp_symtab_find(names->symtab, thread_local ? MP_SYMBOL_TLS : MP_SYMBOL_DATA, address, data))
        return MP_DATA_SYMBOL;
    return find_section(names, address, thread_local, data) ? MP_DATA_SECTION : MP_DATA_NOTHING;
}
