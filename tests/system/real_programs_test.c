/* Programs that people run keep their output, and get names that mean something. */
#include "harness.h"

#include <netinet/in.h>
#include <unistd.h>

UNPRIVILEGED_SUITE(real);

/* Low enough for the signal source on a 100 Hz kernel. */
enum { LEAST_SAMPLES = 3 };

static const char *record(const char *source, const char *line)
{
    struct profile profiled = profile_unchanged(source, line);
    assert_status(profiled.outcome, 0);
    return profiled.capture;
}

static const char *record_script(const char *source, const char *interpreter, const char *script)
{
    return record(source, text("%s '%s/%s'", interpreter, checkout_path("tests/targets"), script));
}

TEST_BOTH_SOURCES(real, bash)
{
    need_program("bash");
    json_t *objects = view(record_script(source, "bash", "fills-a-table.bash"), "objects");
    assert_sampled(objects, "stack", "assoc_insert", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(real, parallel_make_with_gcc)
{
    need_program("gcc");
    write_file("Makefile", "all: churn.o counters.o three-structures.o works-in.o\n"
                           "\t@cksum $(^F)\n"
                           "%.o: %.c\n"
                           "\t@gcc -O3 -funroll-all-loops -c $<\n");
    const char *capture =
        record(source, text("make -B -j3 'VPATH=%s:%s'", checkout_path("tests/workloads"),
                            checkout_path("tests/targets")));
    cr_assert_geq(sampled_processes(capture, "cc1"), 3);
    assert_sampled(view(capture, "objects"), "stack", "toplev::main", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(real, python_multiprocessing)
{
    need_program("python3");
    const char *capture = record_script(source, "python3", "shares-out-work.py");
    cr_assert_geq(sampled_processes(capture, "python%"), 2);
    assert_sampled(view(capture, "objects"), "name", "shares-out-work.py:4)", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(real, node)
{
    need_program("node");
    json_t *objects = view(record_script(source, "node", "sorts-an-array.js"), "objects");
    assert_sampled(objects, "stack", "BackingStore", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(real, java)
{
    need_program("javac");
    const char *java = "java -Xmx256m -XX:+UseSerialGC -XX:-UsePerfData";
    json_t *objects = view(record_script(source, java, "CollectsGarbage.java"), "objects");
    assert_sampled(objects, "stack", "JNI_CreateJavaVM", LEAST_SAMPLES);
    assert_sampled(objects, "name", "Java heap", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(real, rust)
{
    if (!file_exists(checkout_path("build/targets/counts-in-rust")))
        cr_skip_test("rustc is not installed");
    const char *capture = record(source, "counts-in-rust");
    assert_sampled(view(capture, "objects"), "name", "counts_in_rust::make_counters",
                   LEAST_SAMPLES);
    assert_sampled(view(capture, "stacks"), "stack", "counts_in_rust::count", LEAST_SAMPLES);
}

/* The target prints the sizes of its blocks, which show whose allocator it got. */
static json_t *check_allocator(const char *source, const char *library, const char *argument)
{
    if (*run("LD_PRELOAD=%s true", library).err)
        cr_skip_test("%s is not installed", library);
    const char *line = text("LD_PRELOAD=%s tries-allocator %s", library, argument);
    json_t *objects = view(record(source, line), "objects");
    assert_sampled(objects, "name", "make_witness", LEAST_SAMPLES);
    assert_sampled(objects, "name", "make_with_new", LEAST_SAMPLES);
    cr_assert_str_eq(string_at(row_with(objects, "name", "make_witness"), "kind"), "heap");
    cr_assert_eq(number_at(row_with(objects, "name", "make_with_new"), "blocks"), 1);
    return objects;
}

TEST_BOTH_SOURCES(real, jemalloc)
{
    json_t *objects = check_allocator(source, "libjemalloc.so.2", "mallocx");
    assert_sampled(objects, "name", "make_with_extension", LEAST_SAMPLES);
}

TEST_BOTH_SOURCES(real, tcmalloc)
{
    check_allocator(source, "libtcmalloc_minimal.so.4", "");
}

TEST_BOTH_SOURCES(real, mimalloc)
{
    bool has_third = !*run("LD_PRELOAD=libmimalloc.so.3 true").err;
    check_allocator(source, has_third ? "libmimalloc.so.3" : "libmimalloc.so.2", "");
}

static int free_loopback_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_eq(bind(probe, (struct sockaddr *)&address, length), 0);
    cr_assert_eq(getsockname(probe, (struct sockaddr *)&address, &length), 0);
    close(probe);
    return ntohs(address.sin_port);
}

static const char *ask_redis(const char *request)
{
    return run("redis-cli -s redis.socket %s", request).out;
}

/* The server runs under the launcher, which may be empty. */
static struct process *start_redis(const char *launcher, int port)
{
    /* The checker is the server under another name, and its package starts no service. */
    need_program("redis-check-rdb");
    run_ok("sh -c 'cp \"$(command -v redis-check-rdb)\" redis-server'");
    struct process *server =
        start("%s ./redis-server --save '' --bind 127.0.0.1 --port %d --unixsocket redis.socket",
              launcher, port);
    WAIT_UNTIL(server, strstr(ask_redis("ping"), "PONG"));
    return server;
}

Test(real, attaching_to_a_loaded_redis_names_functions_and_regions)
{
    need_source("timer");
    int port = free_loopback_port();
    struct process *server = start_redis("", port);
    struct process *recorder = start("memprof record --pid %d -o capture", pid_of(server));
    WAIT_UNTIL(recorder, file_exists("capture"));
    run_ok("redis-benchmark -h 127.0.0.1 -p %d -q -P 50 -n 400000 -r 1000000 -t set,get", port);
    struct outcome outcome = stop(recorder, SIGINT);
    assert_status(outcome, 0);
    assert_contains(ask_redis("ping"), "PONG");

    assert_sampled(view("capture", "stacks"), "stack", "processCommand", LEAST_SAMPLES);
    assert_sampled(view("capture", "functions"), "name", "dict", LEAST_SAMPLES);
    json_t *regions = view("capture", "regions");
    assert_sampled(regions, "name", "[stack]", 1);
    assert_sampled(regions, "name", "redis-server", 1);
}

TEST_BOTH_SOURCES(real, redis_under_load_with_a_background_save)
{
    int port = free_loopback_port();
    struct process *server =
        start_redis(text("memprof-run -q --source %s -o capture", source), port);
    const char *load =
        text("redis-benchmark -h 127.0.0.1 -p %d -q -P 50 -n 200000 -r 1000000", port);
    run_ok("%s -t set", load);
    assert_contains(ask_redis("bgsave"), "started");
    run_ok("%s -t get", load);
    run_ok("%s incr total", load);
    cr_assert_str_eq(ask_redis("get total"), "200000\n");
    WAIT_UNTIL(server, strstr(ask_redis("info persistence"), "rdb_bgsave_in_progress:0"));
    ask_redis("shutdown nosave");
    struct outcome outcome = finish(server);
    assert_status(outcome, 0);
    assert_contains(run_ok("redis-check-rdb dump.rdb").out, "RDB looks OK");

    cr_assert_eq(sampled_processes("capture", "redis%"), 2);
    assert_sampled(view("capture", "objects"), "stack", "dictAddRaw", LEAST_SAMPLES);
    assert_sampled(view("capture", "stacks"), "stack", "rdbSave", 1);
}
