/* openmp.c: compilers move the body of a parallel region into a function of its own. */
#include "language/language.h"

#include <string.h>

/* GCC's "relax._omp_fn.0", and "relax.omp_outlined" from Clang 17 on. An earlier Clang leaves the
 * function out of the name; see mp_declarations_name_regions. */
static char *source_name(const char *function)
{
    static const char *const marks[] = {"._omp_fn.", "._omp_cpyfn.", ".omp_outlined"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        const char *mark = strstr(function, marks[i]);
        if (mark && mark > function && function[0] != '.')
            return g_strndup(function, mark - function);
    }
    return NULL;
}

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static enum mp_runtime_part runtime_part(const char *function, const char *module)
{
    static const char *const modules[] = {"libgomp", "libomp.", "libomp-", "libiomp5", NULL};
    static const char *const functions[] = {"GOMP_", "gomp_", "__kmp", NULL};
    return has_any_prefix(basename(module), modules) || has_any_prefix(function, functions)
               ? MP_RUNTIME_LIBRARY
               : MP_RUNTIME_NONE;
}

const struct mp_language mp_language_openmp = {.source_name = source_name,
                                               .runtime_part = runtime_part};
