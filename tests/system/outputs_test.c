/* Nothing lost, nothing leaked: a file is replaced only by a whole successor, a failed write names
 * its cause, and an output tells nobody more than its capture does. */
#include "service.h"

#include <sys/stat.h>

#define SECRET "hunter2"

static const char *const printers[] = {
    "report capture --view samples --top 0",
    "report capture --view samples --format json",
    "report capture --view samples --format csv",
    "report capture --format html",
    "export capture --format pprof",
    "export capture --format folded",
};

static void enter(void)
{
    scratch_enter();
    need_source("signal");
    run_ok("install -m 600 '%s' capture", checkout_path("tests/captures/format-1.memprof"));
}

TestSuite(outputs, .init = enter);

/* What the script prints comes through a pipe, which no limit on files applies to. */
static struct outcome shell(const char *script)
{
    return run("bash -o pipefail -c %s", g_shell_quote(text("(umask 022; %s) 2>&1 | cat", script)));
}

static const char *shell_ok(const char *script)
{
    struct outcome outcome = shell(script);
    assert_status(outcome, 0);
    return outcome.out;
}

static void assert_holds(const char *file, const char *contents)
{
    cr_assert_str_eq(run_ok("cat %s", file).out, contents);
}

static void assert_lacks(const char *whole, const char *part)
{
    cr_assert_null(strstr(whole, part), "\"%s\" is in:\n%.2000s", part, whole);
}

static void assert_mode(const char *file, unsigned mode)
{
    struct stat status;
    cr_assert_eq(stat(file, &status), 0);
    cr_assert_eq(status.st_mode & ALLPERMS, mode, "%s has mode %o", file, status.st_mode);
}

Test(outputs, a_program_that_cannot_start_replaces_nothing)
{
    shell_ok("echo precious >old; echo '#!/no/such/shell' >bad; chmod +x bad");
    assert_status(run("memprof-run --force -o old ./bad"), 1);
    cr_assert_str_eq(shell_ok("cat old*"), "precious\n");

    shell_ok("echo '#!/usr/bin/env ./no-such-shell' >bad");
    struct outcome outcome = run("memprof-run -q --force -o old ./bad");
    assert_status(outcome, 127);
    assert_contains(outcome.err, "old-replacement");
    assert_holds("old", "precious\n");
    cr_assert(is_complete("old-replacement"));

    assert_status(run("memprof-run -q --force -o old false"), 1);
    cr_assert_str_eq(shell_ok("ls old*"), "old\n");
    cr_assert(is_complete("old"));
}

Test(outputs, a_recording_that_cannot_begin_replaces_nothing)
{
    const char *const commands[] = {
        "run --force -o old true",
        "record --force -o old --duration 0.1 --pid $$",
        "collect --force -o old --duration 0.1",
    };
    need_source("timer");
    shell_ok("echo precious >old");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        struct outcome outcome = shell(text("ulimit -f 8; memprof %s", commands[i]));
        assert_status(outcome, 1);
        assert_contains(outcome.out, "'ulimit -f' limits files to 8");
        cr_assert_str_eq(shell_ok("cat old*"), "precious\n");
    }
}

Test(outputs, an_import_that_cannot_be_written_replaces_nothing)
{
    need_program("perf");
    if (run("perf record -q --no-buildid-cache -d -e page-faults:u -c 1 three-structures 1").status)
        cr_skip_test("perf cannot record on this kernel");
    struct outcome outcome =
        shell("echo precious >old; ulimit -f 120; memprof import perf.data --force -o old");
    assert_status(outcome, 1);
    assert_contains(outcome.out, "ulimit -f");
    assert_holds("old", "precious\n");
}

Test(outputs, a_temporary_file_that_cannot_be_written_names_the_cause)
{
    struct outcome outcome = shell(": >capture-journal; ulimit -f 8; memprof report capture");
    assert_status(outcome, 1);
    assert_contains(outcome.out, "ulimit -f");
}

/* The target works until the collector has given up. */
#define OUTGROW(path)                                                                              \
    "memprof-run --force -o " path " --frequency 4000 bash -c '"                                   \
    "while [ -e " path "-recording ]; do :; done'"

Test(outputs, a_capture_that_outgrows_the_file_size_limit_is_not_called_saved)
{
    need_source("timer");
    const char *said = shell_ok("echo precious >old; ulimit -f 120; " OUTGROW("old"));
    assert_contains(said, "old-replacement: 'ulimit -f' limits files to 120");
    assert_contains(said, "old is unchanged");
    assert_lacks(said, "saved");
    assert_holds("old", "precious\n");
    cr_assert_not(is_complete("old-replacement"));
}

Test(outputs, a_file_size_limit_that_keeps_the_library_out_is_named)
{
    shell_ok(text("ulimit -f 700; memprof-run -q -o by-run true; MEMPROF_OUTPUT=by-preload "
                  "LD_PRELOAD='%s' /bin/true",
                  checkout_path("build/libmemprof.so")));
    cr_assert(has_warning(view("by-run", "objects"), "'ulimit -f' limits files to 700"));
    cr_assert(has_warning(view("by-preload", "objects"), "'ulimit -f' limits files to 700"));
}

Test(outputs, a_child_under_a_file_size_limit_is_not_called_static)
{
    run_ok("memprof-run -q -o limited prlimit --fsize=204800 one-witness");
    json_t *objects = view("limited", "objects");
    cr_assert(has_warning(objects, "ulimit -f"), "%s", describe(objects));
    cr_assert_not(has_warning(objects, "static or setuid"));
}

Test(outputs, an_import_from_a_pipe_names_the_file_size_limit)
{
    assert_contains(shell("ulimit -f 8; cat capture | memprof import - -o new").out, "ulimit -f");
}

Test(outputs, the_target_still_dies_of_its_own_write_beyond_the_limit)
{
    assert_status(shell("ulimit -c 0 -f 1024; memprof-run -q truncate -s 2M big; exit $?"),
                  128 + SIGXFSZ);
}

Test(outputs, a_full_disk_replaces_nothing)
{
    GString *script =
        g_string_new("mkdir disk && mount -t tmpfs -o size=128k none disk || exit\n"
                     "echo precious >disk/old\n" OUTGROW(
                         "disk/old") "\n"
                                     "rm disk/old-replacement; cat /dev/zero >disk/filler 2>&-\n");
    for (size_t i = 0; i < G_N_ELEMENTS(printers); i++)
        g_string_append_printf(script, "memprof %s -o disk/old\n", printers[i]);
    write_file("script", text("%s rm disk/filler; ls -A disk; cat disk/old", script->str));
    struct outcome outcome = run_ok("%s sh script", need_namespaces("--mount"));
    cr_assert_str_eq(outcome.out, "old\nprecious\n");
    assert_lacks(outcome.err, "saved");
    cr_assert_eq(g_strv_length(g_strsplit(outcome.err, "No space left", 0)) - 1,
                 1 + G_N_ELEMENTS(printers), "%s", outcome.err);
}

Test(outputs, a_report_that_cannot_be_written_replaces_nothing)
{
    shell_ok("mkdir out; echo precious >out/old; ln -s old out/link");
    for (size_t i = 0; i < G_N_ELEMENTS(printers); i++) {
        for (const char *const *name = (const char *const[]){"old", "link", "new", NULL}; *name;
             name++) {
            struct outcome outcome =
                shell(text("prlimit --fsize=64 memprof %s -o out/%s", printers[i], *name));
            assert_status(outcome, 1);
            assert_contains(outcome.out, "ulimit -f");
        }
        cr_assert_str_eq(shell_ok("ls -A out; cat out/old"), "link\nold\nprecious\n");
    }
}

Test(outputs, an_interrupted_report_leaves_nothing_behind)
{
    need_program("strace");
    shell_ok("mkdir out; echo precious >out/old");
    assert_status(shell("strace -o trace -e inject=write:signal=TERM memprof report capture -o "
                        "out/old; exit $?"),
                  128 + SIGTERM);
    cr_assert_str_eq(shell_ok("ls -A out; cat out/old"), "old\nprecious\n");
}

Test(outputs, links_pipes_and_descriptors_are_written_through)
{
    const char *whole = shell_ok("memprof export capture --format folded");
    const char *const ways[] = {
        "mkdir a; echo old >a/b; ln -s b a/link; ln -s a/link c; export_to c; test -L c && cat a/b",
        "ln -s $PWD/absent dangling; export_to dangling; cat absent",
        "mkfifo pipe; cat pipe & export_to pipe; wait",
        "export_to /dev/stdout",
        "export_to /dev/fd/3 3>&1 >/dev/null",
        "(echo first; export_to /dev/stdout; echo last) >log; sed '1d;$d' log",
        "echo first >log; export_to /dev/fd/3 3>>log; sed 1d log",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        const char *got = shell_ok(
            text("export_to() { memprof export capture --format folded -o $1; }; %s", ways[i]));
        cr_assert_str_eq(got, whole, "%s gave:\n%s", ways[i], got);
    }
}

Test(outputs, a_write_protected_file_is_not_replaced)
{
    become_unprivileged();
    run_ok("memprof-run -q -o own true");
    assert_status(shell("echo precious >old; chmod 444 old; memprof report own -o old"), 1);
    assert_holds("old", "precious\n");
}

Test(outputs, a_file_gets_the_mode_that_all_its_captures_allow)
{
    for (size_t i = 0; i < G_N_ELEMENTS(printers); i++) {
        shell_ok(text("rm -f old new; : >old; memprof %s -o old && memprof %s -o new", printers[i],
                      printers[i]));
        assert_mode("old", 0600);
        assert_mode("new", 0600);
    }
    shell_ok("install -m 444 capture public; install -m 640 capture team;"
             "memprof report public -o 1; memprof report public team -o 2;"
             "memprof report team capture public -o 3");
    assert_mode("1", 0644);
    assert_mode("2", 0640);
    assert_mode("3", 0600);
}

Test(outputs, another_group_gets_no_rights_from_the_captures_group)
{
    need_root("give a file to another group");
    shell_ok("install -m 640 -g 12345 capture team; memprof report team -o out");
    assert_mode("out", 0600);
}

Test(outputs, html_and_pprof_show_arguments_only_when_asked)
{
    /* The static child and the one that lives on each cause a warning. */
    shell_ok(text("ln -s /bin/sh 'my shell'; memprof-run -q -o by-run './my shell' -c "
                  "'links-statically " SECRET "; sh -c \"sleep 1; : " SECRET
                  "\" &' --password=" SECRET
                  "; MEMPROF_OUTPUT=by-preload LD_PRELOAD='%s' sh -c : \"it's\" --password=" SECRET,
                  checkout_path("build/libmemprof.so")));
    const char *const captures[] = {"by-run", "by-preload"};
    const char *const pipelines[] = {"report $file $ask --format html", "export $file $ask | zcat"};
    for (size_t i = 0; i < G_N_ELEMENTS(captures) * G_N_ELEMENTS(pipelines); i++) {
        const char *line =
            text("file=%s; memprof %s | tr -d '\\0'", captures[i % 2], pipelines[i / 2]);
        const char *plain = shell_ok(line);
        assert_lacks(plain, SECRET);
        assert_contains(plain, i % 2 ? "sh" : "./my shell");
        assert_contains(shell_ok(text("ask=--show-arguments; %s", line)), "--password=" SECRET);
    }
}

/* The calls that sync or rename, with the last part of each path. */
static const char *syncs_of(const char *command)
{
    need_program("strace");
    return shell_ok(text("mkdir -p out; strace -f -qq -y -o trace -e signal=none -e "
                         "trace='/sync|rename' memprof %s 2>/dev/null;"
                         "sed -E 's/^[0-9]+ +//; s/^(rename).*/\\1/; s|\\(.*/| |; s/>.*//;"
                         " s/\\.memprof-.*/draft/' trace",
                         command));
}

Test(outputs, a_finished_file_is_synced_once_and_then_its_name)
{
    cr_assert_str_eq(syncs_of("run --source signal -o out/new sleep 0.6"),
                     "fsync new\nfsync out\n");
    cr_assert_str_eq(syncs_of("run --source signal --force -o out/new true"),
                     "fsync new-replacement\nrename\nfsync out\n");
    cr_assert_str_eq(syncs_of("report capture -o out/text"), "fsync draft\nrename\nfsync out\n");
}

Test(outputs, a_capture_that_cannot_be_synced_is_not_called_saved)
{
    need_program("strace");
    const char *said = shell_ok("echo precious >old; strace -f -o trace -e inject=fsync:error=EIO "
                                "memprof run --source signal --force -o old true");
    assert_contains(said, "Input/output error");
    assert_lacks(said, "saved");
    assert_holds("old", "precious\n");
}

Test(outputs, a_daemon_is_read_under_its_name_and_replaces_the_file_when_it_rotates)
{
    shell_ok("echo precious >old");
    struct process *daemon = start_daemon("--force -o old");
    cr_assert(json_is_false(json_object_get(meta_of(view("old", "objects")), "complete")));
    assert_holds("old", "precious\n");
    kill(pid_of(daemon), SIGHUP);
    WAIT_UNTIL(daemon, !file_exists("old-recording"));
    cr_assert(is_complete("old"));
    cr_assert_not(file_exists("old-replacement"));
    stop_daemon(daemon);
}
