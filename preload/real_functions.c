#include "real_functions.h"

#include "current_thread.h"
#include "exec/exec_calls.h"
#include "linkmap.h"
#include "loaded_object.h"

#include <errno.h>
#include <gnu/lib-names.h>

struct mp_real mp_real_functions;

#define FIND(name) real->name = mp_linkmap_next(#name);

static void find_allocator(struct mp_real *real)
{
    const struct link_map *allocator = mp_linkmap_next_definer("malloc");
    struct mp_loaded_object object;
    if (allocator != mp_linkmap_next_definer("__libc_start_main") &&
        mp_loaded_object_find((uintptr_t)real->malloc, &object) == MP_OBJECT_FOUND) {
        real->allocator_start = object.start;
        real->allocator_end = object.end;
    }
    real->malloc_is_shadowed = mp_linkmap_defined_earlier("malloc");
    const struct link_map *runtime = mp_linkmap_next_definer("_Znwm");
    real->new_calls_malloc =
        runtime && runtime == mp_linkmap_next_definer("__cxa_allocate_exception");
}

/* glibc publishes these sizes for debuggers and sanitizers, the second only from 2.34. */
static void find_tls_sizes(struct mp_real *real)
{
    enum { EARLIER_BLOCK_BYTES = 2304 };
    void (*static_info)(size_t *, size_t *) = mp_linkmap_next("_dl_get_tls_static_info");
    const uint32_t *block_bytes = mp_linkmap_next("_thread_db_sizeof_pthread");
    size_t total = 0, alignment = 0;
    if (!static_info)
        return;
    static_info(&total, &alignment);
    real->thread_block_bytes = block_bytes ? *block_bytes : EARLIER_BLOCK_BYTES;
    real->tls_bytes = total > real->thread_block_bytes ? total - real->thread_block_bytes : 0;
}

/* See mp_linkmap_hide_exports for the reason. */
static void hide_unused_hooks(const struct mp_real *real)
{
#define IF_MISSING(name) real->name ? NULL : #name,
    const char *names[] = {MP_OPTIONAL_FUNCTIONS(IF_MISSING)};
    mp_linkmap_hide_exports(names, sizeof names / sizeof *names);
    const char *absent[] = {MP_HOOKS_OF_NEWER_LIBC(IF_MISSING)};
    for (size_t i = 0; i < sizeof absent / sizeof *absent; i++) {
        if (absent[i])
            mp_linkmap_withdraw_export(absent[i]);
    }
}

/* The library itself must get past other preloads: libfaketime replaces the clock and syscall, and
 * ThreadSanitizer defers the handlers that its sigaction installs. It calls the vDSO directly,
 * which before glibc 2.31 libc cannot do until its own constructor has run. */
static void find_own_functions(struct mp_real *real)
{
    void *clock = mp_linkmap_find("__vdso_clock_gettime");
    real->own_clock_gettime = clock ? clock : mp_linkmap_libc_function("clock_gettime");
    real->vdso_getcpu = mp_linkmap_find("__vdso_getcpu");
    real->libc_syscall = mp_linkmap_libc_function("syscall");
    real->libc_sigaction = mp_linkmap_libc_function("sigaction");
}

void mp_real_find(void)
{
    static bool finding;
    struct mp_real *real = &mp_real_functions;
    if (finding)
        return;
    finding = true;
    int saved_errno = errno;
    MP_LIBC_FUNCTIONS(FIND)
    MP_THREAD_FUNCTIONS(FIND)
    MP_RECENT_FUNCTIONS(FIND)
    MP_UNDECLARED_FUNCTIONS(FIND)
    MP_OPTIONAL_FUNCTIONS(FIND)
    find_own_functions(real);
    mp_exec_find_real();
    mp_loaded_object_prepare();
    find_allocator(real);
    find_tls_sizes(real);
    hide_unused_hooks(real);
    /* A sanitizer calls our hooks while it starts, when its versions of libc's functions would
     * still crash. So the hooks stay off until our constructor runs. */
    mp_self.hooks_off = mp_linkmap_next_definer("__sanitizer_set_report_path") != NULL;
    errno = saved_errno;
    real->found = true;
}

bool mp_real_load_threads(void)
{
    enum { AS_DLOPEN = INT32_MIN }; /* glibc's __RTLD_DLOPEN */
    struct mp_real *real = &mp_real_functions;
    /* This is how libc loads its own plugins. dlopen is in libdl, which may be missing too. */
    void *(*load)(const char *, int) =
        real->pthread_create ? NULL : mp_linkmap_libc_function("__libc_dlopen_mode");
    if (load && load(LIBPTHREAD_SO, RTLD_NOW | AS_DLOPEN)) {
        MP_THREAD_FUNCTIONS(FIND)
    }
    return real->pthread_create != NULL;
}
