#include "binary/symbol/names.h"

#include "../../scratch_dir.h"

#include <fcntl.h>
#include <unistd.h>

TestSuite(names, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

/* The label `here` marks an instruction inside two inlined calls. */
static const char program[] =
    "#define INLINE static inline __attribute__((always_inline))\n"
    "INLINE void inner(void) { __asm__ volatile(\"nop\\n.globl here\\nhere: nop\"); }\n"
    "INLINE void middle(void) { inner(); }\n"
    "__attribute__((noinline)) void outer(void) { middle(); }\n"
    "long table[100]; __thread long counter[4] = {1}; __thread long spare[4];\n"
    "int puts(const char *);\n"
    "int main(int n, char **v) { static volatile int cache[64]; cache[n]++; outer();\n"
    "    return puts(\"some text\") + cache[3]; }\n";
static const char inlined_frames[] = "inner app.c:2, middle app.c:3, outer app.c:4";

static void build(const char *compiler_and_flags)
{
    scratch_write("app.c", program);
    scratch_shell("%s -O2 -o app app.c", compiler_and_flags);
}

static struct mp_names *open_names(const char *binary)
{
    static const char *const dirs[] = {"debug", NULL};
    static const struct mp_debug_search search = {.dirs = dirs};
    struct mp_credentials self = mp_credentials_self();
    g_autofree char *path = g_canonicalize_filename(binary, NULL);
    return mp_names_open(path, mp_debug_open(open(path, O_RDONLY), path, NULL, &self, &search));
}

static char *spell_code(struct mp_names *names, uint64_t address)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    GString *text = g_string_new(NULL);
    mp_names_code(names, address, frames);
    for (size_t i = 0; i < frames->len; i++) {
        const struct mp_source_frame *frame = &g_array_index(frames, struct mp_source_frame, i);
        g_autofree char *file = frame->file ? g_path_get_basename(frame->file) : NULL;
        g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", frame->function);
        if (file)
            g_string_append_printf(text, " %s:%u", file, frame->line);
    }
    return g_string_free(text, FALSE);
}

/* expected may have wildcards. */
static void expect_code(const char *binary, uint64_t address, const char *expected)
{
    struct mp_names *names = open_names(binary);
    g_autofree char *text = spell_code(names, address);
    cr_expect(g_pattern_match_simple(expected, text), "got '%s', not '%s'", text, expected);
    mp_names_close(names);
}

static void expect_data(uint64_t address, bool thread_local, const char *expected)
{
    struct mp_names *names = open_names("app");
    struct mp_symbol data;
    cr_assert_neq(mp_names_data(names, address, thread_local, &data), MP_DATA_NOTHING);
    cr_expect_str_eq(data.name, expected);
    cr_expect(address - data.address < data.bytes);
    mp_names_close(names);
}

Test(names, inlined_calls_have_their_own_frames_and_lines)
{
    const char *const ways[] = {"gcc -g", "gcc -gdwarf-4 -no-pie", "gcc -g -gz", "gcc -g -flto"};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        build(ways[i]);
        expect_code("app", scratch_address("app", "here"), inlined_frames);
    }
}

Test(names, clang_binaries_need_no_address_table)
{
    scratch_require("clang");
    build("clang -g");
    scratch_shell("objcopy -R .debug_aranges app");
    expect_code("app", scratch_address("app", "here"), inlined_frames);
    expect_data(scratch_address("app", "main.cache"), false, "cache");
}

Test(names, private_cxx_functions_are_qualified)
{
    scratch_write("app.cpp", "namespace shop { namespace { struct Cart {\n"
                             "void add(int) { __asm__ volatile(\"nop\\nhere: nop\"); } }; }\n"
                             "inline void fill(long) { Cart().add(1); }\n"
                             "__attribute__((noinline)) void run(char) { fill(2); } }\n"
                             "int main() { shop::run(1); }\n");
    scratch_shell("g++ -g -O2 -o app app.cpp");
    expect_code("app", scratch_address("app", "here"),
                "shop::(anonymous namespace)::Cart::add app.cpp:2, shop::fill app.cpp:3, "
                "shop::run app.cpp:4");
}

Test(names, fortran_routines_have_their_source_names)
{
    scratch_require("gfortran");
    scratch_write("app.f90", "module solver\nreal :: grid(100)\ncontains\nsubroutine step()\n"
                             "grid = 1\nend subroutine\nend module\n"
                             "program heat\nuse solver\ncall step()\nend program\n");
    scratch_shell("gfortran -g -o app app.f90");
    expect_code("app", scratch_address("app", "__solver_MOD_step"), "solver::step app.f90:4");
    expect_code("app", scratch_address("app", "MAIN__"), "heat app.f90:8");
    expect_data(scratch_address("app", "__solver_MOD_grid"), false, "solver::grid");
}

Test(names, the_public_alias_is_preferred)
{
    scratch_write("lib.c", "int __lib_get(void) { return 1; }\n"
                           "#define ALIAS __attribute__((alias(\"__lib_get\")))\n"
                           "int get_value(void) ALIAS __attribute__((weak));\n"
                           "static int g(void) ALIAS __attribute__((used));\n");
    scratch_shell("gcc -g -shared -o lib.so lib.c");
    expect_code("lib.so", scratch_address("lib.so", "__lib_get"), "get_value lib.c:1");
}

Test(names, stubs_are_named_for_what_they_call)
{
#ifndef __x86_64__
    cr_skip_test("stubs are decoded on x86-64 only");
#endif
    const char *const ways[] = {"gcc -s", "gcc -fcf-protection -Wl,-z,ibtplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        build(ways[i]);
        const char *label = scratch_shell("objdump -d app | grep '<puts@plt>:'");
        expect_code("app", g_ascii_strtoull(label, NULL, 16) + 4, "puts@plt");
    }
}

Test(names, stripped_code_is_not_given_a_neighbours_name)
{
    build("gcc -fno-toplevel-reorder -Wl,--export-dynamic-symbol=outer");
    uint64_t here = scratch_address("app", "here"), start = scratch_address("app", "main");
    scratch_shell("strip app");
    g_autofree char *expected = g_strdup_printf("app+0x%" G_GINT64_MODIFIER "x", start);
    expect_code("app", here, "outer");
    expect_code("app", start + 8, expected);
}

Test(names, data_is_named_by_symbol_or_else_by_section)
{
    build("gcc");
    uint64_t table = scratch_address("app", "table"), spare = scratch_address("app", "spare");
    expect_data(table + 799, false, "table");
    expect_data(scratch_address("app", "cache.0"), false, "cache");
    expect_data(scratch_address("app", "counter") + 8, true, "counter");
    expect_data(spare, true, "spare");
    expect_data(scratch_address("app", "_IO_stdin_used") + 5, false, "app .rodata");
    scratch_shell("strip app");
    expect_data(table, false, "app .bss");
    expect_data(spare, true, "app .tbss");
}

Test(names, debug_files_are_found_by_build_id)
{
    build("gcc -g -Wl,--build-id=0xabcdef12");
    uint64_t here = scratch_address("app", "here");
    scratch_shell("mkdir -p debug/.build-id/ab; objcopy --only-keep-debug "
                  "--compress-debug-sections app debug/.build-id/ab/cdef12.debug; strip app");
    expect_code("app", here, inlined_frames);
    scratch_shell("gcc -g -O2 -Wl,--build-id=0xabcdef13 -o debug/.build-id/ab/cdef12.debug app.c");
    expect_code("app", here, "app+0x*");
}

Test(names, a_debuglink_is_checked_by_its_checksum)
{
    build("gcc -g -Wl,--build-id=none");
    uint64_t here = scratch_address("app", "here");
    scratch_shell("objcopy --only-keep-debug app app.dbg; strip app;"
                  "objcopy --add-gnu-debuglink=app.dbg app; mkdir .debug; mv app.dbg .debug");
    expect_code("app", here, inlined_frames);
    scratch_shell("echo >> .debug/app.dbg");
    expect_code("app", here, "app+0x*");
}

Test(names, what_dwz_shares_between_files_is_found)
{
    scratch_require("dwz");
    build("gcc -g");
    uint64_t here = scratch_address("app", "here");
    scratch_shell("cp app twin; dwz -m common.debug app twin");
    expect_code("app", here, inlined_frames);
    scratch_shell("rm common.debug");
    expect_code("app", here, "outer");
}

Test(names, discarded_code_gives_no_lines_to_live_code)
{
    g_autoptr(GString) source = g_string_new("volatile int v;\nvoid unused(void) {\n");
    for (int i = 0; i < 2000; i++)
        g_string_append(source, "v++;\n");
    g_string_append(source, "}\nint main(void) { __asm__(\".fill 64\\nhere: nop\"); }\n");
    scratch_write("app.c", source->str);
    scratch_shell("gcc -g -ffunction-sections -Wl,--gc-sections -o app app.c");
    expect_code("app", scratch_address("app", "here") - 16, "main");
}

Test(names, without_slow_dwarf_system_libraries_keep_their_names_but_not_their_lines)
{
    build("gcc");
    const char *libc = scratch_shell("ldd app | grep -o '/[^ ]*/libc.so.6'");
    uint64_t address =
        g_ascii_strtoull(scratch_shell("nm -D %s | grep ' malloc@'", libc), NULL, 16);
    struct mp_names *names = open_names(libc);
    mp_names_skip_slow_dwarf(names);
    g_autofree char *text = spell_code(names, address);
    bool has_debug_file = mp_names_has_symbols(names);
    mp_names_close(names);
    if (!has_debug_file)
        cr_skip_test("libc's debug file is not installed");
    cr_expect_str_eq(text, "malloc");
    expect_code(libc, address, "*malloc malloc.c:*");
}

Test(names, damaged_dwarf_costs_only_lines)
{
    build("gcc -g");
    scratch_shell("objcopy --update-section .debug_info=app.c app");
    expect_code("app", scratch_address("app", "here"), "outer");
}

Test(names, a_file_truncated_while_open_does_no_harm)
{
    build("gcc -g");
    uint64_t here = scratch_address("app", "here");
    struct mp_names *names = open_names("app");
    cr_assert_eq(truncate("app", 0), 0);
    g_autofree char *text = spell_code(names, here);
    cr_expect_str_eq(text, "outer");
    mp_names_close(names);
}

Test(names, every_address_gets_a_name_whatever_the_damage)
{
    build("gcc -g");
    uint64_t here = scratch_address("app", "here"), table = scratch_address("app", "table");
    g_autofree char *original = NULL;
    size_t bytes;
    cr_assert(g_file_get_contents("app", &original, &bytes, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 500; round++) {
        g_autofree char *copy = g_memdup2(original, bytes);
        for (int i = 0; i < 40; i++)
            copy[g_rand_int_range(random, 0, bytes)] = (char)g_rand_int(random);
        cr_assert(g_file_set_contents_full("damaged", copy, bytes, 0, 0600, NULL));
        struct mp_names *names = open_names("damaged");
        for (uint64_t address = here - 512; address <= here; address += 16) {
            g_autofree char *text = spell_code(names, address);
            cr_assert_null(strstr(text, "(null)"));
        }
        struct mp_symbol data;
        if (mp_names_data(names, table, false, &data) != MP_DATA_NOTHING)
            cr_assert(table - data.address < data.bytes);
        mp_names_close(names);
    }
}
