/* debug_info.c: what a brief run costs if its program has much debug information. */
#include "binary/elf/image.h"
#include "measure.h"

#include <fcntl.h>
#include <stdio.h>

#define SOURCE "workloads/../bench/many-units.cpp"

enum { DEBUG_BYTES = 154 * 1000 * 1000 };

/* The linker keeps only one copy of the strings. */
static uint64_t debug_bytes(const char *path, bool with_strings)
{
    struct mp_image *image = mp_image_adopt(open(path, O_RDONLY));
    uint64_t bytes = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(image, section, &header));) {
        if (g_str_has_prefix(mp_image_section_name(image, &header), ".debug_") &&
            (with_strings || !(header.sh_flags & SHF_STRINGS)))
            bytes += header.sh_size;
    }
    mp_image_close(image);
    return bytes;
}

static void build_program(const char *compiler, const char *flags)
{
    measure("%s -O1 -g %s -c " SOURCE " -o public.o", compiler, flags);
    measure("ld -r --force-group-allocation public.o -o unit.o");
    measure("objcopy --keep-global-symbol=none unit.o");
    g_autoptr(GString) copies = g_string_new(NULL);
    uint64_t unit_bytes = debug_bytes("unit.o", false);
    for (uint64_t bytes = 0; bytes < DEBUG_BYTES; bytes += unit_bytes)
        g_string_append(copies, " unit.o");
    measure("%s -O1 -g -DMAIN " SOURCE "%s -o many-units", compiler, copies->str);
}

static void run_program(const struct settings *settings, const char *form, uint64_t bytes)
{
    g_autofree double *wall_s = g_new(double, settings->rounds);
    double peak_bytes = 0;
    for (int round = 0; round < settings->rounds; round++) {
        struct cost cost = measure(MEMPROF_RUN "./many-units");
        wall_s[round] = cost.wall_s;
        peak_bytes = MAX(peak_bytes, cost.peak_bytes);
    }
    if (query("SELECT count(*) FROM file WHERE path LIKE '%/many-units.cpp'") == 0)
        g_error("the capture has none of the program's lines");
    printf("0.03 s run, %.0f MB of debug information, %-19s %5.2f s %4.0f MiB  goal: 0.5, 150\n",
           (double)bytes / 1e6, form, spread_of(wall_s, settings->rounds).median, peak_bytes / MIB);
}

void bench_debug_info(const struct settings *settings)
{
    /* GCC writes .debug_aranges and links between siblings. Clang writes neither. */
    static const char *const compilers[] = {"g++", "clang++"};
    if (!is_selected(settings, "debug-info"))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        /* objcopy cannot make GCC's "unique" symbols private. */
        build_program(compilers[i], i == 0 ? "-fno-gnu-unique" : "");
        uint64_t bytes = debug_bytes("many-units", true);
        run_program(settings, compilers[i], bytes);
        measure("objcopy --compress-debug-sections=zlib many-units");
        g_autofree char *form = g_strconcat(compilers[i], ", with zlib", NULL);
        run_program(settings, form, bytes);
    }
}
