/* Unwinds one made-up stack through CFI that compilers seldom or never write. */
#include "../../scratch_dir.h"
#include "binary/unwind/unwind.h"

#include <fcntl.h>
#include <unistd.h>

enum { BIAS = 0x100000, STACK = 0x7000000, STACK_WORDS = 8 };

static int fd = -1;
static struct mp_image *image;

static void close_image(void)
{
    g_clear_pointer(&image, mp_image_close);
    close(fd);
}

static void leave(void)
{
    close_image();
    scratch_leave();
}

TestSuite(cfi, .init = scratch_enter, .fini = leave, .timeout = 120);

static struct mp_image *find_image(void *process, uint64_t address, uint64_t *bias)
{
    (void)process, (void)address;
    *bias = BIAS;
    return image;
}

/* The sample is in `inner`, called by `outer`, called by `first`. Words 0 and 4 of the stack are
 * their return addresses, and rbx and r8 point to word 1. Returns whether all three are found. */
static bool unwinds(const char *section, const char *inner, const char *outer)
{
    g_autofree char *source =
        g_strdup_printf(".cfi_sections %s\n"
                        "inner: .cfi_startproc; %s; nop; .cfi_endproc\n"
                        "outer: .cfi_startproc; .cfi_def_cfa_offset 32; %s; nop; .cfi_endproc\n"
                        "first: .cfi_startproc; .cfi_undefined rip; nop; .cfi_endproc\n",
                        section, inner, outer);
    scratch_write("frames.s", source);
    scratch_shell("cc -shared -nostdlib -Wa,--noexecstack -o frames.so frames.s 2>&1");
    close_image();
    struct mp_error err;
    fd = open("frames.so", O_RDONLY);
    image = mp_image_open(fd, &err);
    cr_assert(image);
    uint64_t pc = BIAS + scratch_address("frames.so", "inner"), frames[4];
    const uint64_t stack[STACK_WORDS] = {[0] = pc + 2, [4] = pc + 3};
    const struct mp_snapshot snapshot = {
        .registers
            .value = {[MP_PC] = pc, [MP_SP] = STACK, [MP_RBX] = STACK + 8, [MP_R8] = STACK + 8},
        .stack = (const uint8_t *)stack,
        .stack_bytes = sizeof stack,
        .find_image = find_image};
    bool complete;
    return mp_unwind(&snapshot, frames, G_N_ELEMENTS(frames), &complete) == 3 && complete;
}

#define OUTER_NEEDS_RBX ".cfi_def_cfa rbx, 32"

Test(cfi, either_section_will_do)
{
    cr_expect(unwinds(".eh_frame", "", ""));
    cr_expect(unwinds(".debug_frame", "", OUTER_NEEDS_RBX));
}

Test(cfi, rules_that_libunwind_does_not_know_are_harmless)
{
    cr_expect(unwinds(".eh_frame", ".cfi_offset xmm6, -32", ""));
    cr_expect(unwinds(".eh_frame", ".cfi_val_offset rsp, 0", ".cfi_def_cfa r8, 32"));
}

Test(cfi, a_popped_register_keeps_its_value)
{
    cr_expect(unwinds(".eh_frame", ".cfi_offset rbx, -16", OUTER_NEEDS_RBX));
    cr_expect_not(unwinds(".eh_frame", ".cfi_undefined rbx", OUTER_NEEDS_RBX));
}

Test(cfi, a_restored_state_undoes_the_rules_since)
{
    cr_expect(unwinds(".eh_frame",
                      ".cfi_remember_state; .cfi_def_cfa_offset 16; .cfi_restore_state", ""));
}

Test(cfi, the_stack_pointer_may_differ_from_the_cfa_as_in_longjmp)
{
    cr_expect(unwinds(".eh_frame",
                      ".cfi_def_cfa_offset 24; .cfi_offset rip, -24; .cfi_register rsp, r8", ""));
}

/* Each of these would crash or hang libunwind. */
Test(cfi, unsafe_rules_cut_the_stack)
{
    static const char *const rules[] = {
        ".cfi_register rbx, 0x7fffffff", ".cfi_return_column 200",
        ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff", /* the CFA's expression jumps to itself */
        ".cfi_escape 0x0f, 12, 0x0e, 0,0,0,0,0,0,0,0x80, 0x09, 0xff, 0x1b", /* INT64_MIN / -1 */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        cr_expect_not(unwinds(".eh_frame", rules[i], ""), "%s", rules[i]);
}
