/* rust.c: Rust's standard library, its allocator's entry points, and the crates that Cargo fetches.
 */
#include "language/language.h"

#include <string.h>

/* C++ has "std::" too, and the same answer holds there. */
static const char *const library_prefixes[] = {
    "core::", "alloc::", "std::", "hashbrown::", "__rust", NULL};
static const char *const allocator_prefixes[] = {"__rust_", "__rdl_", "__rg_", NULL};

static const struct {
    const char *type, *name;
    bool internal;
} containers[] = {
    {"RawVec", "Vec", true},
    {"RawVecInner", "Vec", true},
    {"Vec", "Vec", true},
    {"String", "String", false},
    {"VecDeque", "VecDeque", false},
    {"BinaryHeap", "BinaryHeap", false},
    {"LinkedList", "LinkedList", false},
    {"RawTable", "HashMap", true},
    {"RawTableInner", "HashMap", true},
    {"HashMap", "HashMap", true},
    {"HashSet", "HashSet", false},
    {"btree", "BTreeMap", true},
    {"BTreeSet", "BTreeSet", false},
    {"Box", "Box", true},
    {"Rc", "Rc", false},
    {"Arc", "Arc", false},
    /* Without debug information, these may be the only frames. */
    {"raw_vec", "Vec", true},
    {"spec_from_elem", "Vec", true},
};

/* What follows the first of the prefixes that text has; NULL if it has none. */
static const char *after_prefix(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (g_str_has_prefix(text, *prefixes))
            return text + strlen(*prefixes);
    }
    return NULL;
}

static bool is_standard(const char *function)
{
    static const char *const references[] = {"&mut ", "&", "dyn ", NULL};
    const char *owner = after_prefix(function, references);
    return after_prefix(owner ? owner : function, library_prefixes) != NULL;
}

static enum mp_runtime_part runtime_part(const char *function, const char *module)
{
    static const char *const allocating[] = {"alloc", "alloc_zeroed", "realloc", NULL};
    const char *scope = g_strrstr(function, "::");
    const char *verb = after_prefix(scope ? scope + 2 : function, allocator_prefixes);
    if (verb && g_strv_contains(allocating, verb))
        return MP_RUNTIME_ALLOCATE;
    if (verb && strcmp(verb, "dealloc") == 0)
        return MP_RUNTIME_RELEASE;
    return is_standard(function) || g_str_has_prefix(basename(module), "libstd-")
               ? MP_RUNTIME_LIBRARY
               : MP_RUNTIME_NONE;
}

static bool is_library_file(const char *path)
{
    static const char *const roots[] = {"/rustc/", "/rust/deps/", "/usr/src/rustc-", NULL};
    static const char *const folders[] = {"/rustlib/src/rust/",  "/library/core/src/",
                                          "/library/alloc/src/", "/library/std/src/",
                                          "cargo/registry/",     "cargo/git/checkouts/",
                                          "/cargo_registry/",    "/registry/src/index.crates.io"};
    if (!g_str_has_suffix(path, ".rs"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (strstr(path, folders[i]))
            return true;
    }
    return after_prefix(path, roots) != NULL;
}

static struct mp_container container(const char *function)
{
    if (!is_standard(function))
        return (struct mp_container){0};
    g_auto(GStrv) scopes = g_strsplit(function, "::", 0);
    for (char **scope = scopes; scope[0] && scope[1]; scope++) {
        for (size_t i = 0; i < G_N_ELEMENTS(containers); i++) {
            if (strcmp(*scope, containers[i].type) == 0)
                return (struct mp_container){containers[i].name, containers[i].internal, false};
        }
    }
    return (struct mp_container){0};
}

const struct mp_language mp_language_rust = {
    .runtime_part = runtime_part, .is_library_file = is_library_file, .container = container};
