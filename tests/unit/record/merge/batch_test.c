/* A batch must give the answers of the plain order. */
#include "../../scratch_dir.h"
#include "record/merge/batch.h"
#include "record/source/plan.h"

TestSuite(batch, .init = scratch_enter, .fini = scratch_leave);

enum { RINGS = 6, STACKS = 5, SLOTS = 3000, SLOT_BYTES = 2048, STEPS = 120000 };

#define BASE UINT64_C(0x7f0000000000)

struct script {
    GByteArray *rings[RINGS];
    GByteArray *turns; /* whose each record is, in time order */
    uint64_t now_ns;
    uint64_t live[SLOTS]; /* the start of each slot's block, or 0 */
    GRand *random;
};

static void append(struct script *script, uint8_t ring, enum mp_record_type type, uint32_t argument,
                   uint64_t first, uint64_t second)
{
    bool is_long = type == MP_RECORD_ALLOC || type == MP_RECORD_STACK;
    struct mp_record_range record = {
        {type, is_long ? 4 : 3, argument, ++script->now_ns}, first, second};
    g_byte_array_append(script->rings[ring], (const void *)&record, record.header.words * 8);
    g_byte_array_append(script->turns, &ring, 1);
}

static void define_stack(struct script *script, uint8_t ring, uint32_t id, uint64_t call)
{
    append(script, ring, MP_RECORD_STACK, id, 1, call); /* one frame */
}

/* Some are too large for the grid, some are unaligned, and some reach into the next page. */
static void allocate(struct script *script, uint8_t ring, size_t slot)
{
    GRand *random = script->random;
    uint64_t size = g_rand_int_range(random, 0, g_rand_int(random) % 20 ? 700 : 1400);
    uint64_t offset = g_rand_int(random) % 50 ? g_rand_int(random) % 3 * 304 : 8;
    script->live[slot] = BASE + slot * SLOT_BYTES + 1024 + offset;
    append(script, ring, MP_RECORD_ALLOC, g_rand_int(random) % STACKS, script->live[slot], size);
}

/* MP_RECORD_BREAK stands for a sample of its address. */
static void take_step(struct script *script)
{
    GRand *random = script->random;
    uint8_t ring = g_rand_int(random) % RINGS;
    size_t slot = g_rand_int(random) % (g_rand_boolean(random) ? SLOTS : 20);
    uint64_t start = script->live[slot];
    int choice = g_rand_int_range(random, 0, 1000);
    if (choice < 100) {
        append(script, ring, MP_RECORD_BREAK, 0,
               BASE + slot * SLOT_BYTES + 1024 + g_rand_int(random) % 900, 0);
    } else if (!start) {
        allocate(script, ring, slot);
    } else if (choice < 102) {
        append(script, ring, MP_RECORD_REALLOC, 0, start, 0);
        if (choice % 2) /* the allocator tried malloc */
            append(script, ring, MP_RECORD_ALLOC, 0, 0, 100);
        append(script, ring, MP_RECORD_REALLOC_FAILED, 0, start, 0);
    } else if (choice < 104) { /* a release that was never recorded */
        append(script, ring, MP_RECORD_ALLOC, 0, start, 100);
    } else if (choice < 150) {
        append(script, ring, MP_RECORD_REALLOC, 0, start, 0);
        allocate(script, ring, slot);
    } else {
        append(script, ring, MP_RECORD_FREE, 0, start, 0);
        script->live[slot] = 0;
    }
}

struct player {
    struct mp_tracked_process *process;
    struct mp_queue queues[RINGS];
    GString *answers;
    size_t applied;
};

static bool apply(void *context, struct mp_queue *queue, const struct mp_record *record,
                  uint64_t time_ns)
{
    struct player *player = context;
    struct mp_live_heap *heap = &player->process->heap;
    const struct mp_record_value *value = (const void *)record;
    struct mp_live_block block;
    player->applied++;
    if (record->type == MP_RECORD_ALLOC)
        return mp_replay_allocation(&queue->replay, (const void *)record, time_ns);
    if (record->type == MP_RECORD_FREE || record->type == MP_RECORD_REALLOC) {
        mp_replay_release(&queue->replay, value, time_ns);
    } else if (record->type != MP_RECORD_BREAK) {
        return mp_replay_record(&queue->replay, record, time_ns);
    } else if (mp_blocks_find(heap->blocks, value->value, &block)) {
        mp_live_heap_block_row(heap, &block);
        g_string_append_printf(player->answers, "%lu: %lx %lu %lu %u %u %u %u\n", time_ns,
                               block.start, block.size, block.allocated_ns, block.site,
                               block.thread, block.row != 0, g_hash_table_size(heap->sampled));
    }
    return true;
}

static void begin(struct player *player, struct mp_tracker *tracker)
{
    *player = (struct player){
        mp_process_begin(tracker, &(struct mp_process_origin){.pid = 1, .name = "test"}, NULL),
        .answers = g_string_new(NULL)};
    for (uint32_t ring = 0; ring < RINGS; ring++) {
        mp_replay_init(&player->queues[ring].replay, player->process);
        player->queues[ring].replay.thread_id = ring + 1;
    }
}

static void play_plainly(struct player *player, const struct script *script)
{
    size_t offsets[RINGS] = {0};
    for (guint i = 0; i < script->turns->len; i++) {
        uint8_t ring = script->turns->data[i];
        const struct mp_record *record = (const void *)(script->rings[ring]->data + offsets[ring]);
        cr_assert(apply(player, &player->queues[ring], record, record->stamp));
        offsets[ring] += record->words * sizeof(uint64_t);
    }
}

static void play_in_batches(struct player *player, const struct script *script)
{
    g_autoptr(GPtrArray) queues = g_ptr_array_new();
    for (size_t ring = 0; ring < RINGS; ring++) {
        const GByteArray *bytes = script->rings[ring];
        struct mp_chunk *chunk = mp_chunk_new(MP_CHUNK_RECORDS, 1, 0, bytes->len);
        memcpy(chunk->data, bytes->data, bytes->len);
        g_queue_push_tail(&player->queues[ring].chunks, chunk);
        g_ptr_array_add(queues, &player->queues[ring]);
    }
    cr_assert(mp_batch_suits(player->process, queues));
    struct mp_batch *batch = mp_batch_open();
    const uint64_t ends_ns[] = {1000, 1001, script->now_ns * 2 / 3, script->now_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(ends_ns); i++)
        cr_assert(mp_batch_run(
            batch,
            &(struct mp_batch_request){player->process, queues,
                                       &(struct mp_stamps){MP_NANOSECOND_CLOCK, .is_remote = true},
                                       ends_ns[i], apply, player}));
    mp_batch_close(batch);
    for (size_t ring = 0; ring < RINGS; ring++)
        cr_assert_eq(player->queues[ring].offset, script->rings[ring]->len);
}

static char *end(struct player *player)
{
    const GArray *sites = player->process->heap.sites;
    for (guint i = 0; i < sites->len; i++) {
        const struct mp_totals *totals = &g_array_index(sites, struct mp_site_totals, i).totals;
        g_string_append_printf(player->answers, "%lu %lu %lu %lu %lu %lu\n", totals->calls,
                               totals->bytes, totals->live_blocks, totals->live_bytes,
                               totals->peak_blocks, totals->peak_bytes);
    }
    for (size_t ring = 0; ring < RINGS; ring++) {
        g_queue_clear_full(&player->queues[ring].chunks, g_free);
        mp_replay_clear(&player->queues[ring].replay);
    }
    mp_process_end(player->process, 0);
    return g_string_free(player->answers, FALSE);
}

Test(batch, samples_rows_and_totals_are_those_of_the_plain_order)
{
    static struct script script;
    script = (struct script){.turns = g_byte_array_new(), .random = g_rand_new_with_seed(1)};
    for (unsigned ring = 0; ring < RINGS; ring++) {
        script.rings[ring] = g_byte_array_new();
        for (uint32_t id = 0; id < STACKS; id++)
            define_stack(&script, ring, id, 0x1000 * (id + 1));
    }
    for (int step = 0; step < STEPS; step++) {
        if (step == STEPS * 19 / 20)
            define_stack(&script, 0, 1, 0x9000);
        take_step(&script);
    }

    struct mp_error err;
    struct mp_plan plan;
    cr_assert(mp_plan_choose(&(struct mp_source_options){.name = "signal"}, &plan, &err) ||
              mp_plan_choose(&(struct mp_source_options){.name = "faults"}, &plan, &err));
    struct mp_writer *writer = scratch_writer("capture");
    struct mp_tracker *tracker = mp_tracker_open(writer, &plan, 0);
    struct player plain, batched;
    begin(&plain, tracker);
    begin(&batched, tracker);
    /* Otherwise each stack's code would be taken for generated, whose sites can change. */
    plain.process->library_end = batched.process->library_end = 0x10000;
    play_plainly(&plain, &script);
    play_in_batches(&batched, &script);
    cr_assert_lt(batched.applied, plain.applied * 3 / 4, "%zu of %zu", batched.applied,
                 plain.applied);
    g_autofree char *expected = end(&plain), *answers = end(&batched);
    cr_assert_gt(strlen(expected), 50000);
    size_t same = 0;
    while (expected[same] && expected[same] == answers[same])
        same++;
    cr_assert_eq(expected[same], answers[same], "\n%.200s\nis not\n%.200s",
                 answers + MAX(same, 60) - 60, expected + MAX(same, 60) - 60);

    mp_tracker_close(tracker);
    scratch_finish(writer);
    for (size_t ring = 0; ring < RINGS; ring++)
        g_byte_array_unref(script.rings[ring]);
    g_byte_array_unref(script.turns);
    g_rand_free(script.random);
}
