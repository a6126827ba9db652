/* Other C libraries, other word sizes and older kernels. tests/old-glibc has the older glibc. */
#include "scenario.h"
#include "try_report.h"

SYSTEM_SUITE(foreign);
SYSTEM_SUITE(old_kernel);

static const struct {
    const char *name, *compiler, *warning;
} kinds[] = {{"musl", "musl-gcc", " is linked with musl, so it ran without libmemprof.so"},
             {"narrow", "cc -m32", " is a 32-bit program, so it ran without libmemprof.so"}};

/* Each program prints its LD_PRELOAD, and NAME-script has it for its interpreter. */
static void build_foreign_programs(void)
{
    need_program("musl-gcc");
    write_file("foreign.c",
               "int puts(const char *); char *getenv(const char *); long clock(void);\n"
               "int main(void) {\n"
               "    while (getenv(\"LONG\") && clock() < 300000)\n"
               "        for (volatile int i = 0; i < 100000; i++) {}\n"
               "    return puts(getenv(\"LD_PRELOAD\") ?: \"no preload\") < 0;\n"
               "}\n");
    run_ok("mkdir bin");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (run("%s -o bin/%s foreign.c", kinds[i].compiler, kinds[i].name).status != 0)
            cr_skip_test("%s cannot link a program", kinds[i].compiler);
        const char *script = text("bin/%s-script", kinds[i].name);
        write_file(script, text("#! %s/%s -x\n", scratch_path("bin"), kinds[i].name));
        run_ok("chmod +x %s", script);
    }
}

static void check_foreign(const char *source, const char *line, const char *name,
                          const char *warning)
{
    struct profile profiled = play(source, line);
    assert_contains(profiled.outcome.out, "no preload");
    cr_assert_null(strstr(profiled.outcome.err, "ld.so"), "%s", profiled.outcome.err);
    json_t *objects = view(profiled.capture, "objects");
    cr_assert(has_warning(objects, text("%s%s", name, warning)), "%s: %s", line, describe(objects));
    cr_assert_not(has_warning(objects, "static or setuid"), "%s: %s", line, describe(objects));
}

TEST_BOTH_SOURCES(foreign, a_child_runs_unchanged_with_a_warning)
{
    build_foreign_programs();
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(kinds); i++) {
        const char *name = text("%s%s", kinds[i / 2].name, i % 2 ? "-script" : "");
        check_foreign(source, text("starts-a-program every-way %s", name), name,
                      kinds[i / 2].warning);
    }
}

TEST_BOTH_SOURCES(foreign, a_command_runs_unchanged_with_a_warning)
{
    build_foreign_programs();
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        const char *name = kinds[i].name;
        check_foreign(source, text("bin/%s", name), name, kinds[i].warning);
        check_foreign(source, text("LONG=1 sh -c 'bin/%s; true'", name), name, kinds[i].warning);
    }
}

Test(foreign, one_that_cannot_start_gives_no_warning)
{
    build_foreign_programs();
    run_ok("musl-gcc -o lost foreign.c -Wl,--dynamic-linker=/nowhere/ld-musl-x86_64.so.1");
    struct profile profiled = profile_unchanged("signal", "sh -c './lost; echo done'");
    assert_contains(profiled.outcome.err, "not found");
    cr_assert_not(has_warning(view(profiled.capture, "objects"), "musl"));
}

Test(foreign, try_leaves_children_unchanged_and_refuses_a_command)
{
    build_foreign_programs();
    set_work_percent(1);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        json_t *report = try_report(text("memprof try " QUICK_JSON " --change pad --object '*' "
                                         "starts-a-program every-way %s",
                                         kinds[i].name));
        assert_none_failed(report);
        cr_assert_geq(number_at(row_with(report, "change", "pad"), "runs"), 3);
        struct outcome refusal = run("memprof try bin/%s", kinds[i].name);
        cr_assert_neq(refusal.status, 0);
        assert_contains(refusal.err, "build it for 64-bit glibc");
    }
}

/* Its events outlive the exec. */
Test(old_kernel, a_later_program_is_not_taken_for_the_one_before)
{
    need_source("timer");
    const char *line = "memprof-run -q -o out starts-a-program after-work links-statically";
    assert_status(run("%s", on_old_kernel(line)), 3);
    cr_assert_eq(sampled_processes("out", "links-static%"), 1);
    json_t *functions = view("out", "functions");
    assert_sampled(functions, "name", "use_witness", LEAST_SAMPLES);
    cr_assert(has_warning(functions, "links-staticall ran without"), "%s", describe(functions));
    assert_sampled(view("out", "objects"), "name", "make_evidence", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(old_kernel, children_are_seen_to_end)
{
    shorten_work(source);
    run_ok("%s", on_old_kernel(text("memprof-run -q --source %s -o out spawns-children", source)));
    json_t *objects = view("out", "objects");
    assert_sampled(objects, "name", "make_witness", LEAST_SAMPLES);
    cr_assert_not(has_warning(objects, "still running"), "%s", describe(objects));
}
