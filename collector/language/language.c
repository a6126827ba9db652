#include "language/language.h"

#include "language/interpreter.h"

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

const struct mp_interpreter *mp_language_interpreter(enum mp_interpreter_kind kind)
{
    FOR_EACH_WITH (interpreter) {
        if (language->interpreter->kind == kind)
            return language->interpreter;
    }
    return NULL;
}

const struct mp_interpreter *mp_language_interpreter_of(const char *module)
{
    FOR_EACH_WITH (interpreter) {
        if (language->interpreter->is_module(module))
            return language->interpreter;
    }
    return NULL;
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

void mp_language_notes_clear(struct mp_language_notes *notes)
{
    for (size_t i = 0; i < G_N_ELEMENTS(notes->of); i++)
        g_clear_pointer(&notes->of[i], g_free);
}

bool mp_language_is_heap(const char *name)
{
    FOR_EACH_WITH (heap_name) {
        if (strcmp(name, language->heap_name) == 0)
            return true;
    }
    return false;
}

const char *mp_language_huge_pages_hint(const char *name)
{
    FOR_EACH_WITH (huge_pages_hint) {
        if (strcmp(name, language->heap_name) == 0)
            return language->huge_pages_hint;
    }
    return NULL;
}

bool mp_language_switches_stacks(const struct mp_image *program)
{
    FOR_EACH_WITH (switches_stacks) {
        if (language->switches_stacks(program))
            return true;
    }
    return false;
}

void mp_language_load_module(struct mp_image *image, const char *path, uint64_t bias,
                             struct mp_language_notes *notes)
{
    FOR_EACH_WITH (load_module)
        language->load_module(image, path, bias, &notes->of[row - languages]);
}

size_t mp_language_frames(struct mp_image *image, uint64_t address, struct mp_table_frame *frames,
                          size_t capacity)
{
    FOR_EACH_WITH (frames) {
        size_t count = language->frames(image, address, frames, capacity);
        if (count > 0)
            return count;
    }
    return 0;
}

bool mp_language_unwind(struct mp_runtime_walk *walk)
{
    struct mp_language_notes *notes = walk->snapshot->notes;
    FOR_EACH_WITH (unwind) {
        if (notes && notes->of[row - languages] &&
            language->unwind(walk, notes->of[row - languages]))
            return true;
    }
    return false;
}

bool mp_language_returns_without_call(const struct mp_snapshot *snapshot, uint64_t address)
{
    FOR_EACH_WITH (returns_without_call) {
        void *notes = snapshot->notes ? snapshot->notes->of[row - languages] : NULL;
        if (notes && language->returns_without_call(snapshot, address, notes))
            return true;
    }
    return false;
}

struct mp_runtime_memory mp_language_memory(const struct mp_runtime_access *access,
                                            const struct mp_language_notes *notes)
{
    struct mp_runtime_memory memory = {0};
    FOR_EACH_WITH (memory) {
        if (!memory.name && notes->of[row - languages])
            memory = language->memory(access, notes->of[row - languages]);
    }
    return memory;
}

const char *mp_language_perf_map_hint(const struct mp_language_notes *notes)
{
    FOR_EACH_WITH (perf_map_hint) {
        if (notes->of[row - languages])
            return language->perf_map_hint;
    }
    return NULL;
}
