/* What a user gets from the tarball, the .deb and `make install`, and the help that comes with it.
 */
#include "harness.h"

#include <signal.h>

SYSTEM_SUITE(packaging);

#define PREFIX "outils d'été"

/* Clones the working tree into "clone", by way of a repository. The objects are copied in, which
 * saves all of the build but the linking. */
static void clone_checkout(void)
{
    skip_second_pass();
    need_source("signal");
    need_program("git");
    set_time_limit(300);
    const char *git = text("git --git-dir=origin --work-tree='%s'", checkout_path("."));
    run_ok("git init -q --bare origin");
    run_ok("%s add -A", git);
    run_ok("%s -c user.name=test -c user.email=test@localhost commit -qm snapshot", git);
    run_ok("git clone -q file://%s clone", scratch_path("origin"));
    run_ok("mkdir -p clone/build/obj");
    run_ok("cp -r '%s' '%s' clone/build/obj", checkout_path("build/obj/collector"),
           checkout_path("build/obj/preload"));
    run_ok("cp '%s' witness", checkout_path("build/targets/one-witness"));
    run_ok("cp '%s' placement", checkout_path("build/targets/shows-placement"));
    become_unprivileged();
}

static void assert_witnessed(const char *environment, const char *capture)
{
    assert_contains(run_ok("%s memprof report %s", environment, capture).out, "make_witness");
}

static void assert_try_works(const char *path)
{
    const char *line = "memprof try --budget 0 --metric figure: --change pool --object make_node "
                       "./placement nodes";
    assert_contains(run_ok("%s %s", path, line).out, " faster ");
}

static void start_in_all_three_ways(const char *prefix)
{
    run_ok("rm -rf clone origin");
    const char *root = scratch_path(prefix);
    const char *path = text("\"PATH=%s/bin:/usr/bin:/bin\"", root);
    /* LD_PRELOAD itself cannot hold a space. */
    const char *preload = text("\"LD_LIBRARY_PATH=%s/lib\" LD_PRELOAD=libmemprof.so", root);

    assert_contains(run_ok("%s memprof-run ./witness", path).err, "make_witness");
    assert_try_works(path);
    run_ok("%s %s MEMPROF_OUTPUT='à part' ./witness", path, preload);
    assert_witnessed(path, "'à part'");
    struct process *daemon = start("%s memprof collect -o 'par démon'", path);
    WAIT_UNTIL(daemon, run("%s memprof ctl status", path).status == 0);
    run_ok("%s %s ./witness", path, preload);
    struct outcome ended = stop(daemon, SIGTERM);
    assert_status(ended, 0);
    assert_witnessed(path, "'par démon'");

    cr_assert_str_eq(run_ok("%s memprof-run --version", path).out, "memprof " MP_VERSION "\n");
    cr_assert(file_exists(text("%s/share/bash-completion/completions/memprof-run", root)));
    cr_assert(file_exists(text("%s/include/memprof.h", root)));
}

Test(packaging, an_install_from_a_clone_works_without_it)
{
    clone_checkout();
    const char *make = text("make -C clone \"PREFIX=%s\"", scratch_path(PREFIX));
    run_ok("%s install", make);
    const char *path = text("PATH=%s:%s:/usr/bin:/bin", scratch_path("clone/build"),
                            scratch_path("clone/scripts"));
    assert_contains(run_ok("%s memprof-run ./witness", path).err, "make_witness");
    assert_try_works(path);
    run_ok("%s uninstall", make);
    cr_assert_str_empty(run_ok("find \"" PREFIX "\" ! -type d").out);
    run_ok("%s install", make);
    run_ok("make -C clone dist");
    assert_contains(run_ok("tar tf clone/build/memprof-" MP_VERSION ".tar.gz").out,
                    "memprof-" MP_VERSION "/collector/cli/main.c\n");
    start_in_all_three_ways(PREFIX);
}

Test(packaging, the_debian_package_works_without_the_checkout)
{
    need_program("dpkg-shlibdeps");
    clone_checkout();
    run_ok("make -C clone deb");
    run_ok("sh -c 'mv clone/build/memprof_*.deb memprof.deb'");
    const char *depends = run_ok("dpkg-deb --field memprof.deb Depends").out;
    assert_contains(depends, "libsqlite3-0 (>= ");
    assert_contains(depends, "libzydis");
    const char *contents = run_ok("dpkg-deb --contents memprof.deb").out;
    assert_contains(contents, "./usr/share/man/man1/memprof-run.1.gz");
    cr_assert_not(g_regex_match_simple("^\\S+ (?!root/root)", contents, G_REGEX_MULTILINE, 0));
    run_ok("dpkg -x memprof.deb unpacked");
    start_in_all_three_ways("unpacked/usr");
}

static void assert_licence_for_each_library(const char *folder)
{
    const char *notices = text("%s/share/doc/memprof/third-party", folder);
    const char *index = run_ok("cat \"%s/README\"", notices).out;
    g_autoptr(GDir) libraries = g_dir_open(text("%s/libexec/memprof", folder), 0, NULL);
    for (const char *name; (name = g_dir_read_name(libraries));) {
        if (g_str_equal(name, "memprof"))
            continue;
        const char *line = text("\n%s: ", name);
        assert_contains(index, line);
        const char *file = strstr(index, line) + strlen(line);
        cr_assert(file_exists(text("%s/%.*s", notices, (int)strcspn(file, ";"), file)), "%s", name);
    }
}

Test(packaging, the_tarball_works_from_any_folder)
{
    need_program("dpkg-query");
    clone_checkout();
    run_ok("make -C clone tarball");
    run_ok("mkdir \"" PREFIX "\"");
    run_ok("sh -c 'tar -xf clone/build/memprof-*.tar.gz --strip-components 1 -C \"$0\"' \"" PREFIX
           "\"");
    start_in_all_three_ways(PREFIX);
    assert_licence_for_each_library(PREFIX);

    /* The loader's variables are for the command alone, and memprof takes nothing from the system.
     */
    run_ok("mv \"" PREFIX "\" a:b");
    run_ok("ln -s a:b/bin/memprof linked");
    run_ok("mkdir broken");
    write_file("broken/libsqlite3.so.0", "");
    const char *variables =
        run_ok("LD_LIBRARY_PATH=broken LD_PRELOAD=libm.so.6 ./linked run -q env").out;
    assert_contains(variables, "\nLD_LIBRARY_PATH=broken\n");
    assert_contains(variables, "libmemprof.so:libm.so.6\n");
    cr_assert(!strstr(variables, "MEMPROF_HELD") && !strstr(variables, "MEMPROF_LAUNCHER"));
    const char *trace = run_ok("strace -e trace=openat ./linked --version").err;
    assert_contains(trace, "a:b/bin/../libexec/memprof/libc.so.6");
    cr_assert_null(strstr(trace, "ld.so.cache"), "%s", trace);
}

Test(packaging, the_build_names_what_is_too_old)
{
    skip_second_pass();
    const char *check = text("'%s' check build", checkout_path("scripts/packages"));
    run_ok("%s", check);
    run_ok("mkdir -p old/Zydis");
    write_file("old/Zydis/Zydis.h", "#define ZYDIS_VERSION 3\n#define ZYDIS_VERSION_MAJOR(v) v\n");
    write_file("old/sqlite3.h", "#define SQLITE_VERSION_NUMBER 3026000\n");
    write_file("old/lzma.h", "#error\n");
    struct outcome refusal = run("CPPFLAGS=-Iold %s", check);
    assert_status(refusal, 1);
    assert_contains(refusal.err, "at least:\n  SQLite 3.35 (libsqlite3-dev)\n  Zydis 4 "
                                 "(libzydis-dev)\nmemprof: run 'make tarball'");
    assert_contains(refusal.err, "missing packages: liblzma-dev\n");
}

/* What the pattern's group matches, each time. */
static char **all_matches(const char *pattern, const char *lines)
{
    GPtrArray *found = g_ptr_array_new();
    GMatchInfo *match = NULL;
    g_regex_match(g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL), lines, 0, &match);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL))
        g_ptr_array_add(found, g_match_info_fetch(match, 1));
    cr_assert_gt(found->len, 0, "no %s in:\n%s", pattern, lines);
    g_ptr_array_add(found, NULL);
    return (char **)found->pdata;
}

static char **commands(void)
{
    return all_matches("^  (?!help )(\\w+) ", strstr(run_ok("memprof --help").out, "Commands:"));
}

static char **options_of(const char *command)
{
    return all_matches("^  (?:-., )?(--[\\w-]+)", run_ok("memprof %s --help-all", command).out);
}

Test(packaging, every_command_has_help_with_an_example)
{
    for (char **command = commands(); *command; command++)
        all_matches(text("^  .*(memprof %s)(?! \\[OPTION)", *command),
                    run_ok("memprof %s --help", *command).out);
}

Test(packaging, the_man_pages_have_every_command_and_option)
{
    need_program("groff");
    run_ok("'%s' memprof man", checkout_path("scripts/make-man"));
    const char *groff = "groff -man -ww -Tascii -P-cbou -rLL=300n";
    const char *overview = run_ok("%s man/memprof.1", groff).out;
    for (char **command = commands(); *command; command++) {
        assert_contains(overview, text("memprof-%s(1)", *command));
        struct outcome page = run_ok("%s man/memprof-%s.1", groff, *command);
        cr_assert_str_empty(page.err, "%s", page.err);
        assert_contains(page.out, "\nEXAMPLES\n");
        for (char **option = options_of(*command); *option; option++)
            assert_contains(page.out, *option);
    }
}

/* The offers for the last of the words, each with a space on either side. */
static const char *complete(const char *words)
{
    remove("complete");
    write_file("complete", text(". '%s'; COMP_WORDS=(%s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                                "_memprof; echo -n \" ${COMPREPLY[*]} \"",
                                checkout_path("scripts/completion.bash"), words));
    return run_ok("bash complete").out;
}

Test(packaging, bash_completes_commands_options_and_their_values)
{
    const char *offered = complete("memprof ''");
    for (char **command = commands(); *command; command++) {
        assert_contains(offered, text(" %s ", *command));
        const char *options = complete(text("memprof %s --", *command));
        for (char **option = options_of(*command); *option; option++)
            assert_contains(options, text(" %s ", *option));
    }
    const char *cases[][2] = {
        {"memprof report x --view fu", " functions "},
        {"memprof report x --format = j", " json "},
        {"memprof export --format ''", " pprof folded "},
        {"memprof diff --view ''", " objects functions "},
        {"memprof ctl sto", " stop "},
        {"memprof try --change p", " pool pad "},
        {"memprof try --budget 5 gets-reb", " gets-rebuilt "},
        {"memprof-run -o x --source = timer --transport st", " stream "},
        {"memprof-run -q --source ti", " timer "},
        {"memprof-run -q gets-reb", " gets-rebuilt "},
        {"memprof-run ./app --", "  "}, /* these two are left to the shell */
        {"memprof report ''", "  "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_expect_str_eq(complete(cases[i][0]), cases[i][1], "%s gave%s", cases[i][0],
                         complete(cases[i][0]));
}
