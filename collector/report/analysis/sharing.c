#include "report/analysis/sharing.h"

#include "capture/sites/roles.h"
#include "report/analysis/line_accesses.h"
#include "report/analysis/members.h"

/* Each contender is compared with the heaviest few, so the cost grows linearly with the threads. */
enum { MOST_COMPARED = 16, FEWEST_WAITS = 5 };

struct sharing_finder {
    struct mp_sharing *sharing;
    struct mp_query *query;
    const struct mp_field_resolver *resolver; /* NULL until a line needs it, as it takes a scan */
    struct mp_error *err;
    bool failed;
    struct mp_line_index index;
};

const char *const mp_verdict_names[] = {
    [MP_VERDICT_FALSE] = "false", [MP_VERDICT_TRUE] = "true", [MP_VERDICT_WAITING] = "waiting"};

static const struct mp_frame *program_frame(const struct mp_location *location)
{
    const struct mp_frame *frame = location->frames;
    while (frame < mp_location_outermost(location) && mp_role_is_system_file(frame->file))
        frame++;
    return frame;
}

/* The access whose location is the commonest. Those with an address go first. */
static const struct mp_line_access *typical_access(const GPtrArray *accesses)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    const struct mp_line_access *typical = accesses->pdata[0];
    size_t most = 0;
    for (size_t i = 0; i < accesses->len; i++) {
        const struct mp_line_access *access = accesses->pdata[i];
        void *location = (void *)access->stack->location;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, location)) + 1;
        g_hash_table_insert(counts, location, GSIZE_TO_POINTER(count));
        size_t weight = count + (access->site ? accesses->len : 0);
        if (weight > most) {
            most = weight;
            typical = access;
        }
    }
    return typical;
}

static void find_field(struct sharing_finder *finder, uint32_t number, struct mp_line_user *user)
{
    if (!finder->resolver && !finder->failed)
        finder->resolver = mp_field_resolver_of(finder->query, 0, finder->err);
    finder->failed = !finder->resolver;
    if (finder->failed)
        return;
    struct mp_sample sample = mp_query_sample(finder->query, number, MP_FIELD_RESOLVER_NEEDS);
    sample.access.resolution = MP_RESOLUTION_EXACT; /* an estimate here is a stable one */
    struct mp_typed_offset where = mp_field_resolver_find(finder->resolver, &sample);
    user->type = where.type;
    user->offset = where.offset;
    if (where.type && mp_type_has_members(where.type) && where.offset >= 0)
        user->field = mp_members_find(where.type, where.offset, sample.access.size_bytes,
                                      finder->query->strings)
                          .name;
}

static void add_user(struct sharing_finder *finder, struct mp_shared_line *line,
                     const GPtrArray *accesses)
{
    const struct mp_line_access *typical = typical_access(accesses);

    struct mp_line_user user = {.thread = typical->thread,
                                .site = typical->site,
                                .offset = -1,
                                .address = typical->address,
                                .block_id = typical->block_id,
                                .stack = typical->stack,
                                .frame = program_frame(typical->stack->location)};
    if (typical->site)
        find_field(finder, typical->number, &user);
    for (size_t i = 0; i < accesses->len; i++) {
        const struct mp_line_access *access = accesses->pdata[i];
        bool writes = access->written >> access->address % MP_LINE_BYTES & 1;
        mp_weight_add(&user.weight, &(struct mp_weight){1, writes, access->latency_cycles});
        user.locked |= access->locked;
        line->hitms += access->hitm;
    }
    mp_weight_add(&line->weight, &user.weight);
    g_array_append_val(line->users, user);
}

/* One user for each address, or for a wait one in all. */
static void add_contender(struct sharing_finder *finder, struct mp_shared_line *line,
                          const struct mp_contender *contender)
{
    GPtrArray *by_byte[MP_LINE_BYTES] = {0};
    for (size_t i = 0; i < contender->count; i++) {
        const struct mp_line_access *access = &contender->accesses[i];
        size_t byte = line->verdict == MP_VERDICT_WAITING ? 0 : access->address % MP_LINE_BYTES;
        if (!by_byte[byte])
            by_byte[byte] = g_ptr_array_new();
        g_ptr_array_add(by_byte[byte], (void *)access);
    }
    for (size_t byte = 0; byte < MP_LINE_BYTES; byte++) {
        g_autoptr(GPtrArray) accesses = by_byte[byte];
        if (accesses)
            add_user(finder, line, accesses);
    }
}

static void add_line(struct sharing_finder *finder, enum mp_verdict verdict,
                     const GArray *contenders)
{
    struct mp_shared_line line = {
        .verdict = verdict,
        .users = mp_query_new_array(finder->query, sizeof(struct mp_line_user))};
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    const struct mp_line_access *first = g_array_index(contenders, struct mp_contender, 0).accesses;
    for (size_t i = 0; i < contenders->len; i++) {
        const struct mp_contender *contender = &g_array_index(contenders, struct mp_contender, i);
        const struct mp_line_access *access = contender->accesses;
        bool elsewhere = access->thread->process != first->thread->process;
        add_contender(finder, &line, contender);
        line.thread_count += g_hash_table_add(threads, (void *)access->thread);
        line.between_processes |= elsewhere;
        line.between_blocks |= verdict != MP_VERDICT_WAITING && !elsewhere &&
                               (access->block_id != first->block_id || access->site != first->site);
    }
    g_array_sort(line.users, mp_weight_compare);
    g_array_append_val(finder->sharing->lines, line);
}

static int by_count(const void *left, const void *right)
{
    const struct mp_contender *a = left, *b = right;
    return MP_COMPARE(b->count, a->count);
}

/* One for each thread, or for each thread and block. Heaviest first. */
static GArray *list_contenders(const struct mp_line_index *index, const struct mp_line_access *all,
                               size_t count, bool by_block)
{
    GArray *contenders = g_array_new(FALSE, FALSE, sizeof(struct mp_contender));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].thread == all[first].thread &&
               (!by_block || all[end].block_id == all[first].block_id))
            end++;
        struct mp_contender contender = {&all[first], end - first,
                                         mp_line_index_ticks(index, all[first].thread)};
        if (contender.count >= MP_FEWEST_LINE_ACCESSES)
            g_array_append_val(contenders, contender);
    }
    g_array_sort(contenders, by_count);
    return contenders;
}

static bool has_writer_and_other_thread(const GArray *contenders)
{
    const struct mp_contender *contender = (const void *)contenders->data;
    bool has_writer = false, has_other_thread = false;
    for (size_t i = 0; i < contenders->len; i++) {
        has_other_thread |= contender[i].accesses->thread != contender->accesses->thread;
        for (size_t j = 0; j < contender[i].count; j++)
            has_writer |= contender[i].accesses[j].written != 0;
    }
    return has_writer && has_other_thread;
}

/* A line can have both verdicts: two threads share a counter, and a third suffers beside it. */
static void judge_line(struct sharing_finder *finder, const GArray *contenders)
{
    const struct mp_contender *contender = (const void *)contenders->data;
    g_autofree unsigned *verdicts = g_new0(unsigned, contenders->len);
    for (size_t i = 0; i < MIN(contenders->len, MOST_COMPARED); i++) {
        for (size_t j = i + 1; j < contenders->len; j++) {
            enum mp_verdict verdict =
                mp_contention_judge(&contender[i], &contender[j], finder->index.longest_gap_ns);
            verdicts[i] |= 1U << verdict;
            verdicts[j] |= 1U << verdict;
        }
    }
    for (enum mp_verdict verdict = MP_VERDICT_FALSE; verdict <= MP_VERDICT_TRUE; verdict++) {
        g_autoptr(GArray) involved = g_array_new(FALSE, FALSE, sizeof(struct mp_contender));
        for (size_t i = 0; i < contenders->len; i++) {
            if (verdicts[i] >> verdict & 1)
                g_array_append_val(involved, contender[i]);
        }
        if (involved->len > 0)
            add_line(finder, verdict, involved);
    }
}

static void find_contention(const struct mp_line_access *accesses, size_t count, void *context)
{
    struct sharing_finder *finder = context;
    struct mp_sharing *sharing = finder->sharing;
    g_autoptr(GArray) contenders = list_contenders(&finder->index, accesses, count, true);
    guint found = sharing->lines->len;
    judge_line(finder, contenders);
    sharing->undecided += sharing->lines->len == found && has_writer_and_other_thread(contenders);
}

static void find_waits(const struct mp_line_access *accesses, size_t count, void *context)
{
    struct sharing_finder *finder = context;
    g_autoptr(GArray) contenders = list_contenders(&finder->index, accesses, count, false);
    if (count >= FEWEST_WAITS && contenders->len > 0)
        add_line(finder, MP_VERDICT_WAITING, contenders);
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    const struct mp_annotations *annotations = mp_annotations_of(query, err);
    if (!annotations || !mp_query_load(query, MP_LINE_ACCESS_NEEDS, err))
        return NULL;
    struct mp_sharing *sharing = MP_QUERY_NEW0(query, struct mp_sharing, 1);
    sharing->lines = mp_query_new_array(query, sizeof(struct mp_shared_line));
    struct sharing_finder finder = {.sharing = sharing, .query = query, .err = err};
    struct mp_line_index *index = &finder.index;
    bool built = mp_line_index_build(index, query, annotations, err);
    if (built) {
        sharing->left_out = index->left_out;
        mp_line_index_each(index, index->on_lines, find_contention, &finder);
        mp_line_index_each(index, index->waiting, find_waits, &finder);
        g_array_sort(sharing->lines, mp_weight_compare);
    }
    mp_line_index_clear(index);
    return built && !finder.failed ? sharing : NULL;
}

const struct mp_sharing *mp_sharing_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, analyse, err);
}
