/* The programs in tests/builds, with their debug information in each form that builds give it. */
#include "harness.h"

UNPRIVILEGED_SUITE(debug_formats);

/* The script has the source in $S, and must leave the program in app. */
static void build(const char *source, const char *script)
{
    need_source("timer");
    run_ok("S=%s sh -ec %s", checkout_path(text("tests/builds/%s", source)), g_shell_quote(script));
}

static const char *record_app(void)
{
    struct profile recorded = profile("--source timer", "./app");
    assert_status(recorded.outcome, 0);
    return recorded.capture;
}

static json_t *assert_hot_field(const char *capture, const char *type, const char *field)
{
    json_t *report = view(capture, "fields"), *row = json_array_get(rows_of(report), 0);
    cr_assert_eq(row, row_with(report, "field", field), "%s", describe(report));
    cr_assert_str_eq(string_at(row, "field"), field);
    cr_assert_str_eq(string_at(row, "type"), type);
    cr_assert_not(has_warning(report, "debug information"), "%s", describe(report));
    return row;
}

static void assert_as_with_plain_g(const char *capture)
{
    assert_contains(string_at(assert_hot_field(capture, "struct order", "price"), "object"),
                    "make_orders (orders.c:14)");
    assert_contains(run_ok("memprof report %s --view source", capture).out, "% ORDERS].price;");
}

#define ORDERS_TEST(name, tool, script)                                                            \
    Test(debug_formats, name)                                                                      \
    {                                                                                              \
        need_program(tool);                                                                        \
        build("orders.c", script);                                                                 \
        assert_as_with_plain_g(record_app());                                                      \
    }

#define SPLIT(compiler) compiler " -O2 -gsplit-dwarf -c $S; " compiler " -o app orders.o; "
#define PACK(tool) "timeout 20 " tool " -e app -o app.dwp; rm orders.dwo"

/* What -gz=zstd does, from GCC 13 on. */
ORDERS_TEST(zstd_sections, "gcc", "gcc -O2 -g -o app $S -Wl,--compress-debug-sections=zstd")
ORDERS_TEST(dwo_4_from_gcc, "gcc", SPLIT("gcc -gdwarf-4"))
ORDERS_TEST(dwo_5_from_gcc, "gcc", SPLIT("gcc -gdwarf-5"))
ORDERS_TEST(dwo_4_from_clang, "clang", SPLIT("clang -gdwarf-4"))
ORDERS_TEST(dwo_5_from_clang, "clang", SPLIT("clang -gdwarf-5"))
ORDERS_TEST(gnu_dwp_4_from_gcc, "dwp", SPLIT("gcc -gdwarf-4") PACK("dwp"))
ORDERS_TEST(gnu_dwp_4_from_clang, "clang", SPLIT("clang -gdwarf-4") PACK("dwp"))
ORDERS_TEST(llvm_dwp_4_from_clang, "llvm-dwp", SPLIT("clang -gdwarf-4") PACK("llvm-dwp"))
ORDERS_TEST(llvm_dwp_5_from_clang, "llvm-dwp", SPLIT("clang -gdwarf-5") PACK("llvm-dwp"))
ORDERS_TEST(llvm_dwp_5_from_gcc, "llvm-dwp", SPLIT("gcc -gdwarf-5") PACK("llvm-dwp"))
ORDERS_TEST(type_units_from_gcc, "gcc", "gcc -O2 -g -fdebug-types-section -o app $S")
ORDERS_TEST(type_units_from_clang, "clang", "clang -O2 -g -fdebug-types-section -o app $S")

#define SHARE "gcc -O2 -g -o app $S; cp app twin; dwz -m common.debug app twin"
ORDERS_TEST(what_dwz_shares, "dwz", SHARE)
ORDERS_TEST(dwz_shares_only_strings, "dwz",
            "gcc -O2 -g -o app $S; echo 'enum { customer, price }; int main() { return price; }' |"
            "gcc -g -xc -o other - -Dint=short; dwz -m common.debug app other")

static void assert_symbolize_finds(const char *file)
{
    run_ok("mkdir -p kept/deep");
    run_ok("mv %s kept/deep", file);
    const char *capture = record_app();
    const char *named = g_str_has_suffix(file, ".dwp") ? "app.dwp beside the binary" : file;
    const char *report = run_ok("memprof report %s --view fields", capture).out;
    assert_contains(report, "app lacks debug information: ");
    assert_contains(report, named);
    cr_assert_null(strstr(report, "build with -g"), "%s", report);
    assert_contains(run("memprof symbolize %s", capture).out, named);
    cr_assert(has_warning(view(capture, "fields"), named));
    assert_contains(run_ok("memprof symbolize %s --debug-dir kept", capture).out,
                    "app: added source lines");
    assert_as_with_plain_g(capture);
}

Test(debug_formats, a_missing_dwo_is_named_and_can_be_added)
{
    build("orders.c", SPLIT("gcc -g"));
    assert_symbolize_finds("orders.dwo");
}

Test(debug_formats, a_missing_dwp_is_named_and_can_be_added)
{
    build("orders.c", SPLIT("gcc -gdwarf-4") PACK("dwp"));
    assert_symbolize_finds("app.dwp");
}

Test(debug_formats, a_missing_dwz_file_is_named_and_can_be_added)
{
    need_program("dwz");
    build("orders.c", SHARE);
    assert_symbolize_finds("common.debug");
}

/* As Fedora makes it: the functions that are not exported, here all but total. */
#define MINI_DEBUG                                                                                 \
    "gcc -O2 -g -o full $S -Wl,--export-dynamic-symbol=total; strip -o app full; "                 \
    "objcopy --only-keep-debug full mini; objcopy -S -K main -K make_orders mini; xz mini; "       \
    "mkdir copy; objcopy --add-section .gnu_debugdata=mini.xz app copy/app; "

static void assert_function_names(const char *capture)
{
    json_t *objects = view(capture, "objects");
    assert_sampled(objects, "name", "make_orders", 10);
    assert_sampled(view(capture, "functions"), "name", "total", 10);
    cr_assert_not(has_warning(objects, "no symbols"));
}

Test(debug_formats, gnu_debugdata_names_the_functions)
{
    build("orders.c", MINI_DEBUG "mv copy/app app");
    const char *capture = record_app();
    assert_function_names(capture);
    run_ok("memprof symbolize %s --debug-dir .", capture);
    assert_as_with_plain_g(capture);
}

Test(debug_formats, damaged_gnu_debugdata_is_ignored_and_symbolize_takes_a_good_copy)
{
    build("orders.c", MINI_DEBUG "truncate -s -99 mini.xz; "
                                 "objcopy --add-section .gnu_debugdata=mini.xz app");
    const char *capture = record_app();
    cr_assert(has_warning(view(capture, "objects"), "no symbols"));
    run_ok("memprof symbolize %s --debug-dir copy", capture);
    assert_function_names(capture);
}

static void assert_only_kept(const char *linker, const char *flags)
{
    need_program(text("ld.%s", linker));
    build("folded.cpp", text("g++ -O2 -g -fno-ipa-icf -ffunction-sections -fuse-ld=%s %s "
                             "-Wl,--icf=all -o app $S; "
                             "test $(nm app | grep add_ | cut -c-16 | uniq | wc -l) = 1",
                             linker, flags));
    const char *capture = record_app();
    assert_hot_field(capture, "Kept", "score");
    cr_assert_eq(samples_with(view(capture, "fields"), "type", "Dropped"), 0);
}

Test(debug_formats, code_folded_by_lld_has_the_type_of_the_function_called)
{
    assert_only_kept("lld", "");
}

Test(debug_formats, code_folded_by_mold_has_the_type_of_the_function_called)
{
    assert_only_kept("mold", "");
}

Test(debug_formats, code_folded_by_gold_has_the_type_of_the_function_called)
{
    assert_only_kept("gold", "");
}

Test(debug_formats, folded_code_with_split_dwarf_has_the_type_of_the_function_called)
{
    assert_only_kept("lld", "-gsplit-dwarf");
}

Test(debug_formats, rust_containers_give_their_elements_fields)
{
    need_source("timer");
    need_program("rust-containers");
    json_t *report = view(profile("--source timer", "rust-containers").capture, "fields");
    static const char *const fields[] = {"in_slice", "in_iterator", "in_member", "in_box",
                                         "in_deque", "in_rows",     "in_option", "in_uninit"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        assert_sampled(report, "field", fields[i], 5);
        json_t *row = row_with(report, "field", fields[i]);
        cr_assert_str_eq(string_at(row, "field"), fields[i]);
        cr_assert_str_eq(string_at(row, "type"), "rust_containers::Item");
    }
}

Test(debug_formats, the_elements_of_a_rust_vec_have_fields)
{
    need_source("timer");
    need_program("items");
    assert_hot_field(profile("--source timer", "items").capture, "items::Item", "weight");
}
