#include "binary/elf/lazy_section.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { BYTES = 12 * 1000 * 1000 + 7, HEADER_BYTES = 5 };

static uint8_t *contents;
static struct mp_stored_section stored;
static struct mp_lazy_section *section;

static void close_section(void)
{
    g_clear_pointer(&section, mp_lazy_section_close);
    close(stored.fd);
    g_free(contents);
}

TestSuite(lazy_section, .fini = close_section, .timeout = 60);

static const uint8_t *open_section(enum mp_compression compression)
{
    contents = g_malloc(BYTES);
    for (uint32_t i = 0; i < BYTES; i++)
        contents[i] = 1 + (i / 16 * 2654435761U >> 25);
    g_autofree uint8_t *packed = g_memdup2(contents, BYTES);
    uLongf size = BYTES;
    if (compression == MP_ZLIB)
        cr_assert_eq(compress2(packed, &size, contents, BYTES, 1), Z_OK);
    if (compression == MP_ZSTD)
        size = ZSTD_compress(packed, BYTES, contents, BYTES, 1);
    stored = (struct mp_stored_section){memfd_create("section", 0), compression, HEADER_BYTES, size,
                                        BYTES};
    cr_assert_eq(pwrite(stored.fd, packed, size, HEADER_BYTES), (ssize_t)size);
    section = mp_lazy_section_open(&stored);
    cr_assert_not_null(section);
    return mp_lazy_section_bytes(section);
}

static size_t resident_bytes(const uint8_t *bytes, size_t size)
{
    size_t page = getpagesize(), count = 0;
    g_autofree uint8_t *is_resident = g_malloc0(size / page + 1);
    cr_assert_eq(mincore((void *)bytes, size, is_resident), 0);
    for (size_t i = 0; i <= size / page; i++)
        count += is_resident[i] & 1;
    return count * page;
}

static void read_in_any_order(enum mp_compression compression, size_t most_kept_bytes)
{
    const uint8_t *bytes = open_section(compression);
    static const size_t offsets[] = {BYTES / 4, BYTES / 2, BYTES / 8, BYTES / 3};
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        uint8_t copy[50000];
        mp_lazy_section_copy(section, BYTES / 2 - offsets[i], copy, sizeof copy);
        cr_expect_arr_eq(copy, contents + BYTES / 2 - offsets[i], sizeof copy);
        cr_expect_arr_eq(bytes + offsets[i], contents + offsets[i], sizeof copy);
    }
    cr_expect_leq(resident_bytes(bytes, BYTES), most_kept_bytes);
    cr_expect_eq(bytes[BYTES], 0);
    cr_expect_arr_eq(bytes, contents, BYTES);
    cr_expect_not(mp_lazy_section_has_failed(section));
}

Test(lazy_section, only_what_is_touched_is_read)
{
    read_in_any_order(MP_UNCOMPRESSED, BYTES / 20);
}

Test(lazy_section, little_of_a_zlib_stream_is_kept)
{
    read_in_any_order(MP_ZLIB, BYTES / 4);
}

Test(lazy_section, a_zstd_stream_is_inflated_no_further_than_needed)
{
    read_in_any_order(MP_ZSTD, BYTES * 0.6);
}

Test(lazy_section, old_pieces_of_a_large_section_are_emptied_once)
{
    enum { COPIES = 4, STEP = 4096 };
    open_section(MP_UNCOMPRESSED);
    mp_lazy_section_close(section);
    for (int i = 1; i < COPIES; i++)
        cr_assert_eq(pwrite(stored.fd, contents, BYTES, HEADER_BYTES + i * BYTES), BYTES);
    stored.bytes = stored.stored_bytes = COPIES * BYTES;
    section = mp_lazy_section_open(&stored);
    const uint8_t *bytes = mp_lazy_section_bytes(section);
    for (int pass = 0; pass < 2; pass++) {
        size_t wrong = 0;
        for (size_t at = 0; at < stored.bytes; at += STEP)
            wrong += bytes[at] != contents[at % BYTES];
        cr_expect_eq(wrong, 0);
        cr_expect_eq(resident_bytes(bytes, stored.bytes) > stored.bytes * 0.6, pass > 0);
    }
}

Test(lazy_section, a_file_that_changes_gives_zeros_and_never_its_new_bytes)
{
    const uint8_t *bytes = open_section(MP_UNCOMPRESSED);
    cr_expect_eq(bytes[BYTES / 4], contents[BYTES / 4]);
    cr_assert_eq(ftruncate(stored.fd, 0), 0);
    cr_assert_eq(pwrite(stored.fd, contents, BYTES, 0), BYTES);
    cr_expect_eq(bytes[BYTES / 4], contents[BYTES / 4]);
    cr_expect_not(mp_lazy_section_has_failed(section));
    cr_expect_eq(bytes[BYTES / 2], 0);
    cr_expect(mp_lazy_section_has_failed(section));
}

Test(lazy_section, a_stream_that_ends_early_gives_zeros)
{
    open_section(MP_ZLIB);
    mp_lazy_section_close(section);
    stored.stored_bytes /= 2;
    section = mp_lazy_section_open(&stored);
    cr_expect_eq(mp_lazy_section_bytes(section)[BYTES / 4], contents[BYTES / 4]);
    cr_expect_eq(mp_lazy_section_bytes(section)[BYTES - 1], 0);
    cr_expect(mp_lazy_section_has_failed(section));
}

Test(lazy_section, any_other_fault_still_ends_the_process)
{
    open_section(MP_UNCOMPRESSED);
    for (int is_sent = 0; is_sent < 2; is_sent++) {
        pid_t child = fork();
        if (child == 0) {
            close(STDERR_FILENO); /* a sanitiser would report it */
            setrlimit(RLIMIT_CORE, &(struct rlimit){0});
            volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            is_sent ? raise(SIGSEGV) : *page;
            _exit(0);
        }
        int status = 0;
        waitpid(child, &status, 0);
        cr_expect_neq(status, 0);
    }
}
