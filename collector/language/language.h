/* language.h: what memprof knows about languages and run times other than C and C++. Each is one
 * file or folder here, and one row of MP_LANGUAGES. May be called from any thread.
 *
 * A program may mix languages, so a question goes to all of them, and each answers only for what is
 * surely its own. Function names are plain: no template arguments, parameters or suffixes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum mp_runtime_part {
    MP_RUNTIME_NONE,     /* the program's own code, or another language's */
    MP_RUNTIME_LIBRARY,  /* the standard library or the run time */
    MP_RUNTIME_ALLOCATE, /* an entry point of its allocator */
    MP_RUNTIME_RELEASE,  /* one for giving a block back */
};

struct mp_container {
    const char *name; /* a string literal, such as "std::map"; NULL for none */
    bool internal;    /* it implements public containers, whose names are preferred */
    bool buckets;     /* the function makes a hash table's array, not a node */
};

/* Any member may be NULL. The functions of the same names below describe them. */
struct mp_language {
    char *(*source_name)(const char *function);
    enum mp_runtime_part (*runtime_part)(const char *function, const char *module);
    bool (*is_library_file)(const char *path);
    struct mp_container (*container)(const char *function);
};

#define MP_LANGUAGES(X) X(go) X(java) X(openmp) X(python) X(rust)

#define MP_DECLARE_LANGUAGE(name) extern const struct mp_language mp_language_##name;
MP_LANGUAGES(MP_DECLARE_LANGUAGE)

/* The function that the programmer wrote, for one that the compiler made out of a part of it. This
 * name is not plain. The caller frees the result; NULL for any other function. */
char *mp_language_source_name(const char *function);
/* function is empty for code without a name, and module, a path, for code outside any file. */
enum mp_runtime_part mp_language_runtime_part(const char *function, const char *module);
/* Whether a source file belongs to the standard library, or to an installed package. */
bool mp_language_is_library_file(const char *path);
/* The standard container of which a library function is a member. */
struct mp_container mp_language_container(const char *function);
