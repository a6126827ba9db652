#include <criterion/criterion.h>
#include <elf.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../tracee.h"
#include "binary/decode/resolve.h"
#include "binary/elf/bounds.h"
#include "binary/elf/cfi.h"
#include "binary/unwind/unwind.h"

/* A copy of a target program, which a test may damage. */
static char *path, *bytes;
static size_t size;
static int fd = -1;
static struct mp_image *image;

static void load(const char *name)
{
    path = target_path(name);
    cr_assert(g_file_get_contents(path, &bytes, &size, NULL));
    fd = memfd_create("image", 0);
}

static bool open_copy(const char *content, size_t length)
{
    struct mp_error err = {0};
    mp_image_close(image);
    cr_assert(ftruncate(fd, 0) == 0 && pwrite(fd, content, length, 0) == (ssize_t)length);
    image = mp_image_open(fd, &err);
    cr_assert(image || err.message[0]);
    return image != NULL;
}

static void unload(void)
{
    mp_image_close(image);
    close(fd);
    g_free(bytes);
    g_free(path);
}

TestSuite(image, .fini = unload, .timeout = 120);

static struct mp_image *find_copy(void *process, uint64_t address, uint64_t *bias)
{
    (void)process, (void)address;
    *bias = 0;
    return image;
}

static bool read_nothing(void *process, uint64_t address, void *buffer, size_t length)
{
    (void)process, (void)address, (void)buffer, (void)length;
    return false;
}

static struct mp_access sample_at(uint64_t ip)
{
    uint64_t stack[32] = {0}, frames[8];
    struct mp_snapshot snapshot = {.registers.value = {[MP_PC] = ip, [MP_SP] = 0x7000000},
                                   .stack = (const uint8_t *)stack,
                                   .stack_bytes = sizeof stack,
                                   .find_image = find_copy,
                                   .read_later = read_nothing};
    bool complete;
    if (mp_unwind(&snapshot, frames, G_N_ELEMENTS(frames), &complete) == 0 || frames[0] != ip)
        cr_assert_fail("the sampled instruction is not the first frame");
    struct mp_resolved resolved;
    mp_resolve(&snapshot, &resolved);
    return resolved.access;
}

Test(image, a_dynamic_executable_has_an_interpreter_and_a_bias)
{
    load("known-stacks");
    cr_assert(open_copy(bytes, size));
    cr_expect(mp_image_has_interpreter(image));
    uint64_t bias, distance, length;
    cr_expect(mp_image_bias(image, 0x7000000, 0, false, &bias) && bias == 0x7000000);
    cr_expect_not(mp_image_bias(image, 0x7000000, size + 65536, true, &bias));
    cr_expect_not(mp_arch_tls_block(image, &distance, &length));
    cr_expect_eq(lseek(fd, 0, SEEK_CUR), 0);
}

Test(image, a_static_executable_spans_its_code_and_variables)
{
    load("known-accesses");
    cr_assert(open_copy(bytes, size));
    cr_expect_not(mp_image_has_interpreter(image));
    uint64_t start, end;
    mp_image_span(image, &start, &end);
    cr_expect_eq(start, target_symbol(path, "__ehdr_start", NULL));
    cr_expect_eq(end, target_symbol(path, "_end", NULL));
}

Test(image, the_build_id_is_given_in_hexadecimal)
{
    load("known-stacks");
    static const char note[] = "\x14\0\0\0\3\0\0\0GNU";
    char *found = memmem(bytes, size, note, sizeof note);
    if (!found)
        cr_skip_test("the linker writes no 20-byte build id");
    memset(found + sizeof note, 0, 20);
    found[sizeof note] = (char)0xa1;
    cr_assert(open_copy(bytes, size));
    cr_expect_str_eq(mp_image_build_id(image), "a100000000000000000000000000000000000000");
}

Test(image, function_bounds_and_frame_rules_need_no_section_headers)
{
    load("known-stacks");
    ElfW(Ehdr) *header = (void *)bytes;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    cr_assert(open_copy(bytes, size));
    uint64_t length, start = target_symbol(path, "outer", &length);
    const struct mp_extent *extent = mp_bounds_function(image, start + 3);
    cr_expect(extent && extent->start == start && extent->end == start + length);
    if (!mp_image_is_decodable(image))
        return;
    struct mp_cfa cfa;
    cr_expect(mp_cfi_find_cfa(image, start, &cfa) && cfa.base == MP_SP && cfa.offset == 8);
}

Test(image, other_files_are_refused)
{
    load("known-stacks");
    cr_expect_not(open_copy("#!/bin/sh\n", 10));
    cr_expect_not(open_copy("", 0));
    cr_expect_not(open_copy(bytes, sizeof(ElfW(Ehdr))));
}

Test(image, a_file_truncated_while_open_has_no_code)
{
    load("known-stacks");
    cr_assert(open_copy(bytes, size));
    cr_assert_eq(ftruncate(fd, 100), 0);
    cr_expect_eq(sample_at(target_symbol(path, "main", NULL)).reason, MP_REASON_NO_CODE);
}

/* These fail by crashing, hanging or, under the sanitisers, by reading out of bounds. */
static void sample_throughout_main(void)
{
    uint64_t length, start = target_symbol(path, "main", &length);
    for (uint64_t at = start; at < start + length; at += 3)
        sample_at(at);
}

Test(image, a_file_cut_at_any_length_is_survived)
{
    load("known-stacks");
    for (size_t length = 0; length < size; length += 199)
        if (open_copy(bytes, length))
            sample_throughout_main();
}

Test(image, a_corrupt_file_is_survived)
{
    load("known-stacks");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int opened = 0;
    for (int round = 0; round < 400; round++) {
        g_autofree char *copy = g_memdup2(bytes, size);
        for (int i = 0; i < 200; i++)
            copy[g_rand_int_range(random, 0, (int)size)] = (char)g_rand_int(random);
        if (open_copy(copy, size)) {
            opened++;
            sample_throughout_main();
        }
    }
    cr_expect_gt(opened, 200);
}
