/* An allocator inside the program is named for itself, and not for the callers that made it map. */
#include "harness.h"

UNPRIVILEGED_SUITE(linked_allocators);

enum { LEAST_SAMPLES = 20 };

static json_t *check_heap(const char *program, const char *name)
{
    json_t *objects = view(profile("--source timer", program).capture, "objects");
    assert_sampled(objects, "name", name, LEAST_SAMPLES);
    json_t *heap = row_with(objects, "name", name);
    cr_assert(json_is_true(json_object_get(heap, "arena")), "%s", describe(objects));
    /* The program's own mapping gets a good part of the samples too. */
    cr_assert(number_at(heap, "percent") > 25 && number_at(heap, "percent") < 90, "%s",
              describe(objects));
    cr_assert_eq(samples_with(objects, "name", "make_"), 0, "%s", describe(objects));
    return objects;
}

static json_t *check_allocator(const char *archive, const char *name)
{
    need_source("timer");
    if (!strchr(run_ok("gcc -print-file-name=%s", archive).out, '/'))
        cr_skip_test("%s is not installed", archive);
    run_ok("gcc -O2 -g -o whole '%s' -l:%s -lstdc++ -lm -pthread",
           checkout_path("tests/targets/links-an-allocator.c"), archive);
    run_ok("strip -o stripped whole");
    check_heap("./stripped", name);
    return check_heap("./whole", name);
}

Test(linked_allocators, jemalloc)
{
    json_t *objects = check_allocator("libjemalloc_pic.a", "jemalloc heap");
    assert_sampled(objects, "name", "map_table", LEAST_SAMPLES);
}

Test(linked_allocators, tcmalloc)
{
    check_allocator("libtcmalloc_minimal.a", "tcmalloc heap");
}

/* Debian has no archive of mimalloc. Behind libc, its shared one serves only the calls with its
 * prefix, which no hook sees either. */
Test(linked_allocators, mimalloc_under_its_prefix)
{
    need_source("timer");
    const char *library = NULL;
    for (int version = 2; version <= 3; version++) {
        char *path = (char *)run_ok("gcc -print-file-name=libmimalloc.so.%d", version).out;
        library = strchr(path, '/') ? g_strchomp(path) : library;
    }
    if (!library)
        cr_skip_test("libmimalloc is not installed");
    run_ok(
        "gcc -O2 -g -Dmalloc=mi_malloc -Dfree=mi_free -o prefixed '%s' -Wl,--no-as-needed -lc %s",
        checkout_path("tests/targets/links-an-allocator.c"), library);
    assert_sampled(check_heap("./prefixed", "mimalloc heap"), "name", "map_table", LEAST_SAMPLES);
}
