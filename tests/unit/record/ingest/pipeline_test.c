/* From a client's records to a capture, through the collector's own socket, rings and merge. */
#include "../../../collector_rig.h"
#include "../../scratch_dir.h"
#include "../perf_builder.h"
#include "../source/fake_host.h"
#include "record/ingest/client.h"
#include "record/source/plan.h"
#include "report/view/summary.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

TestSuite(pipeline, .init = scratch_enter, .fini = scratch_leave);

#define LOAD_FROM(level, number)                                                                   \
    (PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) |                        \
     PERF_MEM_S(LVLNUM, number))

static struct mp_plan plan;

static void plan_ibs(void)
{
    struct fake_host *fake =
        fake_host_boot((struct fake_machine){.cpu = ZEN4, .release = LINUX(6, 14)});
    cr_assert(fake_host_choose(fake, (struct mp_source_options){.name = "ibs"}));
    plan = fake->plan;
    fake_host_remove();
    cr_assert_eq(plan.thread_events[1].role, MP_ROLE_SAMPLER);
}

static struct built_origin from_event(size_t index, int32_t pid, uint64_t time_ns)
{
    return (struct built_origin){&plan.thread_events[index].attr, index + 1, time_ns, pid, pid};
}

/* Plays the kernel: gives the scripted thread a ring, and fills it across its end. */
static void write_to_ring(struct mp_collector *collector, const GByteArray *records)
{
    enum { RING_BYTES = 1 << 20, START = RING_BYTES - 200 };
    size_t page_bytes = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, page_bytes + RING_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(memory != MAP_FAILED && records->len < RING_BYTES);
    for (size_t i = 0; i < records->len; i++)
        memory[page_bytes + (START + i) % RING_BYTES] = records->data[i];
    for (struct mp_perf_ring *ring = NULL; !ring; g_usleep(1000)) {
        g_mutex_lock(&collector->lock);
        struct mp_client *client = g_hash_table_lookup(collector->clients, GUINT_TO_POINTER(1));
        ring = client ? g_hash_table_lookup(client->perf_rings, GINT_TO_POINTER(SCRIPT_PID)) : NULL;
        if (ring) {
            *ring->buffers = (struct mp_perf_buffer){(void *)memory, RING_BYTES, .tail = START};
            ring->buffers->control->data_head = START + records->len;
        }
        g_mutex_unlock(&collector->lock);
    }
}

static char *summary_of(const char *capture)
{
    char *text = NULL;
    size_t length;
    struct mp_error err;
    FILE *out = open_memstream(&text, &length);
    cr_assert(mp_summary_print(capture, out, &err), "%s", err.message);
    fclose(out);
    return text;
}

Test(pipeline, ibs_records_reach_the_report_with_names_latency_and_level)
{
    enum { COLD = 0x10000000, HOT = 0x20000000, BYTES = 4096 };
    plan_ibs();
    scratch_write("app.c", "void make_cold(void) {}\nvoid make_hot(void) {}\nint main(void) {}\n");
    scratch_shell("cc -no-pie -Wl,-Ttext-segment=0x400000 -o app app.c");
    g_autoptr(GByteArray) script = g_byte_array_new();
    script_hello(script, SCRIPT_PID, 1, 0);
    script_record(script, 0, (struct mp_record){.type = MP_RECORD_MAPS}, (uint64_t[]){0}, 0,
                  scratch_shell("echo 401000-402000 r-xp 1000 0:0 $(stat -c %%i app) $PWD/app"));
    script_thread(script, 0, SCRIPT_PID, 1);
    script_stack(script, 0, 1, 2, scratch_address("app", "make_cold"));
    script_stack(script, 0, 2, 2, scratch_address("app", "make_hot"));
    SCRIPT_RECORD(script, 0, ALLOC, 1, 3, NULL, COLD, BYTES);
    SCRIPT_RECORD(script, 0, ALLOC, 2, 3, NULL, HOT, BYTES);

    g_autoptr(GByteArray) records = g_byte_array_new();
    uint64_t ip = scratch_address("app", "main");
    const struct built_sample cold = {ip, COLD + 8, 400, .data_source = LOAD_FROM(LOC_RAM, RAM)},
                              hot = {ip, HOT + 16, 14, .data_source = LOAD_FROM(L2, L2)};
    for (int i = 0; i < 40; i++)
        build_sample(records, from_event(1, SCRIPT_PID, 100 + i), i % 4 ? hot : cold);

    struct rig rig = rig_open(&plan, "capture");
    int link = rig_begin(&rig, script->data, script->len);
    write_to_ring(rig.collector, records);
    rig_close(&rig);
    close(link);

    assert_query("capture",
                 "SELECT object, function, offset, lower(level), latency, count(*) FROM samples"
                 " GROUP BY 1, 2, 3, 4, 5",
                 "make_cold|main|8|dram|400|10;make_hot|main|16|l2|14|30");
    g_autofree char *summary = summary_of("capture");
    cr_assert(g_regex_match_simple("400.*make_cold.*\n.*14.*make_hot", summary, 0, 0), "%s",
              summary);
}

static pid_t fork_spinner(void)
{
    pid_t child = fork();
    cr_assert_geq(child, 0, "cannot fork");
    if (child == 0) {
        alarm(60);
        for (volatile int forever = 1; forever;) {
        }
    }
    return child;
}

static void let_run_for(pid_t child, long duration_ns)
{
    clockid_t clock;
    cr_assert_eq(clock_getcpuclockid(child, &clock), 0);
    struct timespec start, now;
    clock_gettime(clock, &start);
    do
        g_usleep(5000);
    while (clock_gettime(clock, &now) == 0 &&
           (now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < duration_ns);
}

Test(pipeline, events_on_each_cpu_give_the_samples_of_clients_only)
{
    struct mp_error err;
    if (!mp_plan_choose(&(struct mp_source_options){.name = "timer"}, &plan, &err))
        cr_skip_test("%s", err.message);
    if (geteuid() != 0)
        cr_skip_test("only root may watch whole CPUs");
    /* The shape of a plan for IBS before Linux 6.2. */
    plan.cpu_events[plan.cpu_event_count++] = plan.thread_events[1];
    plan.cpu_events[0].attr.remove_on_exec = 0;
    plan.thread_event_count = 1;

    const pid_t client = fork_spinner(), stranger = fork_spinner();
    struct rig rig = rig_open(&plan, "capture");
    mp_collector_expect(rig.collector, client, true);
    let_run_for(client, 300 * 1000 * 1000);
    rig_close(&rig);
    for (int i = 0; i < 2; i++)
        cr_assert(kill(i ? client : stranger, SIGKILL) == 0 && wait(NULL) > 0);

    g_autofree char *expected = g_strdup_printf("%d|1|1", client);
    assert_query("capture",
                 "SELECT tid, count(*) BETWEEN 50 AND 450, count(cpu) = count(*) FROM samples"
                 " GROUP BY tid",
                 expected);
}

/* The naive model: what each cell of a small address space belongs to. */
enum {
    CELL_BYTES = 64,
    CELLS = 512,
    BASE = 0x10000000,
    SITES = 40,
    FIRST_CALL = 0x5000,
    NO_OBJECT = 0x4fff,
    SLOTS = 3,
    MOST_PROCESSES = 6,
    STEPS = 20000,
};

struct owner {
    uint32_t call; /* of the site; 0 for nobody */
    uint32_t first_cell, serial;
};

struct model {
    struct owner blocks[CELLS], mappings[CELLS];
    GByteArray *scripts[SLOTS + 1]; /* the last is for samples */
    int32_t pid;
};

static struct {
    struct model processes[MOST_PROCESSES];
    int count, samples;
    uint32_t step;
    GRand *random;
} world;

static uint32_t pick(uint32_t below)
{
    return (uint32_t)g_rand_int_range(world.random, 0, (int32_t)below);
}

static uint64_t now_ns(void)
{
    return MP_MILLISECONDS(world.step);
}

static uint64_t address_of(uint32_t cell)
{
    return BASE + (uint64_t)cell * CELL_BYTES;
}

#define EMIT(model, slot, type, argument, ...)                                                     \
    SCRIPT_RECORD((model)->scripts[slot], slot, type, argument, now_ns(), "", __VA_ARGS__)

static void begin_process(const struct model *parent)
{
    struct model *model = &world.processes[world.count];
    *model = parent ? *parent : (struct model){0};
    model->pid = SCRIPT_PID + SLOTS * world.count++;
    for (int slot = 0; slot <= SLOTS; slot++)
        model->scripts[slot] = g_byte_array_new();
    script_hello(model->scripts[0], model->pid, model->pid, parent ? parent->pid : 0);
    for (int slot = 0; slot < SLOTS; slot++) {
        script_thread(model->scripts[slot], slot, model->pid + slot, now_ns());
        for (uint32_t site = 0; site < SITES; site++)
            script_stack(model->scripts[slot], slot, site, now_ns(), FIRST_CALL + site);
    }
}

static void fill(struct owner *cells, uint32_t first, uint32_t count, uint32_t call)
{
    for (uint32_t i = 0; i < count; i++)
        cells[first + i] = call ? (struct owner){call, first, world.step} : (struct owner){0};
}

/* How many cells from this one on, up to a limit, have the same owner or none. */
static uint32_t extent(const struct owner *cells, uint32_t first, uint32_t most)
{
    uint32_t count = 1;
    while (count < most && first + count < CELLS &&
           cells[first + count].serial == cells[first].serial)
        count++;
    return count;
}

static void allocate_or_free(struct model *model, int slot, uint32_t cell, uint32_t site)
{
    const struct owner block = model->blocks[cell];
    if (block.call && pick(8) == 0) {
        EMIT(model, slot, REALLOC, 0, address_of(block.first_cell));
        EMIT(model, slot, REALLOC_FAILED, 0, address_of(block.first_cell));
    } else if (block.call) {
        EMIT(model, slot, FREE, 0, address_of(block.first_cell));
        fill(model->blocks, block.first_cell, extent(model->blocks, block.first_cell, CELLS), 0);
    } else {
        uint32_t count = extent(model->blocks, cell, 1 + pick(pick(8) ? 4 : 100));
        EMIT(model, slot, ALLOC, site, address_of(cell), (uint64_t)count * CELL_BYTES);
        fill(model->blocks, cell, count, FIRST_CALL + site);
    }
}

static void change_mappings(struct model *model, int slot, uint32_t cell, uint32_t site)
{
    uint32_t count = 1 + pick(MIN(60, CELLS - cell)), source = pick(CELLS), choice = pick(3);
    uint32_t call = choice == 0 ? FIRST_CALL + site : 0;
    uint64_t bytes = (uint64_t)count * CELL_BYTES;
    if (pick(4) == 0) {
        if (choice == 0)
            EMIT(model, slot, UNMAP, 0, address_of(cell), bytes);
        else
            EMIT(model, slot, REMAP_FROM, choice - 1, address_of(cell), bytes);
        EMIT(model, slot, UNMAP_FAILED, 0, address_of(cell));
        return;
    }
    if (call) {
        EMIT(model, slot, MAP, site, address_of(cell), bytes, 0, 0, 0);
    } else if (choice == 1 && (call = model->mappings[source].call) != 0) {
        uint32_t moved = extent(model->mappings, source, 1 + pick(60));
        EMIT(model, slot, REMAP_FROM, 0, address_of(source), (uint64_t)moved * CELL_BYTES);
        EMIT(model, slot, REMAP_TO, 0, address_of(cell), bytes);
        fill(model->mappings, source, moved, 0);
    } else {
        EMIT(model, slot, UNMAP, 0, address_of(cell), bytes);
    }
    fill(model->mappings, cell, count, call);
}

/* The sample carries the model's answer: the site as its IP, and the offset as its latency. */
static void sample(struct model *model, uint32_t cell)
{
    struct owner owner = model->blocks[cell].call ? model->blocks[cell] : model->mappings[cell];
    uint64_t address = address_of(cell) + pick(CELL_BYTES);
    g_autoptr(GByteArray) record = g_byte_array_new();
    build_sample(record, from_event(1, model->pid, now_ns()),
                 (struct built_sample){owner.call ? owner.call : NO_OBJECT, address,
                                       1 + address - address_of(owner.first_cell),
                                       .data_source = LOAD_FROM(LOC_RAM, RAM)});
    script_batch(model->scripts[SLOTS], MP_MESSAGE_SAMPLES, model->pid, record->data, record->len);
    world.samples++;
}

static void take_step(void)
{
    struct model *model = &world.processes[pick(world.count)];
    int slot = (int)pick(SLOTS);
    uint32_t cell = pick(CELLS), site = pick(SITES), choice = pick(4);
    if (world.step % (STEPS / MOST_PROCESSES + 1) == 0) {
        begin_process(model);
        EMIT(model, slot, FORK, 0, world.processes[world.count - 1].pid);
        EMIT(model, slot, FORKED, 0, world.processes[world.count - 1].pid);
    } else if (choice == 0) {
        sample(model, cell);
    } else if (choice == 1) {
        change_mappings(model, slot, cell, site);
    } else {
        allocate_or_free(model, slot, cell, site);
    }
}

/* One thread after another, so that the merge has to restore the order. */
static void play_process(const struct rig *rig, const struct model *model)
{
    g_autoptr(GByteArray) whole = g_byte_array_new();
    for (int slot = 0; slot <= SLOTS; slot++) {
        g_byte_array_append(whole, model->scripts[slot]->data, model->scripts[slot]->len);
        g_byte_array_unref(model->scripts[slot]);
    }
    rig_play(rig, whole->data, whole->len);
}

Test(pipeline, random_histories_give_the_objects_of_a_naive_model)
{
    plan_ibs();
    plan.thread_events[1].attr.sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
    for (uint32_t seed = 1; seed <= 4; seed++) {
        world.count = world.samples = 0;
        world.step = 1;
        world.random = g_rand_new_with_seed(seed);
        begin_process(NULL);
        while (++world.step < STEPS)
            take_step();
        g_rand_free(world.random);

        struct rig rig = rig_open(&plan, "capture");
        for (int i = 0; i < world.count; i++)
            play_process(&rig, &world.processes[i]);
        rig_close(&rig);
        g_autofree char *expected = g_strdup_printf("%d|0|0|3", world.samples);
        assert_query("capture",
                     "SELECT count(*), sum(ip <> coalesce(l.address, 0x4fff)),"
                     " sum(ip <> 0x4fff AND offset IS NOT latency - 1),"
                     " count(DISTINCT CASE WHEN l.id THEN kind ELSE '' END) FROM sample"
                     " LEFT JOIN object o ON o.id = object_id"
                     " LEFT JOIN stack k ON k.id = o.stack_id"
                     " LEFT JOIN location l ON l.id = k.location_id",
                     expected);
    }
}
