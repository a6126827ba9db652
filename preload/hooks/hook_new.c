/* hook_new.c: C++ operator new and delete, under their mangled names.
 *
 * The C++ library's own operators call malloc and free, so those are only forwarded to. An
 * allocator's operators bypass malloc, and are recorded here. Exceptions pass through these frames,
 * so nothing may be left half done across the real call. */
#include "hooks/heap_records.h"
#include "linkmap.h"
#include "loaded_object.h"
#include "real_functions.h"

struct operator_search {
    const char *name;
    uintptr_t caller_bias;
    void *found;
};

/* The loader's list cannot change during a call from dl_iterate_phdr. */
static int search_libraries(struct dl_phdr_info *first, size_t bytes, void *context)
{
    (void)first, (void)bytes;
    struct operator_search *search = context;
    const struct link_map *map = mp_linkmap_self()->l_next;
    while (map && map->l_addr != search->caller_bias)
        map = map->l_next;
    search->found = mp_linkmap_find_in(map, search->name);
    if (!search->found)
        search->found = mp_linkmap_next(search->name);
    return 1;
}

/* Finds the real operator when C++ code was loaded later into a C program, and our hooks could not
 * be hidden. Most requests need only malloc. A failed one needs the real operator, which calls the
 * new handler and throws. */
static MP_COLD void *find_late_operator(const char *name, uintptr_t caller)
{
    struct mp_loaded_object object;
    bool is_known = mp_loaded_object_find(caller, &object) == MP_OBJECT_FOUND;
    struct operator_search search = {name, is_known ? object.bias : 0, NULL};
    mp_real()->dl_iterate_phdr(search_libraries, &search);
    return search.found;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own. */
#define NEW_HOOK(name, parameters, arguments, allocation, may_fail)                                \
    MP_RENAMED_HOOK(void *, name, parameters)                                                      \
    {                                                                                              \
        if (MP_LIKELY(mp_real()->new_calls_malloc && MP_REAL_OF_RENAMED(name)))                    \
            return MP_REAL_OF_RENAMED(name) arguments;                                             \
        void *block;                                                                               \
        if (MP_REAL_OF_RENAMED(name)) {                                                            \
            mp_heap_record_begin_outer_call();                                                     \
            block = MP_REAL_OF_RENAMED(name) arguments;                                            \
            mp_heap_record_end_outer_call(block, size, MP_CALLER);                                 \
            return block;                                                                          \
        }                                                                                          \
        if ((block = (allocation)) != NULL)                                                        \
            return block;                                                                          \
        __typeof__(mp_hook_##name) *late = find_late_operator(#name, MP_CALLER.return_address);    \
        if (!late && !(may_fail))                                                                  \
            abort();                                                                               \
        return late ? late arguments : NULL;                                                       \
    }

#define DELETE_HOOK(name, parameters, arguments, release)                                          \
    MP_RENAMED_HOOK(void, name, parameters)                                                        \
    {                                                                                              \
        if (!MP_REAL_OF_RENAMED(name)) {                                                           \
            release(block);                                                                        \
        } else if (MP_LIKELY(mp_real()->new_calls_malloc)) {                                       \
            MP_REAL_OF_RENAMED(name) arguments;                                                    \
        } else {                                                                                   \
            mp_heap_record_release_inline(block, MP_RECORD_FREE);                                  \
            MP_REAL_OF_RENAMED(name) arguments;                                                    \
            MP_KEEP_FRAME();                                                                       \
        }                                                                                          \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#define PLAIN malloc(size ? size : 1)
#define ALIGNED memalign(alignment, size ? size : 1)

/* As the standard says, the array and sized forms default to the plain one, which the program may
 * have replaced. */
NEW_HOOK(_Znwm, (size_t size), (size), PLAIN, false)
NEW_HOOK(_Znam, (size_t size), (size), mp_hook__Znwm(size), false)
NEW_HOOK(_ZnwmRKSt9nothrow_t, (size_t size, void *tag), (size, tag), PLAIN, true)
NEW_HOOK(_ZnamRKSt9nothrow_t, (size_t size, void *tag), (size, tag), PLAIN, true)
NEW_HOOK(_ZnwmSt11align_val_t, (size_t size, size_t alignment), (size, alignment), ALIGNED, false)
NEW_HOOK(_ZnamSt11align_val_t, (size_t size, size_t alignment), (size, alignment), ALIGNED, false)
NEW_HOOK(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, void *tag),
         (size, alignment, tag), ALIGNED, true)
NEW_HOOK(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, void *tag),
         (size, alignment, tag), ALIGNED, true)

DELETE_HOOK(_ZdlPv, (void *block), (block), free)
DELETE_HOOK(_ZdaPv, (void *block), (block), mp_hook__ZdlPv)
DELETE_HOOK(_ZdlPvm, (void *block, size_t size), (block, size), mp_hook__ZdlPv)
DELETE_HOOK(_ZdaPvm, (void *block, size_t size), (block, size), mp_hook__ZdaPv)
DELETE_HOOK(_ZdlPvRKSt9nothrow_t, (void *block, void *tag), (block, tag), mp_hook__ZdlPv)
DELETE_HOOK(_ZdaPvRKSt9nothrow_t, (void *block, void *tag), (block, tag), mp_hook__ZdaPv)
DELETE_HOOK(_ZdlPvSt11align_val_t, (void *block, size_t alignment), (block, alignment), free)
DELETE_HOOK(_ZdaPvSt11align_val_t, (void *block, size_t alignment), (block, alignment), free)
DELETE_HOOK(_ZdlPvmSt11align_val_t, (void *block, size_t size, size_t alignment),
            (block, size, alignment), free)
DELETE_HOOK(_ZdaPvmSt11align_val_t, (void *block, size_t size, size_t alignment),
            (block, size, alignment), free)
DELETE_HOOK(_ZdlPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t alignment, void *tag),
            (block, alignment, tag), free)
DELETE_HOOK(_ZdaPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t alignment, void *tag),
            (block, alignment, tag), free)
