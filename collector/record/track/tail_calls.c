#include "record/track/tail_calls.h"

#include "binary/decode/tail_jumps.h"
#include "binary/elf/bounds.h"
#include "memprof_records.h"
#include "util/hash.h"

enum {
    MAX_CHAIN = 4,     /* tail calls in a row */
    MAX_SEARCHED = 32, /* functions that one jump may lead to */
};

/* Code in a process. Without a module, it is unknown or else a hook. */
struct loaded_code {
    const struct mp_loaded_module *module;
    uint64_t address; /* a link address */
    enum { NOT_A_HOOK, ALLOCATING_HOOK, DEAD_END } kind;
};

/* What is known of one call instruction. Its image owns it. */
struct call_site {
    struct mp_destination callee;
    /* The latest answer, and the run-time addresses for which it holds. */
    uint64_t call, inner_start;
    const struct mp_image *inner_image;
    size_t jump_count;
    uint64_t jumps[MAX_CHAIN]; /* outermost first */
};

struct jump_search {
    struct mp_tracked_process *process;
    struct loaded_code inner; /* the start of the next inner frame's code, or a hook */
    const struct mp_tail_jumps *seen[MAX_SEARCHED];
    size_t seen_count;
};

enum jump_reach { CANNOT_REACH, MAY_REACH, REACHES };

static bool is_allocating_hook(const char *name)
{
    static const char *const names[] = {"malloc",   "calloc",        "realloc", "reallocarray",
                                        "memalign", "aligned_alloc", "pvalloc", "valloc",
                                        "mallocx",  "rallocx",       "xallocx", "posix_memalign",
                                        "mmap",     "mmap64",        "mremap",  "brk",
                                        "sbrk",     "shmat",         NULL};
    return g_strv_contains(names, name);
}

static bool is_operator_new(const char *name)
{
    return g_str_has_prefix(name, "_Znwm") || g_str_has_prefix(name, "_Znam");
}

/* These often share a function with a jump to malloc. Their code cannot be followed, as it is a
 * hook or the loader chooses it. */
static bool never_allocates(const char *name)
{
    static const char *const names[] = {"free", "munmap", "memset", "memcpy", "memmove", NULL};
    return g_strv_contains(names, name) || g_str_has_prefix(name, "_Zd");
}

/* The loader's order of search is not known, so only one module may have the name. */
static struct loaded_code find_export(const struct mp_tracked_process *process, const char *name)
{
    struct loaded_code found = {0};
    const struct mp_ranges *modules = process->space.loaded_modules;
    for (struct mp_range piece = {0}; mp_ranges_next(modules, &piece, UINT64_MAX);) {
        const struct mp_loaded_module *loaded = piece.value;
        uint64_t address;
        if (loaded == found.module || !loaded->module->image ||
            mp_process_is_library(process, loaded->code_start) ||
            !mp_linkage_export(loaded->module->image, name, &address))
            continue;
        if (found.module || !address)
            return (struct loaded_code){0};
        found = (struct loaded_code){.module = loaded, .address = address};
    }
    return found;
}

static struct loaded_code resolve(const struct jump_search *search,
                                  const struct mp_loaded_module *from, struct mp_destination to)
{
    if (!to.name)
        return (struct loaded_code){.module = to.address ? from : NULL, .address = to.address};
    /* The hook for operator new either records the block, or jumps on to the real one. */
    if (is_allocating_hook(to.name) || (!search->inner.module && is_operator_new(to.name)))
        return (struct loaded_code){.kind = ALLOCATING_HOOK};
    if (never_allocates(to.name))
        return (struct loaded_code){.kind = DEAD_END};
    return find_export(search->process, to.name);
}

static const struct mp_tail_jumps *function_at(struct loaded_code code)
{
    return code.module ? mp_tail_jumps_of(code.module->module->image, code.address) : NULL;
}

static bool is_inner(const struct jump_search *search, struct loaded_code code)
{
    if (!search->inner.module)
        return code.kind == ALLOCATING_HOOK;
    if (code.module != search->inner.module)
        return false;
    if (code.address == search->inner.address)
        return true;
    const struct mp_tail_jumps *function = function_at(code);
    return function && mp_tail_jumps_covers(function, search->inner.address);
}

/* Whether code that was jumped to can get to the inner frame by further jumps. */
static enum jump_reach reach_from(struct jump_search *search, struct loaded_code code)
{
    if (is_inner(search, code))
        return REACHES;
    if (code.kind != NOT_A_HOOK)
        return CANNOT_REACH;
    const struct mp_tail_jumps *function = function_at(code);
    if (!function || search->seen_count == MAX_SEARCHED)
        return MAY_REACH;
    for (size_t i = 0; i < search->seen_count; i++) {
        if (search->seen[i] == function)
            return CANNOT_REACH;
    }
    search->seen[search->seen_count++] = function;
    enum jump_reach best = CANNOT_REACH;
    for (guint i = 0; i < function->jumps->len && best != REACHES; i++) {
        struct mp_destination to = g_array_index(function->jumps, struct mp_tail_jump, i).to;
        enum jump_reach reach = reach_from(search, resolve(search, code.module, to));
        best = MAX(best, reach);
    }
    return best;
}

/* The function's jump that leads to the inner frame; NULL if another one might too. */
static const struct mp_tail_jump *only_jump(struct jump_search *search, struct loaded_code code)
{
    const struct mp_tail_jumps *function = function_at(code);
    const struct mp_tail_jump *found = NULL;
    for (guint i = 0; function && i < function->jumps->len; i++) {
        const struct mp_tail_jump *jump = &g_array_index(function->jumps, struct mp_tail_jump, i);
        search->seen_count = 0;
        enum jump_reach reach = reach_from(search, resolve(search, code.module, jump->to));
        if (reach == MAY_REACH || (reach == REACHES && found))
            return NULL;
        found = reach == REACHES ? jump : found;
    }
    return found;
}

static void find_jumps(struct jump_search *search, const struct mp_loaded_module *caller,
                       struct call_site *site)
{
    struct loaded_code code = resolve(search, caller, site->callee);
    site->jump_count = 0;
    for (size_t step = 0; step < MAX_CHAIN && code.module && !is_inner(search, code); step++) {
        const struct mp_tail_jump *jump = only_jump(search, code);
        if (!jump)
            return;
        if (jump->is_in_body)
            site->jumps[site->jump_count++] = jump->last_byte + code.module->bias;
        code = resolve(search, code.module, jump->to);
    }
}

/* Decoding backwards may find a call that is not there. But such a call would not lead to the very
 * start of a function, or through a slot of the GOT. */
static struct mp_destination decode_callee(struct mp_image *image, uint64_t end)
{
    uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
    if (!mp_image_is_decodable(image) ||
        mp_image_read(image, end - sizeof bytes, bytes, sizeof bytes) != sizeof bytes)
        return (struct mp_destination){0};
    for (size_t length = 1; length <= sizeof bytes; length++) {
        struct mp_instruction call;
        if (mp_instruction_decode(bytes + sizeof bytes - length, length, end - length, &call) &&
            call.operation == MP_OP_CALL && call.length == length)
            return mp_linkage_destination(image, &call);
    }
    return (struct mp_destination){0};
}

static struct call_site *call_site_at(struct mp_image *image, uint64_t last_byte)
{
    GHashTable *sites = mp_image_cache(image, MP_IMAGE_CALL_SITES);
    if (!sites)
        sites = mp_image_set_cache(image, MP_IMAGE_CALL_SITES,
                                   g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   (GDestroyNotify)g_hash_table_unref);
    struct call_site *site = g_hash_table_lookup(sites, GSIZE_TO_POINTER(last_byte));
    if (!site) {
        site = g_new0(struct call_site, 1);
        site->callee = decode_callee(image, last_byte + 1);
        g_hash_table_insert(sites, GSIZE_TO_POINTER(last_byte), site);
    }
    return site;
}

/* NULL for the library's code, for generated code, and for a file that cannot be read. */
static const struct mp_loaded_module *readable_module(const struct mp_tracked_process *process,
                                                      uint64_t address)
{
    const struct mp_loaded_module *loaded = mp_ranges_value(process->space.loaded_modules, address);
    return loaded && loaded->module->image && !mp_process_is_library(process, address) ? loaded
                                                                                       : NULL;
}

/* inner_call is in the next inner frame, or 0 if that is a hook's. NULL where nothing is known. */
static const struct call_site *jumps_after(struct mp_tracked_process *process, uint64_t call,
                                           uint64_t inner_call)
{
    const struct mp_loaded_module *caller = readable_module(process, call);
    const struct mp_loaded_module *inner = inner_call ? readable_module(process, inner_call) : NULL;
    struct mp_image *inner_image = inner ? inner->module->image : NULL;
    const struct mp_extent *function =
        inner ? mp_bounds_function(inner_image, inner_call - inner->bias) : NULL;
    if (!caller || (inner_call && !function))
        return NULL;
    struct call_site *site = call_site_at(caller->module->image, call - caller->bias);
    uint64_t inner_start = function ? function->start + inner->bias : 0;
    if (site->call != call || site->inner_start != inner_start ||
        site->inner_image != inner_image) {
        struct jump_search search = {
            .process = process,
            .inner = {.module = inner, .address = function ? function->start : 0}};
        find_jumps(&search, caller, site);
        site->call = call;
        site->inner_start = inner_start;
        site->inner_image = inner_image;
    }
    return site;
}

/* Most calls have no jumps, and a compiler has millions on its stacks. An answer that outlives its
 * module can only leave a frame out. */
static const struct call_site *known_jumps_after(struct mp_tracked_process *process, uint64_t call,
                                                 uint64_t inner_call)
{
    uint64_t key =
        mp_hash_bits(mp_hash_bits(call + ((uint64_t)process->row.id << 48), 63) ^ inner_call, 63) +
        1;
    uint64_t *slot = &process->tracker->plain_calls[mp_hash_bits(key, MP_PLAIN_CALL_BITS)];
    if (*slot == key)
        return NULL;
    const struct call_site *site = jumps_after(process, call, inner_call);
    if (site && site->jump_count == 0)
        *slot = key;
    return site;
}

uint32_t mp_process_allocation_stack(struct mp_tracked_process *process, const uint64_t *calls,
                                     size_t count, bool complete)
{
    uint64_t whole[MP_MAX_FRAMES];
    size_t kept = 0;
    bool is_innermost = true;
    for (size_t i = 0; i < count; i++) {
        const struct call_site *site =
            known_jumps_after(process, calls[i], is_innermost ? 0 : calls[i - 1]);
        /* No real frame is given up for these. */
        if (site && kept + site->jump_count + count - i <= MP_MAX_FRAMES) {
            for (size_t jump = site->jump_count; jump-- > 0;)
                whole[kept++] = site->jumps[jump];
        }
        whole[kept++] = calls[i];
        is_innermost &= mp_process_is_library(process, calls[i]);
    }
    return mp_process_stack(process, whole, kept, complete, NULL);
}
