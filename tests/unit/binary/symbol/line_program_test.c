#include "binary/symbol/line_program.h"

#include "../../scratch_dir.h"
#include "binary/symbol/debug_files.h"
#include "binary/symbol/die.h"

#include <fcntl.h>

TestSuite(line_program, .init = scratch_enter, .fini = scratch_leave, .timeout = 120);

static void build(const char *compiler)
{
    scratch_write("app.cpp", "#include <map>\n"
                             "int main(int n, char **) { std::map<int, int> m;\n"
                             "    for (int i = 0; i < n; i++) m[i % 7]++;\n"
                             "    return m.size(); }\n");
    scratch_shell("%s -O2 app.cpp -o app", compiler);
}

static struct mp_line_program *open_program(struct mp_debug **debug, Dwarf_Die *unit)
{
    static const struct mp_debug_search search = {0};
    struct mp_credentials self = mp_credentials_self();
    *debug = mp_debug_open(open("app", O_RDONLY), "app", NULL, &self, &search);
    cr_assert(mp_unit_list_next(&(struct mp_unit_list){.dwarf = mp_debug_dwarf(*debug)}, unit));
    return mp_line_program_open(mp_debug_sections(*debug), unit);
}

/* Returns how many addresses have a row. */
static size_t read_rows(bool compares)
{
    struct mp_debug *debug;
    Dwarf_Die unit;
    struct mp_line_program *program = open_program(&debug, &unit);
    size_t count = 0;
    for (uint64_t at = 0; program && at < mp_image_code_end(mp_debug_binary(debug)); at++) {
        const struct mp_line_row *row = mp_line_program_find(program, at);
        const char *file = row ? mp_line_program_file(program, row->file) : NULL;
        count += row != NULL;
        Dwarf_Line *line = row && compares ? dwarf_getsrc_die(&unit, at) : NULL;
        int number = -1;
        dwarf_lineno(line, &number);
        if (row && compares &&
            (row->line != number || g_strcmp0(file, dwarf_linesrc(line, NULL, NULL)) != 0))
            cr_assert_fail("%s:%d is line %d for libdw", file, row->line, number);
    }
    mp_line_program_close(program);
    mp_debug_close(debug);
    return count;
}

Test(line_program, rows_and_files_are_those_of_libdw)
{
    static const char *const compilers[] = {"g++ -gdwarf-3", "g++ -gdwarf-5", "clang++ -gdwarf-4",
                                            "clang++ -gdwarf-5"};
    scratch_require("clang++");
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        build(compilers[i]);
        cr_expect_gt(read_rows(true), 300, "%s", compilers[i]);
    }
}

Test(line_program, damage_costs_only_rows)
{
    build("g++ -g");
    GElf_Shdr table;
    struct mp_image *image = mp_image_adopt(open("app", O_RDONLY));
    cr_assert(mp_image_section(image, ".debug_line", &table));
    mp_image_close(image);
    g_autofree char *original = NULL;
    size_t bytes, readable = 0;
    cr_assert(g_file_get_contents("app", &original, &bytes, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        g_autofree char *copy = g_memdup2(original, bytes);
        int reach = round % 2 ? 40 : (int)table.sh_size; /* the header matters most */
        copy[table.sh_offset + g_rand_int_range(random, 0, reach)] = (char)g_rand_int(random);
        cr_assert(g_file_set_contents_full("app", copy, bytes, 0, 0600, NULL));
        readable += read_rows(false) > 0;
    }
    cr_expect(readable > 50 && readable < 300, "%zu", readable);
}
