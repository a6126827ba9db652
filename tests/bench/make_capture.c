/* make_capture.c: writes a large capture, for timing the reports.
 *
 *   make_capture PATH SAMPLES [scattered]
 *
 * It is like a server's: deep stacks with common callers, a few hot sites among thousands, and many
 * small blocks. With "scattered", every sample has a new stack and every access a new block. The
 * code addresses are this program's own, so that they have names, lines and inlined calls. */
#include "record/write/writer.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    PROCESSES = 4,
    THREADS = 32,
    SITES = 5000,
    PATHS = 20000,
    PLACES = 8000,
    MAX_DEPTH = 40,
    NEW_STACK_PERCENT = 10,
    NEW_BLOCK_PERCENT = 40,
    COMPUTE_PERCENT = 25,
    BLOCK_BYTES = 256,
    PERIOD_NS = 1000000 / THREADS,
    START_NS = 1000000000,
};

extern const char __executable_start[], etext[]; /* NOLINT: the linker's names */
extern void _start(void);                        /* NOLINT */

struct path {
    struct mp_place places[MAX_DEPTH]; /* the last `depth` of them */
    int depth;
    uint32_t stack_id;
};

struct site {
    struct mp_block_row block;
    uint32_t block_id;
};

static struct {
    struct mp_writer *writer;
    GRand *random;
    uint32_t module_id, region_id, thread_ids[THREADS];
    struct path paths[PATHS];
    struct site sites[SITES];
    uint64_t next_address;
    bool scattered;
} maker = {.next_address = 0x55550000000};

static int any_below(int limit)
{
    return g_rand_int_range(maker.random, 0, limit);
}

/* Mostly the first few. */
static int hot_below(int limit)
{
    double x = g_rand_double(maker.random);
    return (int)(x * x * x * x * limit);
}

static struct mp_place any_place(void)
{
    uintptr_t first = (uintptr_t)_start, step = ((uintptr_t)etext - first) / PLACES;
    return (struct mp_place){maker.module_id,
                             first - (uintptr_t)__executable_start + step * any_below(PLACES)};
}

/* Returns from a few calls, and makes a few others. */
static struct path vary(struct path path, int returns, int calls)
{
    path.depth = MIN(path.depth - MIN(returns, path.depth), MAX_DEPTH - calls);
    while (calls-- > 0)
        path.places[MAX_DEPTH - ++path.depth] = any_place();
    path.stack_id =
        mp_writer_stack(maker.writer, &path.places[MAX_DEPTH - path.depth], path.depth, true);
    return path;
}

static void add_program(void)
{
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct mp_credentials owner = {.uid = geteuid(), .gid = getegid()};
    maker.module_id = mp_writer_module(maker.writer, "/usr/bin/server", NULL, fd, &owner);
    close(fd);
    maker.region_id = mp_writer_region(maker.writer, MP_MEMORY_HEAP, "[heap]", 0);
    maker.paths[0] = vary(maker.paths[0], 0, 8);
    for (int i = 1; i < PATHS; i++)
        maker.paths[i] = vary(maker.paths[any_below(i)], any_below(3), 1 + any_below(4));
    for (int i = 0; i < SITES; i++)
        maker.sites[i].block.object_id = mp_writer_object(
            maker.writer, MP_MEMORY_HEAP, NULL, maker.paths[any_below(PATHS)].stack_id, 0);
}

static void add_process(int index)
{
    struct mp_process_row process = {.pid = 1000 * (index + 1), .name = "server"};
    mp_writer_process(maker.writer, &process);
    for (int i = index; i < THREADS; i += PROCESSES) {
        struct mp_thread_row thread = {
            .process_id = process.id, .tid = process.pid + i, .name = "worker"};
        mp_writer_thread(maker.writer, &thread);
        maker.thread_ids[i] = thread.id;
    }
    for (int i = 0; i < SITES; i++) {
        uint64_t calls = 1 + hot_below(1000000), bytes = calls * BLOCK_BYTES;
        struct mp_totals totals = {calls, bytes, bytes, calls, 0, 0};
        mp_writer_totals(maker.writer, maker.sites[i].block.object_id, process.id, &totals);
    }
}

static void add_access(struct mp_sample_row *sample, int path_index)
{
    /* Each piece of code uses a few sites. */
    int index = maker.scattered ? any_below(SITES) : (path_index + hot_below(4)) % SITES;
    struct site *site = &maker.sites[index];
    if (!site->block_id || maker.scattered || any_below(100) < NEW_BLOCK_PERCENT) {
        site->block = (struct mp_block_row){site->block.object_id, sample->thread_id,
                                            maker.next_address, BLOCK_BYTES, sample->time_ns - 1};
        site->block_id = mp_writer_block(maker.writer, &site->block);
        maker.next_address += BLOCK_BYTES;
    }
    sample->region_id = maker.region_id;
    sample->object_id = site->block.object_id;
    sample->block_id = site->block_id;
    sample->offset = sizeof(uint64_t) * hot_below(BLOCK_BYTES / sizeof(uint64_t));
    sample->page_node = 0;
    sample->access.resolution = MP_RESOLUTION_EXACT;
    sample->access.address = site->block.address + sample->offset;
    sample->access.size_bytes = sizeof(uint64_t);
    sample->access.direction = any_below(4) ? MP_DIRECTION_LOAD : MP_DIRECTION_STORE;
}

static void add_sample(uint64_t index)
{
    int path_index = hot_below(PATHS);
    struct path path = maker.paths[path_index];
    if (maker.scattered || any_below(100) < NEW_STACK_PERCENT)
        path = vary(path, 1, 1);
    int thread = any_below(THREADS);
    struct mp_sample_row sample = {
        /* Processes reach a capture a little out of step. */
        .time_ns = START_NS + (index + UINT64_C(100) * (thread % PROCESSES)) * PERIOD_NS,
        .ip = 0x555555554000 + path.places[MAX_DEPTH - path.depth].address,
        .thread_id = maker.thread_ids[thread],
        .stack_id = path.stack_id,
        .cpu = thread % 2,
        .page_node = -1,
        .access = {.resolution = MP_RESOLUTION_COMPUTE, .base_register = MP_NO_REGISTER},
    };
    if (any_below(100) >= COMPUTE_PERCENT)
        add_access(&sample, path_index);
    mp_writer_sample(maker.writer, &sample);
}

static void add_everything(uint64_t samples)
{
    mp_writer_meta_text(maker.writer, "source", "timer");
    mp_writer_meta_text(maker.writer, "sample_kind", "time");
    mp_writer_meta_number(maker.writer, "start_ns", START_NS);
    mp_writer_meta_number(maker.writer, "end_ns", (int64_t)(START_NS + samples * PERIOD_NS));
    add_program();
    for (int i = 0; i < PROCESSES; i++)
        add_process(i);
    for (uint64_t i = 0; i < samples; i++)
        add_sample(i);
    mp_writer_release_module(maker.writer, maker.module_id);
}

int main(int argc, char **argv)
{
    guint64 samples = 0;
    maker.scattered = argc == 4 && strcmp(argv[3], "scattered") == 0;
    if (argc != 3 + maker.scattered ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXUINT32, &samples, NULL)) {
        fputs("usage: make_capture PATH SAMPLES [scattered]\n", stderr);
        return 2;
    }
    struct mp_error err;
    struct mp_writer_options options = {.overwrite = true, .this_host = true};
    maker.writer = mp_writer_open(argv[1], &options, &err);
    maker.random = g_rand_new_with_seed(1);
    if (maker.writer)
        add_everything(samples);
    g_rand_free(maker.random);
    if (maker.writer && mp_writer_close(maker.writer, true, &err))
        return 0;
    fprintf(stderr, "make_capture: %s\n", err.message);
    return 1;
}
