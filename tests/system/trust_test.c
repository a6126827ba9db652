/* Who may talk to whom, and what garbage costs. */
#include "../wire_script.h"
#include "record/ingest/collector.h"
#include "record/ingest/listener.h"
#include "service.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>

SYSTEM_SUITE(trust);

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups env"
#define PRELOADED "LD_PRELOAD=./libmemprof.so"

static void share_programs(void)
{
    need_root("act as two users");
    need_source("signal");
    run_ok("cp '%s' '%s' '%s' .", checkout_path("build/libmemprof.so"),
           checkout_path("build/memprof"), checkout_path("build/targets/follows-steps"));
    run_ok("chmod -R a+rX .");
}

Test(trust, the_socket_and_its_folder_are_private)
{
    struct process *daemon = start("memprof collect -o capture --socket folder/socket");
    WAIT_UNTIL(daemon, run("memprof ctl status --socket folder/socket").status == 0);
    cr_assert_str_eq(run_ok("stat -c %%a folder folder/socket").out, "700\n600\n");
}

Test(trust, a_folder_that_others_can_change_is_refused)
{
    run_ok("mkdir -m 777 open");
    struct outcome outcome = run("memprof collect -o capture --socket open/socket");
    assert_status(outcome, 1);
    assert_contains(outcome.err, "other users could replace");
}

Test(trust, a_user_who_was_not_admitted_is_refused_and_runs_on)
{
    share_programs();
    struct process *daemon = start_daemon("--allow-user 12345");
    assert_contains(run_ok(AS_NOBODY " " PRELOADED " ./follows-steps make").err,
                    "--allow-user 65534");
    stop_daemon(daemon);
    cr_assert_eq(query_number("capture", "SELECT count(*) FROM process"), 0);
    assert_warned("capture", "not admitted");
}

Test(trust, an_admitted_user_is_recorded_but_has_no_control)
{
    share_programs();
    struct process *daemon = start_daemon("--allow-user 65534");
    struct outcome outcome = run(AS_NOBODY " ./memprof ctl stop");
    assert_status(outcome, 1);
    assert_contains(outcome.err, "own user");
    run_ok(AS_NOBODY " " PRELOADED " ./follows-steps make use");
    run_ok(AS_NOBODY " test -w socket" MP_WAITED_SUFFIX);
    stop_daemon(daemon);
    cr_assert_geq(samples_in("capture", "make_first"), 10);
}

Test(trust, a_target_tells_another_users_collector_nothing)
{
    share_programs();
    run_ok("install -d -o 65534 theirs");
    struct process *daemon =
        start(AS_NOBODY " ./memprof collect -o theirs/capture --socket theirs/socket");
    WAIT_UNTIL(daemon, run("memprof ctl status --socket theirs/socket").status == 0);
    assert_contains(run_ok("MEMPROF_SOCKET=theirs/socket " PRELOADED " ./follows-steps").err,
                    "another user listens");
    stop_daemon(daemon);
    cr_assert_eq(query_number("theirs/capture", "SELECT count(*) FROM process"), 0);
    view("follows-steps.memprof", "objects");
}

static int dial(void)
{
    struct mp_error err;
    int link = mp_listener_dial("socket", &err);
    cr_assert(link >= 0 && fcntl(link, F_SETFL, 0) == 0, "%s", err.message);
    return link;
}

/* Returns the refusal, which may be empty. */
static const char *play(int link, const GByteArray *script)
{
    char refusal[256];
    script_send(link, script->data, script->len);
    script_finish(link, refusal, sizeof refusal);
    return text("%s", refusal);
}

static bool is_opened_for_nobody(const char *file)
{
    int watcher = inotify_init1(IN_NONBLOCK);
    cr_assert_geq(inotify_add_watch(watcher, file, IN_OPEN), 0);
    struct process *daemon = start_daemon("--allow-user 65534 --force");
    cr_assert(setegid(NOBODY) == 0 && seteuid(NOBODY) == 0);
    int link = dial();
    cr_assert(seteuid(0) == 0 && setegid(0) == 0);
    GByteArray *script = g_byte_array_new();
    script_hello(script, SCRIPT_PID, 1, 0);
    script_record(script, 0, (struct mp_record){.type = MP_RECORD_MAPS}, (uint64_t[]){0}, 0,
                  text("1000-2000 r-xp 0 00:00 1 %s", scratch_path(file)));
    play(link, script);
    stop_daemon(daemon);
    char event[256];
    return read(watcher, event, sizeof event) > 0;
}

Test(trust, a_root_collector_opens_only_what_its_client_could)
{
    share_programs();
    run_ok("install -m 644 follows-steps public");
    run_ok("install -m 600 follows-steps secret");
    run_ok("mkfifo -m 666 pipe");
    cr_assert(is_opened_for_nobody("public"));
    cr_assert_not(is_opened_for_nobody("secret"));
    cr_assert_not(is_opened_for_nobody("pipe"));
}

static const char *refusal_of(struct mp_message header)
{
    GByteArray *script = g_byte_array_new();
    return play(dial(), g_byte_array_append(script, (const void *)&header, sizeof header));
}

static void send_noise_after_a_hello(GRand *random, uint64_t token)
{
    uint32_t noise[64];
    for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
        noise[i] = g_rand_int(random);
    GByteArray *script = g_byte_array_new();
    script_hello(script, SCRIPT_PID, token, 0);
    script_batch(script, token % 2 ? MP_MESSAGE_RECORDS : MP_MESSAGE_SAMPLES,
                 token % 2 ? 0 : SCRIPT_PID, noise, sizeof noise);
    play(dial(), script);
}

static struct process *start_bystander(void)
{
    struct process *bystander = start_steps("make say:ready await:go flood:1000 use");
    WAIT_UNTIL(bystander, file_exists("ready"));
    return bystander;
}

static void assert_bystander_is_recorded(struct process *bystander, struct process *daemon)
{
    await_daemon(daemon);
    write_file("go", "");
    assert_succeeds(bystander);
    stop_daemon(daemon);
    cr_assert_geq(samples_in("capture", "make_first"), 10);
    cr_assert(is_complete("capture"));
}

Test(trust, garbage_on_the_socket_ends_that_stream_only)
{
    enum { NOISY_STREAMS = 20 };
    need_source("signal");
    struct process *daemon = start_daemon("");
    struct process *bystander = start_bystander();
    assert_contains(refusal_of((struct mp_message){77, MP_MESSAGE_HELLO, 0}), "wire format");
    assert_contains(refusal_of((struct mp_message){MP_WIRE_VERSION, MP_MESSAGE_HELLO, 0}), "short");
    assert_contains(refusal_of((struct mp_message){MP_WIRE_VERSION, 99, 0}), "before any hello");
    GRand *random = g_rand_new_with_seed(1);
    for (uint64_t token = 1; token <= NOISY_STREAMS; token++)
        send_noise_after_a_hello(random, token);
    assert_bystander_is_recorded(bystander, daemon);
    cr_assert_eq(losses("capture", "streams"), NOISY_STREAMS);
}

TEST_BOTH_SOURCES(trust, stray_writes_to_shared_memory_end_that_stream_only)
{
    struct process *daemon = start_daemon(text("--source %s", source));
    struct process *bystander = start_bystander();
    struct process *culprit = start_steps("scribble:memfd:memprof await:noticed");
    WAIT_UNTIL(culprit, losses("capture", "streams") > 0);
    write_file("noticed", "");
    assert_succeeds(culprit);
    assert_bystander_is_recorded(bystander, daemon);
    assert_warned("capture", "the rest of its run is missing");
    cr_assert_eq(losses("capture", "streams"), 1);
    cr_assert_lt(losses("capture", "samples") + losses("capture", "hook_records"), 1000000);
}

Test(trust, a_message_or_a_stack_beyond_its_limit_is_refused)
{
    struct process *daemon = start_daemon("");
    assert_contains(refusal_of((struct mp_message){MP_WIRE_VERSION, MP_MESSAGE_HELLO,
                                                   MP_MAX_MESSAGE_BYTES + 1}),
                    "limit of 1048576 bytes");
    for (uint64_t frames = MP_MAX_FRAMES; frames <= MP_MAX_FRAMES + 1; frames++) {
        const uint64_t stack[MP_MAX_FRAMES + 2] = {frames};
        GByteArray *script = g_byte_array_new();
        script_hello(script, SCRIPT_PID, frames, 0);
        script_record(script, 0, (struct mp_record){.type = MP_RECORD_STACK}, stack,
                      G_N_ELEMENTS(stack), NULL);
        play(dial(), script);
    }
    stop_daemon(daemon);
    cr_assert_eq(losses("capture", "streams"), 1);
}

Test(trust, a_client_beyond_the_limit_is_refused)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (files.rlim_max < MP_MAX_CLIENTS + 100 || setrlimit(RLIMIT_NOFILE, &files) != 0)
        cr_skip_test("too few descriptors are allowed");
    struct process *daemon = start_daemon("");
    GByteArray *script = g_byte_array_new();
    for (uint64_t token = 1; token <= MP_MAX_CLIENTS + 1; token++) {
        script_hello(g_byte_array_set_size(script, 0), SCRIPT_PID, token, 0);
        if (token <= MP_MAX_CLIENTS)
            script_send(dial(), script->data, script->len);
        /* Keeps the socket's backlog short. */
        if (token % 128 == 0)
            refusal_of((struct mp_message){0});
    }
    WAIT_UNTIL(daemon, strstr(run_ok("memprof ctl status").out, "processes: 8192"));
    assert_contains(play(dial(), script), "more than 8192 processes");
    stop_daemon(daemon);
    cr_assert_eq(losses("capture", "processes"), 1);
}
