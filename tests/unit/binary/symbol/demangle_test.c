#include "binary/symbol/demangle.h"

#include <criterion/criterion.h>
#include <glib.h>

static void expect(const char *symbol, const char *expected)
{
    g_autofree char *name = mp_demangle(symbol);
    cr_expect_str_eq(name, expected);
}

Test(demangle, clones_and_parts_share_their_functions_name)
{
    expect("walk.isra.0", "walk");
    expect("walk.part.0.constprop.3.cold", "walk");
    expect("walk.llvm.8274", "walk");
    expect("_ZN4tree4walkEi.cold", "tree::walk");
    expect("__GI___libc_free", "__libc_free");
    expect("memcpy@@GLIBC_2.14", "memcpy");
    expect("table.0", "table");
}

Test(demangle, dots_that_mean_something_stay)
{
    expect("main.partition", "main.partition");
    expect("runtime.gcDrain.func1", "runtime.gcDrain.func1");
    expect("solve._omp_fn.1", "solve._omp_fn.1");
    expect("_Z5solvei._omp_fn.1", "solve._omp_fn.1");
}

Test(demangle, cxx_names_lose_parameters_and_return_types)
{
    expect("_Z3maxIiET_S0_S0_", "max<int>");
    expect("_Znwm", "operator new");
    expect("_ZN12_GLOBAL__N_14scanEv", "(anonymous namespace)::scan");
    expect("_ZN1a12_GLOBAL__N_14scanEv", "a::(anonymous namespace)::scan");
    expect("_Z4nameB5cxx11v", "name");
    expect("_ZZNK4Grid3sumEPFviEE5cache", "Grid::sum::cache");
    expect("_ZZ3runiENKUliE_clEi", "run::{lambda(int)#1}::operator()");
    expect("_Znot_a_name", "_Znot_a_name");
}

Test(demangle, rust_names_lose_their_hashes)
{
    expect("_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE.llvm.77",
           "alloc::raw_vec::finish_grow");
    expect("_RNvNtCs1234_4shop5cache6lookup", "shop::cache::lookup");
    expect("_ZN36_$LT$a..part..B$u20$as$u20$c..Dd$GT$3run17h0123456789abcdefE",
           "<a::part::B as c::Dd>::run");
}

Test(demangle, fortran_names_show_their_module)
{
    expect("__solver_MOD_step", "solver::step");
}
