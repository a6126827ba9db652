#include "try/active_plan.h"

#include "module_table.h"
#include "sys.h"
#include "try/caller_frames.h"
#include "try/loaded_files.h"
#include "try/next_functions.h"
#include "try/page_policy.h"

#include <fcntl.h>
#include <string.h>

struct mp_try_plan *mp_active_plan;
static struct mp_try_plan *shared_plan; /* only its first page */
static bool was_sought;

static struct mp_try_plan *map_file(long fd, long bytes, int flags)
{
    long address = MP_SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
    return address < 0 ? NULL : (struct mp_try_plan *)address;
}

/* Other libraries' constructors may allocate before ours runs. */
static MP_COLD void load_plan(void)
{
    if (was_sought || !environ)
        return;
    was_sought = true;
    const char *path = getenv(MP_ENV_TRY_PLAN);
    long fd = path ? MP_SYS(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    long bytes = MP_SYS(lseek, fd, 0, SEEK_END);
    struct mp_try_plan *plan = bytes > (long)sizeof *plan ? map_file(fd, bytes, MAP_PRIVATE) : NULL;
    shared_plan = map_file(fd, 1, MAP_SHARED);
    MP_SYS(close, fd);
    if (plan && shared_plan && plan->version == MP_TRY_VERSION)
        mp_active_plan = plan;
}

__attribute__((constructor)) static void start(void)
{
    load_plan();
    const struct mp_try_plan *plan = mp_active_plan;
    if (!plan)
        return;
    if (mp_next()->sees_releases && strcmp(basename(mp_next()->allocator), plan->allocator) == 0)
        mp_active_plan_note(MP_TRY_ALLOCATOR);
    for (uint32_t i = 0; i < plan->global_count; i++) {
        const struct mp_try_global *global = &plan->globals[i];
        char *variable = mp_loaded_file_find_global(global);
        if (variable)
            mp_page_policy_apply(&plan->rules[global->rule], variable, global->bytes);
    }
}

void mp_active_plan_note(uint32_t actions)
{
    /* Writing each time would make threads contend for the line. */
    if (actions & ~atomic_load_explicit(&shared_plan->applied, memory_order_relaxed))
        shared_plan->applied |= actions;
}

static bool returns_to(struct mp_try_call *call, uintptr_t address)
{
    if (MP_LIKELY(atomic_load_explicit(&call->return_address, memory_order_relaxed) == address))
        return true;
    if (atomic_load_explicit(&call->other_address, memory_order_relaxed) == address)
        return false;
    enum mp_object_search search = mp_loaded_file_find_code(&call->return_to, address);
    bool matches = search == MP_OBJECT_FOUND;
    if (search != MP_OBJECT_UNKNOWN)
        atomic_store_explicit(matches ? &call->return_address : &call->other_address, address,
                              memory_order_relaxed);
    return matches;
}

/* Other code, with other frames, may come to the same addresses. */
MP_EXPORT int dlclose(void *handle)
{
    int result = mp_next()->dlclose ? mp_next()->dlclose(handle) : 0;
    mp_module_table_forget();
    for (uint32_t i = 0; mp_active_plan && i <= mp_active_plan->call_mask; i++) {
        struct mp_try_call *call = &mp_active_plan->calls[i];
        if (call->return_address || call->other_address)
            call->return_address = call->other_address = 0;
    }
    return result;
}

MP_INLINE struct mp_try_call *find_call(struct mp_try_plan *plan, uint32_t callee,
                                        uintptr_t address)
{
    for (uint32_t slot = mp_try_call_hash(callee, address);; slot++) {
        struct mp_try_call *call = &plan->calls[slot & plan->call_mask];
        if (!call->return_to.link_address)
            return NULL;
        if (call->callee == callee &&
            !((call->return_to.link_address ^ address) & MP_TRY_FIXED_BITS) &&
            returns_to(call, address))
            return call;
    }
}

const struct mp_try_rule *mp_active_plan_match(struct mp_caller caller)
{
    if (MP_UNLIKELY(!mp_active_plan))
        load_plan();
    struct mp_try_plan *plan = mp_active_plan;
    struct mp_frame_cursor cursor = mp_frame_cursor_at(caller);
    for (uint32_t callee = 0; plan;) {
        struct mp_try_call *call = find_call(plan, callee, cursor.return_address);
        if (call && call->rule)
            return &plan->rules[call->rule - 1];
        if (!call || !mp_frame_cursor_step(&cursor, &call->frame_rule))
            break;
        callee = (uint32_t)(call - plan->calls) + 1;
    }
    return NULL;
}
