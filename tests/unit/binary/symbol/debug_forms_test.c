/* However its DWARF is stored, a program must read as it does with plain -g. */
#include "binary/symbol/local_variables.h"
#include "binary/symbol/names.h"

#include "../../scratch_dir.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

TestSuite(debug_forms, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

/* Both units use the types, so that dwz and dwp have something to share. */
static void write_sources(void)
{
    scratch_write("shop.h", "namespace shop {\n"
                            "struct Order { struct Part { int count, size; };\n"
                            "    Part parts[3]; long price; Order *next;\n"
                            "    long cost() const { return price * parts[1].size; } };\n"
                            "extern Order stock[8]; extern __thread Order::Part spare[4];\n"
                            "long total(const Order *order);\n"
                            "}\n");
    scratch_write("one.cpp",
                  "#include \"shop.h\"\n"
                  "int main(int n, char **) {\n"
                  "    shop::stock[n].price = shop::spare[n].size;\n"
                  "    return shop::total(shop::stock) + shop::stock[n + 1].cost(); }\n");
    scratch_write("two.cpp", "#include \"shop.h\"\n"
                             "shop::Order shop::stock[8];\n"
                             "__thread shop::Order::Part shop::spare[4];\n"
                             "long shop::total(const Order *order) { long sum = 0;\n"
                             "    for (; order; order = order->next) sum += order->cost();\n"
                             "    return sum; }\n");
}

static void build(const char *compiler, const char *flags)
{
    scratch_require(compiler);
    write_sources();
    scratch_shell("rm -f *.dwo *.dwp; %s -O2 %s -c one.cpp two.cpp; %s -o app one.o two.o",
                  compiler, flags, compiler);
}

static void describe_type(GString *text, const struct mp_type *type)
{
    g_string_append_printf(text, " %s/%" PRIu64, type->name, type->bytes);
    for (size_t i = 0; i < type->member_count; i++)
        g_string_append_printf(text, " %s/%" PRIu64, type->members[i].name, type->members[i].bytes);
}

static void describe_code(GString *text, struct mp_names *names, uint64_t address)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    mp_names_code(names, address, frames);
    for (size_t i = 0; i < frames->len; i++) {
        const struct mp_source_frame *frame = &g_array_index(frames, struct mp_source_frame, i);
        g_string_append_printf(text, " %s %s:%u", frame->function, frame->file ? frame->file : "",
                               frame->line);
    }
    struct mp_mapped_instruction site;
    if (mp_names_inference(names) && mp_data_flow_site(mp_names_image(names), address, &site) &&
        site.instruction->memory.direction) {
        struct mp_pointee pointee = mp_inference_access(mp_names_inference(names), &site, NULL);
        if (pointee.type)
            describe_type(text, pointee.type);
    }
    g_string_append_c(text, '\n');
}

static void describe_global(GString *text, struct mp_names *names, uint64_t address,
                            bool thread_local)
{
    struct mp_symbol symbol;
    const struct mp_type *type = NULL;
    if (mp_names_inference(names) &&
        mp_names_data(names, address, thread_local, &symbol) == MP_DATA_SYMBOL)
        type = mp_inference_global(mp_names_inference(names), &symbol, thread_local, 0);
    if (type)
        describe_type(text, type);
}

/* All that is known of the code and the globals, and then any problem. */
static char *describe_as(struct mp_credentials user, uint64_t stock)
{
    static const struct mp_debug_search search = {0};
    g_autofree char *path = g_canonicalize_filename("app", NULL);
    struct mp_debug *debug = mp_debug_open(open(path, O_RDONLY), path, NULL, &user, &search);
    struct mp_names *names = mp_names_open(path, debug);
    GString *text = g_string_new(NULL);
    GElf_Shdr code = {0};
    mp_image_section(mp_names_image(names), ".text", &code);
    for (uint64_t offset = 0; offset < MIN(code.sh_size, 1024); offset++)
        describe_code(text, names, code.sh_addr + offset);
    describe_global(text, names, stock, false);
    describe_global(text, names, 0, true);
    if (debug && mp_debug_problem(debug))
        g_string_append_printf(text, "\nproblem: %s", mp_debug_problem(debug));
    mp_names_close(names);
    return g_string_free(text, FALSE);
}

static char *describe_app(void)
{
    return describe_as(mp_credentials_self(), scratch_address("app", ".*stock.*"));
}

static void expect_as_plain(const char *plain, const char *way)
{
    g_autofree char *text = describe_app();
    size_t same = 0;
    while (plain[same] && plain[same] == text[same])
        same++;
    cr_expect(plain[same] == text[same], "with %s, '%.200s' became '%.200s'", way, plain + same,
              text + same);
}

static char *describe_plain(const char *compiler, const char *flags)
{
    build(compiler, flags);
    char *plain = describe_app();
    cr_assert(g_pattern_match_simple("*shop::Order::cost /*/shop.h:4 shop::total /*/two.cpp:5*"
                                     "shop::Order[]/320 shop::Order::Part[]/32",
                                     plain),
              "%s", plain);
    return plain;
}

static void compare_split_forms(const char *compiler, int version)
{
    scratch_require("llvm-dwp");
    g_autofree char *level = g_strdup_printf("-gdwarf-%d", version);
    g_autofree char *plain = describe_plain(compiler, level);
    static const char *const ways[] = {"-fdebug-types-section", "-gsplit-dwarf",
                                       "-gsplit-dwarf -fdebug-types-section"};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_autofree char *flags = g_strconcat(level, " ", ways[i], NULL);
        build(compiler, flags);
        expect_as_plain(plain, flags);
        /* llvm-dwp 14 can loop forever on what GCC writes for DWARF 5. */
        if (i == 0 || (version > 4 && strcmp(compiler, "g++") == 0))
            continue;
        scratch_shell("mkdir -p away; mv *.dwo away; llvm-dwp away/*.dwo -o app.dwp");
        expect_as_plain(plain, "llvm-dwp");
        if (version > 4) /* which GNU dwp cannot pack */
            continue;
        scratch_shell("dwp away/*.dwo -o app.dwp");
        expect_as_plain(plain, "GNU dwp");
    }
}

Test(debug_forms, split_dwarf_4_and_type_units_from_gcc)
{
    compare_split_forms("g++", 4);
}

Test(debug_forms, split_dwarf_5_and_type_units_from_gcc)
{
    compare_split_forms("g++", 5);
}

Test(debug_forms, split_dwarf_4_and_type_units_from_clang)
{
    compare_split_forms("clang++", 4);
}

Test(debug_forms, split_dwarf_5_and_type_units_from_clang)
{
    compare_split_forms("clang++", 5);
}

/* Counts the places of all variables at all addresses. */
static size_t count_places(const char *flags)
{
    static const struct mp_debug_search search = {0};
    struct mp_credentials self = mp_credentials_self();
    scratch_shell("g++ -O3 -shared -fPIC -gdwarf-4 %s -o app sums.cpp", flags);
    struct mp_names *names =
        mp_names_open("app", mp_debug_open(open("app", O_RDONLY), "app", NULL, &self, &search));
    size_t count = 0;
    Dwarf_Die function;
    for (uint64_t address = scratch_address("app", "check");
         mp_scopes_function(mp_names_scopes(names), address, &function); address++) {
        g_autoptr(GArray) places = mp_variables_in(&function, address);
        count += places->len;
    }
    mp_names_close(names);
    return count;
}

Test(debug_forms, a_range_of_negative_length_holds_no_variable)
{
    scratch_write(
        "sums.cpp",
        "#include <cstdio>\n#include <vector>\n"
        "extern \"C\" double check(const std::vector<float> &v, int n) {\n"
        "    const float base = 0.15f / n; std::vector<float> sums(n); double error = 0;\n"
        "    for (int i = 0; i < n; i++) { puts(\"\"); error += base + sums[i] - v[i]; }\n"
        "    printf(\"%f\", error); return error; }\n");
    size_t plain = count_places(""), split = count_places("-gsplit-dwarf");
    cr_assert(split > 0.95 * plain && split <= plain, "%zu places, not %zu", split, plain);
}

#define ZSTD "objcopy --compress-debug-sections=zstd"

Test(debug_forms, zstd_and_dwz_change_nothing)
{
    scratch_require("dwz");
    g_autofree char *plain = describe_plain("g++", "-g");
    static const char *const ways[] = {
        ZSTD " app",
        "dwz app",
        "dwz -m common app twin",
        "dwz -5 -m common app twin",
        "dwz -m common app twin; " ZSTD " app; " ZSTD " common",
        ZSTD " --only-keep-debug app app.debug; objcopy -g --add-gnu-debuglink=app.debug app"};
    scratch_shell("cp app original");
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        scratch_shell("cp original app; cp original twin; %s", ways[i]);
        expect_as_plain(plain, ways[i]);
    }
}

Test(debug_forms, split_files_may_be_compressed_or_beside_a_separate_debug_file)
{
    g_autofree char *plain = describe_plain("g++", "-gdwarf-4");
    build("g++", "-gdwarf-4 -gsplit-dwarf -gz");
    scratch_shell("objcopy --decompress-debug-sections one.dwo; " ZSTD " one.dwo; " ZSTD " app");
    expect_as_plain(plain, "compression");
    scratch_shell("mkdir .debug; objcopy --only-keep-debug app .debug/app.debug; mv *.dwo .debug;"
                  "objcopy -g --add-gnu-debuglink=.debug/app.debug app");
    expect_as_plain(plain, "a debug file");
}

/* The skeleton still gives the lines. */
static void expect_problem(const char *text, const char *problem)
{
    g_autofree char *pattern =
        g_strconcat("*shop::total /*:5\n*problem: ", problem, "; put*", NULL);
    cr_expect(g_pattern_match_simple(pattern, text), "no '%s' in %s", problem, text);
    cr_expect_null(strstr(text, "shop::Order[]"));
}

Test(debug_forms, a_file_that_does_not_serve_is_named_and_not_used)
{
    build("g++", "-gdwarf-4 -gsplit-dwarf -Dprice=fee");
    scratch_shell("mv two.dwo stale; dwp stale -o stale-package");
    build("g++", "-gdwarf-4 -gsplit-dwarf");
    static const char *const cases[][2] = {
        {"true", "/*/two.dwo is missing"},
        {"cp stale two.dwo", "/*/two.dwo is from another build, or damaged"},
        {"cp two.cpp two.dwo", "/*/two.dwo is from another build, or damaged"},
        {"mkfifo two.dwo", "/*/two.dwo is not a regular file"},
        {"mkfifo app.dwp", "/*/app.dwp is not a regular file, and /*/two.dwo is missing"},
        {"cp stale-package app.dwp", "/*/app.dwp is from another build*two.dwo is missing"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        scratch_shell("rm -f two.dwo app.dwp; %s", cases[i][0]);
        g_autofree char *text = describe_app();
        expect_problem(text, cases[i][1]);
    }
}

Test(debug_forms, split_files_are_opened_with_the_owners_rights)
{
    if (geteuid() != 0)
        cr_skip_test("only root can open files as another user");
    const struct mp_credentials nobody = {.uid = 65534, .gid = 65534};
    build("g++", "-gdwarf-4 -gsplit-dwarf");
    uint64_t stock = scratch_address("app", ".*stock.*");
    scratch_shell(
        "dwp *.dwo -o app.dwp; chmod 755 .; chmod 644 one.dwo; chmod 600 two.dwo app.dwp");
    g_autofree char *refused = describe_as(nobody, stock);
    expect_problem(refused, "/*/app.dwp is out of *reach, and /*/two.dwo is out of *reach");
    scratch_shell("chmod 644 app.dwp");
    g_autofree char *allowed = describe_as(nobody, stock);
    cr_expect_not_null(strstr(allowed, "shop::Order[]"));
}

static void damage_repeatedly(const char *name)
{
    uint64_t stock = scratch_address("app", ".*stock.*");
    g_autofree char *original = NULL;
    size_t bytes;
    cr_assert(g_file_get_contents(name, &original, &bytes, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 100; round++) {
        g_autofree char *copy = g_memdup2(original, bytes);
        for (size_t i = 0; i <= bytes / 1000; i++)
            copy[g_rand_int_range(random, 0, bytes)] = (char)g_rand_int(random);
        cr_assert(g_file_set_contents_full(name, copy, bytes, 0, 0600, NULL));
        g_autofree char *text = describe_as(mp_credentials_self(), stock);
        cr_assert_not_null(strstr(text, " main "));
    }
}

Test(debug_forms, damage_to_these_files_costs_only_names)
{
    scratch_require("dwz");
    build("g++", "-gdwarf-4 -gsplit-dwarf -fdebug-types-section");
    scratch_shell("dwp *.dwo -o package; " ZSTD " two.dwo");
    damage_repeatedly("two.dwo");
    scratch_shell("mv package app.dwp");
    damage_repeatedly("app.dwp");
    build("g++", "-g");
    scratch_shell("cp app twin; dwz -5 -m common app twin");
    damage_repeatedly("common");
}
