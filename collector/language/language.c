#include "language/language.h"

#define ADDRESS_OF(name) &mp_language_##name,
static const struct mp_language *const languages[] = {MP_LANGUAGES(ADDRESS_OF) NULL};

/* Runs the next statement for each `language` that has the member. */
#define FOR_EACH_WITH(member)                                                                      \
    for (const struct mp_language *const *row = languages, *language; (language = *row); row++)    \
        if (language->member)

char *mp_language_source_name(const char *function)
{
    FOR_EACH_WITH (source_name) {
        char *name = language->source_name(function);
        if (name)
            return name;
    }
    return NULL;
}

enum mp_runtime_part mp_language_runtime_part(const char *function, const char *module)
{
    FOR_EACH_WITH (runtime_part) {
        enum mp_runtime_part part = language->runtime_part(function, module);
        if (part != MP_RUNTIME_NONE)
            return part;
    }
    return MP_RUNTIME_NONE;
}

bool mp_language_is_library_file(const char *path)
{
    FOR_EACH_WITH (is_library_file) {
        if (language->is_library_file(path))
            return true;
    }
    return false;
}

struct mp_container mp_language_container(const char *function)
{
    FOR_EACH_WITH (container) {
        struct mp_container container = language->container(function);
        if (container.name)
            return container;
    }
    return (struct mp_container){0};
}
