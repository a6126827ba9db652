#include "real_functions.h"

#include "current_thread.h"
#include "linkmap.h"

#include <errno.h>

struct mp_real mp_real_functions;

/* A failing dlsym allocates and leaves an error behind, so ask only for what is there. */
static void *find_optional(const char *name)
{
    return mp_linkmap_next_definer(name) ? dlsym(RTLD_NEXT, name) : NULL;
}

static void find_allocator(struct mp_real *real)
{
    const struct link_map *allocator = mp_linkmap_next_definer("malloc");
    struct dl_find_object object;
    if (allocator != mp_linkmap_next_definer("__libc_start_main") &&
        _dl_find_object((void *)real->malloc, &object) == 0) {
        real->allocator_start = (uintptr_t)object.dlfo_map_start;
        real->allocator_end = (uintptr_t)object.dlfo_map_end;
    }
    real->malloc_is_shadowed = mp_linkmap_defined_earlier("malloc");
    const struct link_map *runtime = mp_linkmap_next_definer("_Znwm");
    real->new_calls_malloc =
        runtime && runtime == mp_linkmap_next_definer("__cxa_allocate_exception");
}

/* glibc publishes these sizes for debuggers and sanitizers. */
static void find_tls_sizes(struct mp_real *real)
{
    void (*static_info)(size_t *, size_t *) = find_optional("_dl_get_tls_static_info");
    const uint32_t *block_bytes = find_optional("_thread_db_sizeof_pthread");
    size_t total = 0, alignment = 0;
    if (!static_info || !block_bytes)
        return;
    static_info(&total, &alignment);
    real->thread_block_bytes = *block_bytes;
    real->tls_bytes = total > *block_bytes ? total - *block_bytes : 0;
}

/* See mp_linkmap_hide_exports for the reason. */
static void hide_unused_hooks(const struct mp_real *real)
{
#define IF_MISSING(name) real->name ? NULL : #name,
    const char *names[] = {MP_OPTIONAL_FUNCTIONS(IF_MISSING)};
    mp_linkmap_hide_exports(names, sizeof names / sizeof *names);
}

/* The library itself needs libc's own versions of these. libfaketime replaces the clock, and
 * ThreadSanitizer defers the handlers that its sigaction installs. */
static void find_libc_functions(struct mp_real *real)
{
    __typeof__(clock_gettime) *clock = mp_linkmap_libc_function("clock_gettime");
    __typeof__(sigaction) *action = mp_linkmap_libc_function("sigaction");
    real->libc_clock_gettime = clock ? clock : clock_gettime;
    real->libc_sigaction = action ? action : real->sigaction;
}

void mp_real_find(void)
{
    static bool finding;
    struct mp_real *real = &mp_real_functions;
    if (finding)
        return;
    finding = true;
    int saved_errno = errno;
#define FIND(name) real->name = dlsym(RTLD_NEXT, #name);
#define FIND_OPTIONAL(name) real->name = find_optional(#name);
    MP_LIBC_FUNCTIONS(FIND)
    MP_UNDECLARED_FUNCTIONS(FIND)
    MP_OPTIONAL_FUNCTIONS(FIND_OPTIONAL)
    find_allocator(real);
    find_tls_sizes(real);
    find_libc_functions(real);
    hide_unused_hooks(real);
    /* A sanitizer calls our hooks while it starts, when its versions of libc's functions would
     * still crash. So the hooks stay off until our constructor runs. */
    mp_self.hooks_off = mp_linkmap_next_definer("__sanitizer_set_report_path") != NULL;
    errno = saved_errno;
    real->found = true;
}
