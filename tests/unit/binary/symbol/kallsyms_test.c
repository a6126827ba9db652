#include "binary/symbol/kallsyms.h"

#include "../../scratch_dir.h"

TestSuite(kallsyms, .init = scratch_enter, .fini = scratch_leave);

static struct mp_kernel_names *open_kernel_names(const char *text)
{
    scratch_write("kallsyms", text);
    return mp_kernel_names_open("kallsyms");
}

Test(kallsyms, kernel_functions_end_at_the_next_symbol)
{
    struct mp_kernel_names *names = open_kernel_names("ffffffffc0000000 t probe\t[driver]\n"
                                                      "ffffffff81000000 T first.isra.0\n"
                                                      "ffffffff81000100 D table\n");
    cr_assert_str_eq(mp_kernel_names_find(names, 0xffffffff810000ff), "first");
    cr_assert_str_eq(mp_kernel_names_find(names, 0xffffffffc0000010), "probe");
    cr_assert_null(mp_kernel_names_find(names, 0xffffffff81000100));
    cr_assert_null(mp_kernel_names_find(names, 0xffffffff80000000));
    cr_assert_null(mp_kernel_names_find(names, 0xffffffffd0000000));
    mp_kernel_names_close(names);
}

Test(kallsyms, hidden_kernel_addresses_name_nothing)
{
    struct mp_kernel_names *names = open_kernel_names("0000000000000000 T first\n");
    cr_assert(mp_kernel_names_are_hidden(names));
    cr_assert_null(mp_kernel_names_find(names, 0xffffffff81000000));
    mp_kernel_names_close(names);
}
