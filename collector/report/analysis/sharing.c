#include "report/analysis/sharing.h"

#include "capture/sites/roles.h"
#include "report/analysis/line_accesses.h"

/* Each party is tried against the heaviest few, so that many threads cost no more than linearly. */
enum { MOST_RIVALS = 16, FEWEST_WAITS = 5 };

const char *mp_verdict_name(enum mp_verdict verdict)
{
    static const char *const names[] = {
        [MP_VERDICT_FALSE] = "false", [MP_VERDICT_TRUE] = "true", [MP_VERDICT_WAITING] = "waiting"};
    return names[verdict];
}

/* How many touches from the first on are like it. */
static size_t run_length(const struct mp_touch *first, const struct mp_touch *end,
                         bool (*are_alike)(const struct mp_touch *, const struct mp_touch *))
{
    size_t count = 1;
    while (first + count < end && are_alike(first, first + count))
        count++;
    return count;
}

static bool have_same_line(const struct mp_touch *a, const struct mp_touch *b)
{
    return a->line.memory == b->line.memory && a->line.offset == b->line.offset;
}

static bool have_same_thread(const struct mp_touch *a, const struct mp_touch *b)
{
    return a->thread == b->thread;
}

static bool have_same_party(const struct mp_touch *a, const struct mp_touch *b)
{
    return a->thread == b->thread && a->block_id == b->block_id;
}

static bool have_same_function(const struct mp_touch *a, const struct mp_touch *b)
{
    return mp_touch_function(a) == mp_touch_function(b);
}

static const struct mp_frame *authors_frame(const struct mp_location *location)
{
    const struct mp_frame *frame = location->frames;
    while (frame < mp_location_outermost(location) && mp_role_is_system_file(frame->file))
        frame++;
    return frame;
}

/* The touch whose location is the commonest. Those with an address go first. */
static const struct mp_touch *typical_touch(const GPtrArray *touches)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    const struct mp_touch *typical = touches->pdata[0];
    size_t most = 0;
    for (size_t i = 0; i < touches->len; i++) {
        const struct mp_touch *touch = touches->pdata[i];
        void *location = (void *)touch->stack->location;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, location)) + 1;
        g_hash_table_insert(counts, location, GSIZE_TO_POINTER(count));
        size_t weight = count + (touch->site ? touches->len : 0);
        if (weight > most) {
            most = weight;
            typical = touch;
        }
    }
    return typical;
}

static void add_side(struct mp_sharing *sharing, struct mp_shared_line *line,
                     const GPtrArray *touches)
{
    const struct mp_touch *typical = typical_touch(touches);
    struct mp_typed_offset spot = typical->spot;
    struct mp_line_user side = {.thread = typical->thread,
                                .site = typical->site,
                                .type = spot.type,
                                .offset = spot.offset,
                                .address = typical->address,
                                .block_id = typical->block_id,
                                .location = typical->stack->location,
                                .stack = typical->stack,
                                .frame = authors_frame(typical->stack->location)};
    if (spot.type && mp_type_has_members(spot.type) && spot.offset >= 0)
        side.field =
            mp_members_find(spot.type, spot.offset, typical->size_bytes, sharing->strings).name;
    for (size_t i = 0; i < touches->len; i++) {
        const struct mp_touch *touch = touches->pdata[i];
        bool writes = touch->written >> touch->address % MP_LINE_BYTES & 1;
        mp_weight_add(&side.weight, &(struct mp_weight){1, writes, touch->latency_cycles});
        side.locked |= touch->locked;
        line->hitms += touch->hitm;
    }
    mp_weight_add(&line->weight, &side.weight);
    g_array_append_val(line->users, side);
}

/* One side for each address, or for a wait one in all. */
static void add_party(struct mp_sharing *sharing, struct mp_shared_line *line,
                      const struct mp_contender *party)
{
    GPtrArray *by_byte[MP_LINE_BYTES] = {0};
    for (size_t i = 0; i < party->count; i++) {
        const struct mp_touch *touch = &party->touches[i];
        size_t byte = line->verdict == MP_VERDICT_WAITING ? 0 : touch->address % MP_LINE_BYTES;
        if (!by_byte[byte])
            by_byte[byte] = g_ptr_array_new();
        g_ptr_array_add(by_byte[byte], (void *)touch);
    }
    for (size_t byte = 0; byte < MP_LINE_BYTES; byte++) {
        g_autoptr(GPtrArray) touches = by_byte[byte];
        if (touches)
            add_side(sharing, line, touches);
    }
}

static int by_side_heat(const void *a, const void *b)
{
    return mp_weight_compare(&((const struct mp_line_user *)a)->weight,
                             &((const struct mp_line_user *)b)->weight);
}

static void add_line(struct mp_sharing *sharing, enum mp_verdict verdict, const GArray *parties)
{
    struct mp_shared_line line = {.verdict = verdict,
                                  .users = g_array_new(FALSE, FALSE, sizeof(struct mp_line_user))};
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    const struct mp_touch *first = g_array_index(parties, struct mp_contender, 0).touches;
    for (size_t i = 0; i < parties->len; i++) {
        const struct mp_contender *party = &g_array_index(parties, struct mp_contender, i);
        const struct mp_touch *touch = party->touches;
        bool elsewhere = touch->thread->process != first->thread->process;
        add_party(sharing, &line, party);
        line.thread_count += g_hash_table_add(threads, (void *)touch->thread);
        line.between_processes |= elsewhere;
        line.between_blocks |= verdict != MP_VERDICT_WAITING && !elsewhere &&
                               (touch->block_id != first->block_id || touch->site != first->site);
    }
    g_array_sort(line.users, by_side_heat);
    g_array_append_val(sharing->lines, line);
}

static int by_count(const void *a, const void *b)
{
    size_t left = ((const struct mp_contender *)a)->count,
           right = ((const struct mp_contender *)b)->count;
    return (left < right) - (left > right);
}

/* Heaviest first. */
static GArray *list_parties(const struct mp_touches *all, const struct mp_touch *at, size_t count,
                            bool (*are_alike)(const struct mp_touch *, const struct mp_touch *))
{
    GArray *parties = g_array_new(FALSE, FALSE, sizeof(struct mp_contender));
    for (const struct mp_touch *end = at + count; at < end; at += count) {
        count = run_length(at, end, are_alike);
        struct mp_contender party = {at, count, g_hash_table_lookup(all->ticks, at->thread)};
        if (count >= MP_FEWEST_TOUCHES)
            g_array_append_val(parties, party);
    }
    g_array_sort(parties, by_count);
    return parties;
}

static bool has_writer_and_rival(const GArray *parties)
{
    const struct mp_contender *party = (const void *)parties->data;
    bool has_writer = false, has_rival = false;
    for (size_t i = 0; i < parties->len; i++) {
        has_rival |= party[i].touches->thread != party->touches->thread;
        for (size_t j = 0; j < party[i].count; j++)
            has_writer |= party[i].touches[j].written != 0;
    }
    return has_writer && has_rival;
}

/* A line can have both verdicts: two threads share a counter, and a third suffers beside it. */
static void judge_line(struct mp_sharing *sharing, const GArray *parties, uint64_t longest_gap_ns)
{
    const struct mp_contender *party = (const void *)parties->data;
    g_autofree unsigned *verdicts = g_new0(unsigned, parties->len);
    for (size_t i = 0; i < MIN(parties->len, MOST_RIVALS); i++) {
        for (size_t j = i + 1; j < parties->len; j++) {
            enum mp_verdict verdict = mp_contention_judge(&party[i], &party[j], longest_gap_ns);
            verdicts[i] |= 1U << verdict;
            verdicts[j] |= 1U << verdict;
        }
    }
    for (enum mp_verdict verdict = MP_VERDICT_FALSE; verdict <= MP_VERDICT_TRUE; verdict++) {
        g_autoptr(GArray) involved = g_array_new(FALSE, FALSE, sizeof(struct mp_contender));
        for (size_t i = 0; i < parties->len; i++) {
            if (verdicts[i] >> verdict & 1)
                g_array_append_val(involved, party[i]);
        }
        if (involved->len > 0)
            add_line(sharing, verdict, involved);
    }
}

static void find_contention(struct mp_sharing *sharing, const struct mp_touches *all)
{
    for (size_t i = 0, count; i < all->on_lines->len; i += count) {
        const struct mp_touch *at = &g_array_index(all->on_lines, struct mp_touch, i);
        count = run_length(at, at + (all->on_lines->len - i), have_same_line);
        if (at->thread == at[count - 1].thread)
            continue;
        g_autoptr(GArray) parties = list_parties(all, at, count, have_same_party);
        guint found = sharing->lines->len;
        judge_line(sharing, parties, all->longest_gap_ns);
        sharing->undecided += sharing->lines->len == found && has_writer_and_rival(parties);
    }
}

static void find_waits(struct mp_sharing *sharing, const struct mp_touches *all)
{
    for (size_t i = 0, count; i < all->waiting->len; i += count) {
        const struct mp_touch *at = &g_array_index(all->waiting, struct mp_touch, i);
        count = run_length(at, at + (all->waiting->len - i), have_same_function);
        g_autoptr(GArray) parties = list_parties(all, at, count, have_same_thread);
        if (count >= FEWEST_WAITS && parties->len > 0)
            add_line(sharing, MP_VERDICT_WAITING, parties);
    }
}

static int by_line_heat(const void *a, const void *b)
{
    return mp_weight_compare(&((const struct mp_shared_line *)a)->weight,
                             &((const struct mp_shared_line *)b)->weight);
}

static void clear_line(void *line)
{
    g_array_unref(((struct mp_shared_line *)line)->users);
}

static void free_sharing(void *pointer)
{
    struct mp_sharing *sharing = pointer;
    g_array_unref(sharing->lines);
    g_string_chunk_free(sharing->strings);
    g_free(sharing);
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    const struct mp_field_resolver *resolver = mp_field_resolver_of(query, MP_TOUCHES_NEEDS, err);
    if (!resolver)
        return NULL;
    struct mp_sharing *sharing = g_new(struct mp_sharing, 1);
    *sharing =
        (struct mp_sharing){.lines = g_array_new(FALSE, FALSE, sizeof(struct mp_shared_line)),
                            .strings = g_string_chunk_new(1024)};
    g_array_set_clear_func(sharing->lines, clear_line);
    struct mp_touches touches;
    if (mp_touches_gather(&touches, query, resolver, err)) {
        sharing->left_out = touches.left_out;
        find_contention(sharing, &touches);
        find_waits(sharing, &touches);
        g_array_sort(sharing->lines, by_line_heat);
    } else {
        g_clear_pointer(&sharing, free_sharing);
    }
    mp_touches_clear(&touches);
    return sharing;
}

const struct mp_sharing *mp_sharing_of(struct mp_query *query, struct mp_error *err)
{
    static const struct mp_analysis analysis = {analyse, free_sharing};
    return mp_query_result(query, &analysis, err);
}
