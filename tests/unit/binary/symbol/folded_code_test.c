/* Functions with identical code, which linkers and compilers fold into one. */
#include "../../scratch_dir.h"

TestSuite(folding, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

static const char functions[] =
    "struct Dropped { long pad[15], age; };\n"
    "struct Kept { long pad[15], score; };\n"
    "#define APART __attribute__((noinline))\n"
    "APART long ages(struct Dropped *row) {\n"
    "    return row->age; }\n"
    "APART long scores(struct Kept *row) {\n"
    "    return row->score; }\n"
    "void *volatile rows;\n"
    "APART long via_ages(void) { return ages((struct Dropped *)rows) + 1; }\n"
    "APART long via_scores(void) { return scores((struct Kept *)rows) + 2; }\n"
    "int main(void) { return via_ages() + via_scores(); }\n";

#define FOLD "-ffunction-sections -Wl,--icf=all"

/* The last byte of the function's first call. */
static uint64_t call_in(const char *function)
{
    const char *next =
        scratch_shell("objdump -dC --no-show-raw-insn app | sed -n '/<%s[(>].*:$/,$p'"
                      " | grep -m1 -A1 -w call | tail -1",
                      function);
    return g_ascii_strtoull(next, NULL, 16) - 1;
}

/* Records a sample at an address, with a caller unless that is NULL. Gives its function, line, and
 * the type that it accesses. */
static const char *sample_at(uint64_t address, const char *caller)
{
    scratch_shell("rm -f capture");
    struct mp_writer *writer = scratch_writer("capture");
    uint32_t module = scratch_module(writer, "app");
    const struct mp_place places[] = {{module, address}, {module, caller ? call_in(caller) : 0}};
    struct mp_sample_row row = scratch_sample(mp_writer_stack(writer, places, 1 + !!caller, true));
    mp_writer_sample(writer, &row);
    scratch_finish(writer);
    return scratch_query(
        "capture", "SELECT function, coalesce(line, '-'), coalesce(t.name, '-') FROM samples"
                   " JOIN stack k ON k.id = stack_id LEFT JOIN instruction USING (location_id)"
                   " LEFT JOIN type t ON t.id = type_id");
}

static void expect_sample(const char *symbol, const char *caller, const char *expected)
{
    const char *found = sample_at(scratch_address("app", symbol), caller);
    cr_expect(g_pattern_match_simple(expected, found), "got '%s', not '%s'", found, expected);
}

static void build(const char *file, const char *source, const char *command)
{
    scratch_write(file, source);
    scratch_shell("%s -O2 -fcf-protection=none -o app %s", command, file);
}

static void expect_functions_told_apart(const char *linker)
{
    static const char *const ways[][2] = {{"app.c", "gcc -g -fno-ipa-icf"},
                                          {"app.c", "gcc -gdwarf-4 -fno-ipa-icf"},
                                          {"app.cpp", "g++ -g -fno-ipa-icf"}};
    g_autofree char *program = g_strconcat("ld.", linker, NULL);
    scratch_require(program);
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_autofree char *command = g_strdup_printf("%s -fuse-ld=%s " FOLD, ways[i][1], linker);
        build(ways[i][0], functions, command);
        const char *symbol = i == 2 ? "_Z4agesP7Dropped" : "ages";
        expect_sample(symbol, "via_scores", "scores|7|*Kept");
        expect_sample(symbol, "via_ages", "ages|5|*Dropped");
        expect_sample(symbol, NULL, "ages or scores|-|-");
        expect_sample(symbol, "main", "ages or scores|-|-"); /* as after a tail call */
    }
}

Test(folding, the_call_site_tells_the_functions_of_lld_apart)
{
    expect_functions_told_apart("lld");
}

Test(folding, the_call_site_tells_the_functions_of_gold_apart)
{
    expect_functions_told_apart("gold");
}

Test(folding, without_debug_information_all_names_are_given)
{
    scratch_require("ld.gold");
    build("app.c", functions, "gcc -fno-ipa-icf -fuse-ld=gold " FOLD);
    expect_sample("ages", "via_scores", "ages or scores|*");
}

Test(folding, functions_in_other_files_and_overloads_keep_their_types)
{
    scratch_require("ld.lld");
    scratch_write("one.cpp", "struct A { long x; };\nlong get(A *a) { return a->x; }\n");
    scratch_write("two.cpp", "struct B { long y; };\n\nlong get(B *b) { return b->y; }\n");
    build("app.cpp",
          "struct A; struct B; long get(A *), get(B *);\n"
          "__attribute__((noinline)) long use(B *b) { return get(b) + 1; }\n"
          "int main() { return get((A *)0) + use(0); }\n",
          "g++ -g -fuse-ld=lld " FOLD " one.cpp two.cpp");
    expect_sample("_Z3getP1A", "use", "get|3|B");
    expect_sample("_Z3getP1A", NULL, "get|-|-");
}

Test(folding, instances_of_a_template_keep_their_common_line)
{
    scratch_require("ld.lld");
    build("app.cpp",
          "struct A { long x; }; struct B { long x; };\n"
          "template <class T> __attribute__((noipa)) long get(T *t) { return t->x; }\n"
          "__attribute__((noipa)) long use(B *b) { return get(b) + 1; }\n"
          "int main() { return get((A *)0) + use(0); }\n",
          "g++ -g -fuse-ld=lld " FOLD);
    expect_sample("_Z3getI1AElPT_", "use", "get<B>|2|B");
    expect_sample("_Z3getI1AElPT_", NULL, "get<A> or get<B>|2|-");
}

/* The bodies are too long for GCC to copy them back. */
static const char gcc_functions[] =
    "struct row { long x; }; int printf(const char *, ...);\n"
    "#define SAY(n) if (x == n) printf(\"%ld %p %d\", x, r, n);\n"
    "#define BODY { long x = r->x; SAY(1) SAY(20) SAY(300) SAY(4000) SAY(50000) SAY(7) return x; "
    "}\n"
    "LINKAGE long one(struct row *r) BODY\n"
    "LINKAGE long two(struct row *r) BODY\n"
    "struct row *volatile rows;\n"
    "__attribute__((noipa)) long via_two(void) { return two(rows) + two(rows); }\n"
    "int main(void) { return one(rows) + one(rows) + via_two(); }\n";

Test(folding, gcc_folds_private_functions_into_aliases)
{
    build("app.c", gcc_functions, "gcc -g -DLINKAGE=static");
    cr_assert_eq(scratch_address("app", "one"), scratch_address("app", "two"));
    expect_sample("one", "via_two", "two|*");
    expect_sample("one", "main", "one|4|*");
    expect_sample("one", NULL, "one or two|*");
}

Test(folding, gcc_folds_public_functions_into_jumps_and_hides_their_calls)
{
    build("app.c", gcc_functions, "gcc -g -DLINKAGE=");
    if (!*scratch_shell("objdump -d app | grep -A2 '<two>:' | grep 'jmp.*<one>' || true"))
        cr_skip_test("this compiler did not fold the functions");
    expect_sample("one", "via_two", "one or two|*");
}

Test(folding, aliases_stay_one_name)
{
    scratch_require("ld.gold");
    build("app.cpp",
          "extern \"C\" { long take(long n) { return n * 3; }\n"
          "long also_take(long) __attribute__((alias(\"take\")));\n"
          "long __app_take(long) __attribute__((alias(\"take\")));\n"
          "long forward(long n) { return take(n); } }\n"
          "struct Cart { Cart(); long n; }; Cart::Cart() : n(7) {}\n"
          "int main() {}\n",
          "g++ -g -fuse-ld=gold -fno-inline " FOLD);
    expect_sample("take", NULL, "take|1|*");
    expect_sample("_ZN4CartC1Ev", NULL, "Cart::Cart|5|*");
}

Test(folding, the_c_librarys_aliases_stay_one_name)
{
    build("app.c", "#include <stdlib.h>\nint main(void) { return !malloc(1); }\n",
          "gcc -g -fno-builtin -static");
    expect_sample("malloc", NULL, "malloc|*");
    expect_sample("free", NULL, "free|*");
    expect_sample("strlen", NULL, "strlen|*");
}

Test(folding, an_allocators_aliases_stay_one_name)
{
    scratch_require("ld.gold");
    build("app.c",
          "void *malloc(unsigned long n) { return (char *)0 + n; }\n"
          "void *my_malloc(unsigned long) __attribute__((alias(\"malloc\")));\n"
          "int main(void) { return 0; }\n",
          "gcc -fuse-ld=gold " FOLD);
    expect_sample("malloc", NULL, "malloc|*");
}

Test(folding, aliases_in_assembly_stay_one_name)
{
    scratch_write("copy.s", ".text\n.type copy, @function\n.type move, @function\n"
                            "copy:\nmove:\nnop\nret\n.size copy, 2\n.size move, 2\n"
                            ".section .note.GNU-stack\n");
    build("app.c", "int main(void) { return 0; }\n", "gcc -g copy.s");
    expect_sample("move", NULL, "copy|*");
}
