#include "capture/sites/roles.h"

#include "capture/sites/function_names.h"

#include <fnmatch.h>
#include <string.h>

/* A list of words is one string, with a space before and after each word. */

static const char entry_points[] =
    " malloc calloc realloc reallocarray memalign posix_memalign aligned_alloc valloc pvalloc"
    " mallocx rallocx xallocx mmap mmap64 mremap brk sbrk shmat new newarray ";
static const char release_points[] = " free cfree free_sized dallocx sdallocx _int_free ";
/* Allocators export the entry points under their own prefixes too. */
static const char *const entry_prefixes[] = {"__GI___libc_", "__GI___", "__GI_", "__libc_", "__",
                                             "je_",          "_rjem_",  "tc_",   "mi_",     NULL};

static const char *const library_scopes[] = {"std::", "__gnu_cxx::", "__cxxabiv1::", NULL};
static const char *const library_prefixes[] = {"_IO_",   "__GI_",      "__libc_", "_dl_",
                                               "__cxa_", "_gfortran_", NULL};
/* For static programs, where the module's name does not identify these. */
static const char library_functions[] =
    " _start strdup strndup __strdup __strndup wcsdup asprintf vasprintf getline getdelim fopen"
    " fdopen opendir qsort qsort_r ";
static const char *const library_modules[] = {
    "libc.so",     "libc-2.",     "libm.so",     "libm-2.", "libdl.so", "libdl-2.",
    "libpthread",  "ld-",         "libstdc++",   "libc++",  "libgcc_s", "libgfortran",
    "libjemalloc", "libtcmalloc", "libmimalloc", NULL};
static const char *const system_directories[] = {"/usr/include/", "/usr/lib/gcc/", NULL};

/* A wrapper's name has one of these verbs. Its other words say how it allocates, and not what. */
static const char *const sure_verbs[] = {"malloc", "calloc", "realloc", "reallocarray", "memalign",
                                         "mmap",   "strdup", "strndup", "memdup",       NULL};
static const char *const vague_verbs[] = {"alloc", "allocate", NULL};
static const char modifier_words[] =
    " x z n nn mem memory raw zero zeroed zeros clear aligned align try safe checked check or die"
    " abort fail nofail oom usable internal impl wrapper wrap default debug sys system os small"
    " large big huge fast slow finish generic gc object obj db heap pool arena bytes size array"
    " with alarm no tcache ext ex my ";
/* After one of these, the verb is what the function is about and not what it does: test_malloc. */
static const char subject_words[] =
    " test bench use using via by from make create build run do call site first second ";

static const struct {
    const char *type, *name;
    bool internal;
} containers[] = {
    {"vector", "std::vector", false},
    {"basic_string", "std::string", false},
    {"string", "std::string", false},
    {"deque", "std::deque", false},
    {"list", "std::list", false},
    {"forward_list", "std::forward_list", false},
    {"map", "std::map", false},
    {"multimap", "std::multimap", false},
    {"set", "std::set", false},
    {"multiset", "std::multiset", false},
    {"unordered_map", "std::unordered_map", false},
    {"unordered_multimap", "std::unordered_multimap", false},
    {"unordered_set", "std::unordered_set", false},
    {"unordered_multiset", "std::unordered_multiset", false},
    {"valarray", "std::valarray", false},
    {"function", "std::function", false},
    {"shared_ptr", "std::shared_ptr", false},
    {"_Rb_tree", "std::map or set", true},
    {"__tree", "std::map or set", true},
    {"_Hashtable", "std::unordered_map or set", true},
    {"_Map_base", "std::unordered_map", true},
    {"__hash_table", "std::unordered_map or set", true},
};

static bool is_listed(const char *list, const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    return strstr(list, spaced) != NULL;
}

/* What follows the first of the prefixes that text has; NULL if it has none. */
static const char *after_prefix(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        if (g_str_has_prefix(text, *prefixes))
            return text + strlen(*prefixes);
    }
    return NULL;
}

static const char *unqualified(const char *name)
{
    const char *scope = g_strrstr(name, "::");
    return scope ? scope + 2 : name;
}

static bool is_entry_point(const char *name)
{
    const char *bare = after_prefix(name, entry_prefixes);
    if (bare)
        return is_listed(entry_points, bare);
    /* A bare "new" is a constructor that has lost its scope. */
    return g_str_has_prefix(name, "operator new") ||
           (is_listed(entry_points, name) && !g_str_has_prefix(name, "new"));
}

static bool is_library(const struct mp_function *function, const char *name)
{
    if (function->module && after_prefix(function->module->name, library_modules))
        return true;
    return after_prefix(name, library_scopes) || after_prefix(name, library_prefixes) ||
           is_listed(library_functions, name);
}

static bool is_declared(const struct mp_function *function, const char *name,
                        const char *const *alloc_fns)
{
    for (; alloc_fns && *alloc_fns; alloc_fns++) {
        if (strcmp(*alloc_fns, function->name) == 0 || fnmatch(*alloc_fns, name, 0) == 0 ||
            strcmp(*alloc_fns, unqualified(name)) == 0)
            return true;
    }
    return false;
}

static bool ends_in_any(const char *word, const char *const *verbs)
{
    for (; *verbs; verbs++) {
        if (g_str_has_suffix(word, *verbs))
            return true;
    }
    return false;
}

/* Whether the word is the name of the function's library: "lzma" in liblzma.so.5. */
static bool names_module(const struct mp_function *function, const char *word)
{
    if (!function->module || !g_str_has_prefix(function->module->name, "lib"))
        return false;
    return g_str_has_prefix(function->module->name + strlen("lib"), word);
}

static enum mp_role role_by_words(const struct mp_function *function, const char *name)
{
    const char *identifier = unqualified(name);
    if (g_str_has_prefix(identifier, "operator new"))
        return MP_ROLE_WRAPPER;
    g_auto(GStrv) words = mp_name_words(identifier);
    const char *verb = NULL, *prefix = NULL;
    for (char **word = words; *word; word++) {
        if (!verb && (ends_in_any(*word, sure_verbs) || ends_in_any(*word, vague_verbs)))
            verb = *word;
        else if (is_listed(modifier_words, *word))
            continue;
        else if (verb || prefix || is_listed(subject_words, *word))
            return MP_ROLE_PROGRAM;
        else
            prefix = *word;
    }
    if (!verb)
        return MP_ROLE_PROGRAM;
    if (ends_in_any(verb, sure_verbs) || (prefix && names_module(function, prefix)))
        return MP_ROLE_WRAPPER;
    bool in_allocator_class = strstr(name, "llocator::") != NULL;
    bool has_letter_prefix = !prefix && strcmp(verb + 1, "alloc") == 0; /* xalloc, palloc */
    return in_allocator_class || has_letter_prefix ? MP_ROLE_WRAPPER : MP_ROLE_MAYBE_WRAPPER;
}

static enum mp_runtime_part runtime_part(const struct mp_function *function, const char *name)
{
    return mp_language_runtime_part(name, function->module ? function->module->path : "");
}

static enum mp_role role_in_script(const struct mp_function *function, const char *const *alloc_fns)
{
    if (is_declared(function, function->name, alloc_fns))
        return MP_ROLE_DECLARED;
    return runtime_part(function, function->name) == MP_RUNTIME_NONE ? MP_ROLE_PROGRAM
                                                                     : MP_ROLE_LIBRARY;
}

enum mp_role mp_role_of_function(const struct mp_function *function, const char *const *alloc_fns)
{
    if (mp_function_is_script(function))
        return role_in_script(function, alloc_fns);
    g_autofree char *name = function->named ? mp_name_plain(function->name) : g_strdup("");
    enum mp_runtime_part part = runtime_part(function, name);
    if (part == MP_RUNTIME_ALLOCATE || is_entry_point(name))
        return MP_ROLE_ALLOCATOR;
    if (is_declared(function, function->named ? name : function->name, alloc_fns))
        return MP_ROLE_DECLARED;
    if (part != MP_RUNTIME_NONE || is_library(function, name))
        return MP_ROLE_LIBRARY;
    return role_by_words(function, name);
}

bool mp_role_is_release(const struct mp_function *function)
{
    if (mp_function_is_script(function))
        return false;
    g_autofree char *name = function->named ? mp_name_plain(function->name) : g_strdup("");
    const char *bare = after_prefix(name, entry_prefixes);
    return runtime_part(function, name) == MP_RUNTIME_RELEASE ||
           g_str_has_prefix(name, "operator delete") ||
           is_listed(release_points, bare ? bare : name);
}

bool mp_role_is_system_file(const char *path)
{
    return path && (after_prefix(path, system_directories) || strstr(path, "/include/c++/") ||
                    mp_language_is_library_file(path));
}

struct mp_container mp_role_container(const struct mp_function *function)
{
    g_autofree char *name = mp_name_plain(function->name);
    struct mp_container known = mp_language_container(name);
    /* Rust's modules are in lower case, like C++'s classes: std::collections::hash::map. */
    if (known.name || !g_str_has_prefix(name, "std::") ||
        g_str_has_prefix(name, "std::collections"))
        return known;
    bool buckets = strstr(name, "_buckets") || strstr(name, "rehash");
    g_auto(GStrv) scopes = g_strsplit(name, "::", 0);
    for (char **scope = scopes; scope[0] && scope[1]; scope++) {
        for (size_t i = 0; i < G_N_ELEMENTS(containers); i++) {
            if (strcmp(*scope, containers[i].type) == 0)
                return (struct mp_container){containers[i].name, containers[i].internal, buckets};
        }
    }
    return (struct mp_container){0};
}
