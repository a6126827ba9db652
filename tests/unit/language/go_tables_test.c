#include "../scratch_dir.h"
#include "language/go/go_tables.h"

#include <fcntl.h>
#include <unistd.h>

enum { MAX_FRAMES = 16 };

static int fd;
static uint64_t outer;

static void build_program(void)
{
    scratch_enter();
    scratch_require("go");
    if (!MP_ARCH_HAS_REGISTERS)
        cr_skip_test("only decodable files are read");
    scratch_write("app.go", "package main\n"
                            "var table [99]int\n"
                            "func inner(i int) int { return table[i] * 3 }\n"
                            "//go:noinline\n"
                            "func outer(i int) int { return inner(i) + 1 }\n"
                            "func main() { println(outer(7)) }\n");
    scratch_shell("GOCACHE=$PWD/cache go build -o app app.go");
    outer = scratch_address("app", "main.outer");
    fd = open("app", O_RDWR);
}

TestSuite(go_tables, .init = build_program, .fini = scratch_leave, .timeout = 120);

static struct mp_image *open_program(void)
{
    struct mp_error err;
    struct mp_image *image = mp_image_open(fd, &err);
    cr_assert(image);
    return image;
}

static GElf_Shdr section_named(const char *name, const char *otherwise)
{
    GElf_Shdr header;
    struct mp_image *image = open_program();
    cr_assert(mp_image_section(image, name, &header) ||
              mp_image_section(image, otherwise, &header));
    mp_image_close(image);
    return header;
}

Test(go_tables, give_lines_inlined_calls_and_frame_sizes)
{
    struct mp_image *image = open_program();
    struct mp_go_function function;
    cr_assert(mp_go_find_function(mp_go_tables_of(image), outer, &function));
    cr_assert_str_eq(function.name, "main.outer");
    cr_assert_eq(mp_go_frame_bytes(mp_go_tables_of(image), &function, outer), 0);
    size_t inlined = 0;
    for (uint64_t address = outer; address < function.end; address++) {
        struct mp_table_frame frames[MAX_FRAMES];
        size_t count = mp_go_frames(image, address, frames, MAX_FRAMES);
        cr_assert_str_eq(frames[count - 1].function, "main.outer");
        if (count == 1)
            continue;
        inlined++;
        cr_assert_str_eq(frames[0].function, "main.inner");
        cr_assert(g_str_has_suffix(frames[0].file, "/app.go"));
        cr_assert(count == 2 && frames[0].line == 3 && frames[1].line == 5);
    }
    cr_assert_gt(inlined, 0);
    mp_image_close(image);
}

Test(go_tables, an_unknown_format_is_not_read)
{
    uint32_t magic = 0xfffffff2;
    off_t header = (off_t)section_named(".gopclntab", "").sh_offset;
    cr_assert_eq(pwrite(fd, &magic, sizeof magic, header), sizeof magic);
    struct mp_image *image = open_program();
    cr_assert_null(mp_go_tables_of(image));
    mp_image_close(image);
}

/* Returns how many addresses have a name. */
static size_t read_everywhere(void)
{
    struct mp_image *image = open_program();
    const struct mp_go_tables *tables = mp_go_tables_of(image);
    size_t named = 0;
    for (uint64_t address = mp_image_code_end(image) % 997;
         tables && address < mp_image_code_end(image); address += 997) {
        struct mp_table_frame frames[MAX_FRAMES];
        struct mp_go_function function;
        if (mp_go_find_function(tables, address, &function))
            mp_go_frame_bytes(tables, &function, address);
        size_t count = mp_go_frames(image, address, frames, MAX_FRAMES);
        for (size_t i = 0; i < count; i++)
            cr_assert(strlen(frames[i].function) > 0 &&
                      (!frames[i].file || strlen(frames[i].file) > 0));
        named += count > 0;
    }
    mp_image_close(image);
    return named;
}

static void overwrite_words(GRand *random, uint64_t offset, uint64_t bytes, int count)
{
    for (int i = 0; i < count; i++) {
        uint32_t word = g_rand_int(random) >> g_rand_int_range(random, 0, 32);
        off_t at = (off_t)offset + (off_t)g_rand_int_range(random, 0, (int)bytes / 4) * 4;
        cr_assert_eq(pwrite(fd, &word, sizeof word, at), sizeof word);
    }
}

Test(go_tables, damage_costs_only_names)
{
    enum { ROUNDS = 150, MODULE_BYTES = 41 * 8 };
    GElf_Shdr tables = section_named(".gopclntab", ""),
              data = section_named(".go.module", ".noptrdata");
    g_autofree char *whole = NULL;
    size_t size, named = read_everywhere();
    cr_assert(g_file_get_contents("app", &whole, &size, NULL));
    const char *module = memmem(whole + data.sh_offset, data.sh_size, &tables.sh_addr, 8);
    cr_assert(module && named > 100);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        cr_assert_eq(pwrite(fd, whole, size, 0), (ssize_t)size);
        if (round % 3 == 0)
            overwrite_words(random, tables.sh_offset, tables.sh_size, 5000);
        else
            overwrite_words(random, module - whole, MODULE_BYTES, 2);
        read_everywhere();
    }
    cr_assert_eq(pwrite(fd, whole, size, 0), (ssize_t)size);
    cr_assert_eq(read_everywhere(), named);
    cr_assert_eq(ftruncate(fd, (off_t)(tables.sh_offset + tables.sh_size / 2)), 0);
    cr_assert_eq(read_everywhere(), 0);
}

Test(go_library, is_told_by_its_folder)
{
    const char *const library[] = {
        "/usr/lib/go-1.19/src/sort/sort.go",
        "/usr/local/go/src/runtime/asm_amd64.s",
        "/opt/hostedtoolcache/go/1.22.3/x64/src/net/http/server.go",
        "/m/golang.org/toolchain@v0.0.1-go1.24.0.linux-amd64/src/fmt/print.go",
        "runtime/proc.go",
        "_cgo_gotypes.go"};
    const char *const own[] = {"/home/a/gopher/src/net/dial.go",
                               "/home/a/go/src/example.org/x/sort.go",
                               "example.org/tool/runtime/run.go", "sort.go", "runtime/main.c"};
    for (size_t i = 0; i < G_N_ELEMENTS(library); i++)
        cr_expect(mp_language_go.is_library_file(library[i]), "%s", library[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        cr_expect_not(mp_language_go.is_library_file(own[i]), "%s", own[i]);
}
