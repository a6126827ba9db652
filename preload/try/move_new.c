/* move_new.c: operator new and delete. Those of the C++ library call malloc and free, or the
 * program's replacements, and are left to do so. An allocator's own bypass malloc. */
#include "try/moved_blocks.h"

/* Only a weak reference keeps these hooks visible in a program that starts without the C++ library.
 */
static MP_COLD void *allocate_without_library(size_t size, size_t alignment, bool may_fail)
{
    void *block = memalign(alignment < sizeof block ? sizeof block : alignment, size ? size : 1);
    if (!block && !may_fail)
        abort();
    return block;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own. */
#define ALLOCATING_HOOK(name, parameters, arguments, alignment, may_fail)                          \
    MP_RENAMED_HOOK(void *, name, parameters)                                                      \
    {                                                                                              \
        if (!MP_NEXT_OF(name))                                                                     \
            return allocate_without_library(size, alignment, may_fail);                            \
        void *block = mp_next()->new_calls_malloc                                                  \
                          ? NULL                                                                   \
                          : mp_moved_allocate_for(MP_CALLER, size, alignment, false);              \
        return block ? block : MP_NEXT_OF(name) arguments;                                         \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define THROWING(...) ALLOCATING_HOOK(__VA_ARGS__, false)
#define NOTHROW(...) ALLOCATING_HOOK(__VA_ARGS__, true)
#define DELETING(...) MP_RELEASING_HOOK(__VA_ARGS__, mp_next()->new_calls_malloc)

MP_NEW_OPERATORS(THROWING)
MP_NOTHROW_NEW_OPERATORS(NOTHROW)
MP_DELETE_OPERATORS(DELETING)
