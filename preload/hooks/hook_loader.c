/* hook_loader.c: dl_iterate_phdr, dlclose and start-up. dlopen has no hook, as that would lose the
 * caller's RUNPATH. */
#include "linkmap.h"
#include "real_functions.h"
#include "stack/loaded_code.h"

extern void mp_asan_init(void) MP_SYMBOL(__asan_init) __attribute__((weak));

struct phdr_filter {
    int (*visit)(struct dl_phdr_info *, size_t, void *);
    void *context;
    uintptr_t own_bias;
    bool wants_own;
};

static int visit_if_wanted(struct dl_phdr_info *library, size_t bytes, void *context)
{
    const struct phdr_filter *filter = context;
    bool is_own = library->dlpi_addr == filter->own_bias;
    return is_own == filter->wants_own ? filter->visit(library, bytes, filter->context) : 0;
}

/* AddressSanitizer's shared run-time library aborts unless it is the first library in the loader's
 * list. The option that turns that check off would have to come from the program or its
 * environment. So when AddressSanitizer is present, this lists our library last.
 *
 * A sanitizer calls this before its versions of libc's functions work, so mp_real, which uses them,
 * cannot be called here. */
MP_EXPORT int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    __typeof__(dl_iterate_phdr) *iterate = mp_real_functions.dl_iterate_phdr;
    if (!iterate)
        iterate = mp_linkmap_next("dl_iterate_phdr");
    const struct link_map *self = mp_asan_init ? mp_linkmap_self() : NULL;
    if (!self)
        return iterate(visit, context);
    struct phdr_filter filter = {visit, context, self->l_addr, false};
    int result = iterate(visit_if_wanted, &filter);
    filter.wants_own = true;
    return result ? result : iterate(visit_if_wanted, &filter);
}

/* The malloc hooks normally notice an unload, but not in a program that has its own malloc. */
MP_EXPORT int dlclose(void *handle)
{
    int result = mp_real()->dlclose ? mp_real()->dlclose(handle) : 0;
    if (mp_real()->malloc_is_shadowed)
        mp_loaded_code_note_unload();
    return result;
}

/* Every library calls this, if it exists, before its own constructors. Those must not find the
 * hooks that start-up withdraws. */
MP_RENAMED_HOOK(void, __gmon_start__, (void))
{
    mp_real();
}
