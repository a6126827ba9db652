/* The scenes are in tests/targets/known-stacks.c. */
#include <criterion/criterion.h>

#include "../tracee.h"
#include "binary/unwind/unwind.h"

enum { MAX_DEPTH = 64 };

static struct tracee *tracee;
static uint64_t frames[MAX_DEPTH];
static size_t depth;
static bool complete;

static void stop(void)
{
    g_clear_pointer(&tracee, tracee_end);
}

TestSuite(unwind, .fini = stop, .timeout = 120);

static void unwind_scene(const char *program, const char *scene)
{
    tracee = tracee_start(program, scene);
    tracee_run_to_trap(tracee);
    depth = mp_unwind(&tracee->snapshot, frames, MAX_DEPTH, &complete);
}

/* Leaves out the C library's frames, which differ between its versions. */
static void expect_own_frames(const char *expected)
{
    static const char *const names[] = {"inner",         "outer", "handler", "thread_main",
                                        "run_generated", "main",  "_start"};
    g_autoptr(GString) found = g_string_new(NULL);
    for (size_t i = 0; i < depth; i++)
        for (size_t j = 0; j < G_N_ELEMENTS(names); j++)
            if (tracee_is_in(tracee, frames[i], names[j]))
                g_string_append_printf(found, "%s%s", found->len ? " " : "", names[j]);
    cr_expect_str_eq(found->str, expected, "found: %s", found->str);
}

Test(unwind, the_main_thread_reaches_its_entry_point)
{
    unwind_scene("known-stacks", NULL);
    expect_own_frames("inner outer main _start");
    cr_expect_eq(frames[0], tracee->snapshot.registers.value[MP_PC]);
    cr_expect(complete);
}

Test(unwind, another_thread_reaches_clone)
{
    unwind_scene("known-stacks", "thread");
    expect_own_frames("inner outer thread_main");
    cr_expect(complete);
}

Test(unwind, a_signal_frame_leads_to_the_interrupted_code)
{
    unwind_scene("known-stacks", "signal");
    expect_own_frames("inner outer handler main _start");
    cr_expect(complete);
}

Test(unwind, a_static_executable_needs_no_search_table_and_may_use_debug_frame)
{
    unwind_scene("known-stacks-debug-frame", "signal");
    expect_own_frames("inner outer handler main _start");
    cr_expect(complete);
}

Test(unwind, generated_code_is_crossed_by_its_frame_pointer)
{
    unwind_scene("known-stacks", "framed");
    expect_own_frames("inner run_generated main _start");
    cr_expect(complete);
}

Test(unwind, generated_code_keeps_its_caller_in_its_epilogue)
{
    unwind_scene("known-stacks", "framed");
    int steps_inside = 0;
    while (!tracee_is_in(tracee, frames[0], "run_generated")) {
        uint64_t bias;
        if (!tracee->snapshot.find_image(tracee, frames[0], &bias)) {
            expect_own_frames("run_generated main _start");
            steps_inside++;
        }
        tracee_step(tracee);
        depth = mp_unwind(&tracee->snapshot, frames, MAX_DEPTH, &complete);
    }
    cr_expect_eq(steps_inside, 2);
}

Test(unwind, generated_code_without_a_frame_pointer_cuts_the_stack)
{
    unwind_scene("known-stacks", "frameless");
    expect_own_frames("inner");
    cr_expect_not(complete);
}

Test(unwind, a_short_copy_or_a_full_array_gives_the_innermost_frames)
{
    unwind_scene("known-stacks", NULL);
    uint64_t fewer[MAX_DEPTH];
    cr_expect_eq(mp_unwind(&tracee->snapshot, fewer, depth - 1, &complete), depth - 1);
    cr_expect_not(complete);
    for (tracee->snapshot.stack_bytes = 0; !complete; tracee->snapshot.stack_bytes += 4) {
        size_t count = mp_unwind(&tracee->snapshot, fewer, MAX_DEPTH, &complete);
        cr_assert(count >= 1 && complete == (count == depth));
        cr_assert_arr_eq(fewer, frames, count * sizeof *frames);
    }
}
