/* Of a program with much DWARF, only the units that a question touches may be loaded. */
#include "binary/symbol/folded_code.h"
#include "binary/symbol/names.h"

#include "../../scratch_dir.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(large_dwarf, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

/* Many copies of one large unit lie between main and the unit that defines its globals. */
static void build(const char *compiler, const char *flags)
{
    scratch_require(compiler);
    g_autoptr(GString) filler = g_string_new("__attribute__((used)) static struct {\n");
    for (int i = 0; i < 20000; i++)
        g_string_append_printf(filler, "char m%d;\n", i);
    scratch_write("filler.c", g_string_append(filler, "} wide;\n")->str);
    scratch_write("main.c", "extern double totals[];\nint main(void) { return totals[1]; }\n");
    scratch_write("last.c", "double totals[8]; __thread float own[4]; __thread int other[4];\n"
                            "int last(void) { return own[1]; }\n");
    scratch_shell("%s -O1 %s -c main.c filler.c last.c; "
                  "%s %s -o app main.o $(yes filler.o | head -60) last.o",
                  compiler, flags, compiler, flags);
}

static double resident_share(const struct mp_debug *debug)
{
    struct mp_section_bytes info = mp_dwarf_sections_get(mp_debug_sections(debug), ".debug_info");
    size_t pages = info.size / getpagesize(), resident = 0;
    g_autofree uint8_t *is_resident = g_malloc0(pages + 1);
    cr_assert_eq(mincore((void *)info.bytes, info.size, is_resident), 0);
    for (size_t i = 0; i < pages; i++)
        resident += is_resident[i] & 1;
    return (double)resident / (double)pages;
}

static const char *type_of(struct mp_names *names, const char *variable, bool thread_local)
{
    struct mp_symbol symbol;
    cr_assert_eq(mp_names_data(names, scratch_address("app", variable), thread_local, &symbol),
                 MP_DATA_SYMBOL);
    const struct mp_type *type =
        mp_inference_global(mp_names_inference(names), &symbol, thread_local, 0);
    return type ? type->name : "none";
}

static struct mp_source_frame frame_of(struct mp_names *names, uint64_t address)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    mp_names_code(names, address, frames);
    return g_array_index(frames, struct mp_source_frame, 0);
}

static struct mp_debug *open_app(void)
{
    static const struct mp_debug_search search = {0};
    struct mp_credentials self = mp_credentials_self();
    return mp_debug_open(open("app", O_RDONLY), "app", NULL, &self, &search);
}

static void expect_little_loaded(const char *compiler, const char *flags)
{
    build(compiler, flags);
    struct mp_debug *debug = open_app();
    struct mp_names *names = mp_names_open("app", debug);
    cr_expect_eq(frame_of(names, scratch_address("app", "last")).line, 2);
    cr_expect_str_eq(type_of(names, "totals", false), "double[]");
    cr_expect_str_eq(type_of(names, "own", true), "float[]");
    cr_expect_str_eq(type_of(names, "other", true), "int[]");
    cr_expect_str_eq(type_of(names, "_IO_stdin_used", false), "none");
    cr_expect_lt(resident_share(debug), 0.4);
    cr_expect_null(mp_debug_problem(debug));
    mp_names_close(names);
}

Test(large_dwarf, from_gcc_with_a_table_of_ranges)
{
    expect_little_loaded("gcc", "-g");
}

Test(large_dwarf, from_clang_without_one)
{
    expect_little_loaded("clang", "-g");
}

Test(large_dwarf, compressed)
{
    expect_little_loaded("gcc", "-gdwarf-3 -gz");
}

Test(large_dwarf, compressed_in_the_older_way)
{
    expect_little_loaded("gcc", "-g -gz=zlib-gnu");
}

Test(large_dwarf, a_file_that_is_overwritten_loses_its_lines_and_is_named)
{
    build("gcc", "-g");
    uint64_t last = scratch_address("app", "last");
    struct mp_debug *debug = open_app();
    struct mp_names *names = mp_names_open("app", debug);
    cr_assert_not_null(mp_debug_dwarf(debug));
    scratch_shell("cat main.o > app");
    struct mp_source_frame frame = frame_of(names, last);
    cr_expect_str_eq(frame.function, "last");
    cr_expect_eq(frame.line, 0);
    cr_expect_not_null(strstr(mp_debug_problem(debug), "app is damaged, or changed"));
    mp_names_close(names);
}

/* The function that the linker dropped is described only in the last unit. */
Test(large_dwarf, a_folded_function_is_found_without_reading_the_units_before_it)
{
    scratch_require("clang++");
    scratch_require("ld.lld");
    scratch_write("one.cpp", "int one(int *p) { return p[3] * 77; }\n");
    scratch_write("two.cpp", "\nint two(int *p) { return p[3] * 77; }\n");
    build("clang", "-g");
    for (int version = 4; version <= 5; version++) {
        scratch_shell(
            "clang++ -O1 -gdwarf-%d -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o app "
            "main.o one.cpp $(yes filler.o | head -60) last.o two.cpp",
            version);
        struct mp_debug *debug = open_app();
        struct mp_names *names = mp_names_open("app", debug);
        const struct mp_folded_function *two =
            mp_code_folded_function((struct mp_code){names, scratch_address("app", ".*two.*"), 2});
        cr_assert(two && two->is_described);
        cr_expect_str_eq(two->name, "two");
        cr_expect_lt(resident_share(debug), 0.4);
        mp_names_close(names);
    }
}

/* Code at low addresses is always looked up in the whole unit, and other code in its outline. */
Test(large_dwarf, an_outline_leads_to_inlined_private_and_nested_functions)
{
    scratch_write("app.cpp",
                  "namespace shop { namespace {\n"
                  "struct Till { static int add(volatile int *p) { return *p + 1; } };\n"
                  "__attribute__((noipa)) int outer(int *p) { return Till::add(p); } } }\n"
                  "int main(int n, char **) {\n"
                  "    auto inner = [](volatile int *p) __attribute__((noipa)) {\n"
                  "        return *p; };\n"
                  "    return shop::outer(&n) + inner(&n); }\n");
    scratch_shell("g++ -O2 -g -fcf-protection=none -no-pie app.cpp -o app");
    struct mp_names *names = mp_names_open("app", open_app());
    struct mp_source_frame inlined = frame_of(names, scratch_address("app", ".*outer.*"));
    cr_expect_str_eq(inlined.function, "shop::(anonymous namespace)::Till::add");
    cr_expect_eq(inlined.line, 2);
    Dwarf_Die nested;
    cr_assert(
        mp_scopes_function(mp_names_scopes(names), scratch_address("app", "_ZZ4main.*"), &nested));
    cr_expect_str_eq(dwarf_diename(&nested), "operator()");
    mp_names_close(names);
}
