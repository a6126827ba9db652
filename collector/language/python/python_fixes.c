/* python_fixes.c: the changes that advice suggests, as a Python programmer would make them. */
#include "language/python/python_internal.h"

enum { PYMALLOC_MOST_BYTES = 512 };

#define REUSE_ARRAY                                                                                \
    "make the temporary array once with numpy.empty, and pass it as out=; or work in place (+=)"
#define ARRAY_ORDER                                                                                \
    "the array is read across its order: go along its last axis (a[i, :], not a[:, j]), or store " \
    "it by columns with order=\"F\" or numpy.asfortranarray"
#define USE_ARRAY                                                                                  \
    "keep the values in a numpy array or an array.array, one for each attribute, in place of a "   \
    "list of objects"

/* NULL keeps the general wording. */
static const struct {
    const char *finding, *for_array, *for_objects;
} fixes[] = {
    {"large stride", ARRAY_ORDER, USE_ARRAY},
    {"cache conflict", ARRAY_ORDER "; or give its rows a length that is no power of two",
     USE_ARRAY},
    {"sparse struct", "give each field of the structured array an array of its own", USE_ARRAY},
    {"pointer chasing", "stack the small arrays into one, and work on that as a whole", USE_ARRAY},
    {"random access", "sort the indexes before using them, or give the array a smaller dtype",
     USE_ARRAY},
    {"streaming",
     "each operation makes a pass over the arrays: work on slices that fit the cache, combine "
     "operations in place (out=, +=), or use a smaller dtype such as float32",
     USE_ARRAY},
    {"needless fill", "use numpy.empty, or a view in place of a copy, and fill only what is used",
     "build or copy only the part that is used"},
    {"fresh pages", REUSE_ARRAY, "build it once and reuse it, instead of anew for each use"},
    {"allocation churn", REUSE_ARRAY,
     "make fewer temporary objects, as by turning the loop into operations on numpy arrays"},
};

static bool is_dictionary(const char *finding, const char *type)
{
    return g_str_has_prefix(type, MP_PYTHON_DICT_TABLE) &&
           (strcmp(finding, "pointer chasing") == 0 || strcmp(finding, "random access") == 0);
}

struct mp_script_fix mp_python_fix(const struct mp_script_finding *finding)
{
    const char *type = finding->type ? finding->type : "";
    bool is_array = g_str_has_prefix(type, MP_PYTHON_NUMPY_BUFFER);
    /* Small objects never reach malloc. */
    struct mp_script_fix fix = {
        .malloc_matters = is_array || finding->mean_block_bytes > PYMALLOC_MOST_BYTES,
        .is_out_of_reach = !finding->is_scripts_own || (!*type && finding->via)};
    for (size_t i = 0; i < G_N_ELEMENTS(fixes); i++) {
        if (strcmp(fixes[i].finding, finding->name) == 0)
            fix.change = is_array ? fixes[i].for_array : fixes[i].for_objects;
    }
    if (is_dictionary(finding->name, type))
        fix.change = "keep the values in a numpy array in place of a dictionary of objects, and "
                     "look many keys up at once: as indexes if they are small integers, or else "
                     "with numpy.searchsorted or a pandas Index";
    return fix;
}
