/* hook_asan.c: AddressSanitizer's shared run-time library aborts unless it is the first library in
 * the loader's list. Its option against that would have to come from the program or from its
 * environment, so instead this library is listed last. */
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
    const struct phdr_filter *phdr_filter = context;
    bool is_own = library->dlpi_addr == phdr_filter->own_bias;
    return is_own == phdr_filter->wants_own
               ? phdr_filter->visit(library, bytes, phdr_filter->context)
               : 0;
}

/* A sanitizer calls this before its versions of libc's functions work, which mp_real would use. */
MP_EXPORT int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    __typeof__(dl_iterate_phdr) *iterate = mp_real_functions.dl_iterate_phdr;
    if (!iterate)
        iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    const struct link_map *self = mp_asan_init ? mp_linkmap_self() : NULL;
    if (!self)
        return iterate(visit, context);
    struct phdr_filter phdr_filter = {visit, context, self->l_addr, false};
    int result = iterate(visit_if_wanted, &phdr_filter);
    phdr_filter.wants_own = true;
    return result ? result : iterate(visit_if_wanted, &phdr_filter);
}

/* For programs with their own malloc, whose loader's work we do not see. */
MP_EXPORT int dlclose(void *handle)
{
    int result = mp_real()->dlclose(handle);
    if (mp_real()->malloc_is_shadowed)
        mp_loaded_code_note_unload();
    return result;
}
