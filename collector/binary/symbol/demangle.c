#include "binary/symbol/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

bool mp_is_mangled(const char *symbol)
{
    return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

/* Only known words count as suffixes, because Go's names have dots of their own. */
static bool starts_suffix(const char *after_dot)
{
    static const char *const words[] = {"isra",     "part",       "cold",   "constprop",  "llvm",
                                        "lto_priv", "localalias", "__uniq", "specialized"};
    size_t length = strcspn(after_dot, ".");
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strlen(words[i]) == length && strncmp(after_dot, words[i], length) == 0)
            return true;
    }
    return false;
}

static void cut_suffixes(char *name)
{
    name[strcspn(name, "@")] = '\0';
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        /* Rust writes "::" as "..", so a word after two dots is part of the path. */
        if (dot > name && dot[-1] != '.' && starts_suffix(dot + 1)) {
            *dot = '\0';
            return;
        }
    }
    /* GCC numbers static locals and nested functions; OpenMP regions are told by their numbers. */
    char *first = strchr(name, '.');
    if (first && first > name && first[1 + strspn(first + 1, "0123456789")] == '\0')
        *first = '\0';
}

/* The index of the parenthesis that the one at `close` closes; 0 if there is none. */
static size_t opening_of(const char *text, size_t close)
{
    size_t depth = 0;
    for (size_t at = close; at > 0; at--) {
        depth += text[at] == ')';
        if (text[at] == '(' && --depth == 0)
            return at;
    }
    return 0;
}

/* What is local to a function is spelled "f(int) const::name" even without DMGL_PARAMS. */
static void drop_enclosing_parameters(GString *name)
{
    g_string_replace(name, ") const::", ")::", 0);
    const char *close;
    for (size_t from = 0; (close = strstr(name->str + from, ")::"));) {
        size_t end = close - name->str + 1;
        size_t start = opening_of(name->str, end - 1);
        from = end;
        if (start > 0 && !g_str_has_prefix(name->str + start, "(anonymous namespace)")) {
            g_string_erase(name, (gssize)start, (gssize)(end - start));
            from = start;
        }
    }
}

static void drop_abi_tags(GString *name)
{
    for (const char *tag; (tag = strstr(name->str, "[abi:")) && strchr(tag, ']');)
        g_string_erase(name, tag - name->str, strchr(tag, ']') + 1 - tag);
}

static char *demangle_cxx(const char *symbol)
{
    char *text = cplus_demangle_v3(symbol, DMGL_ANSI);
    if (!text)
        return NULL;
    GString *name = g_string_new(text);
    free(text);
    drop_abi_tags(name);
    drop_enclosing_parameters(name);
    return g_string_free(name, FALSE);
}

/* gfortran's "__solver_MOD_step". */
static char *demangle_fortran(const char *symbol)
{
    const char *separator = strstr(symbol, "_MOD_");
    if (!g_str_has_prefix(symbol, "__") || !separator || !g_ascii_islower(symbol[2]))
        return NULL;
    return g_strdup_printf("%.*s::%s", (int)(separator - symbol - 2), symbol + 2,
                           separator + strlen("_MOD_"));
}

char *mp_demangle(const char *symbol)
{
    /* glibc calls its own functions through aliases with this prefix. */
    g_autofree char *plain = g_strdup(symbol + (g_str_has_prefix(symbol, "__GI_") ? 5 : 0));
    cut_suffixes(plain);
    /* Rust first: its older names are valid C++ ones too. */
    char *name = rust_demangle(plain, DMGL_NO_OPTS);
    if (!name)
        name = mp_is_mangled(plain) ? demangle_cxx(plain) : demangle_fortran(plain);
    const char *region = strstr(plain, "._omp_fn.");
    if (name && region && !strstr(name, region)) {
        g_autofree char *function = name;
        name = g_strconcat(function, region, NULL);
    }
    return name ? name : g_steal_pointer(&plain);
}

bool mp_is_always_in_dwarf(const char *symbol)
{
    g_autofree char *plain = g_strdup(symbol);
    cut_suffixes(plain);
    g_autofree char *name = rust_demangle(plain, DMGL_NO_OPTS);
    return name != NULL;
}

char *mp_demangle_signature(const char *symbol)
{
    g_autofree char *plain = g_strdup(symbol);
    cut_suffixes(plain);
    char *signature = cplus_demangle_v3(plain, DMGL_PARAMS | DMGL_ANSI);
    return signature ? signature : g_steal_pointer(&plain);
}
