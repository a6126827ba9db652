/* rule_contention.c: false sharing and contended atomics. */
#include "report/advice/advisor.h"
#include "report/analysis/sharing.h"

#include <inttypes.h>

/* The lines of one site that have one verdict. */
struct dispute {
    const struct mp_shared_line *worst;
    struct mp_weight weight;
    unsigned line_count;
};

static const struct mp_line_user *side_of(const struct mp_shared_line *line, size_t index)
{
    return &g_array_index(line->users, struct mp_line_user, index);
}

/* Their barriers and work queues are contended by design, and are not the author's to change. */
static bool is_in_parallel_runtime(const struct mp_line_user *side)
{
    static const char *const libraries[] = {"libgomp", "libomp", "libiomp",    "libtbb",
                                            "libmpi",  "libucp", "libopen-pal"};
    const struct mp_module *module = mp_location_outermost(side->location)->function->module;
    for (size_t i = 0; module && i < G_N_ELEMENTS(libraries); i++) {
        if (g_str_has_prefix(module->name, libraries[i]))
            return true;
    }
    return false;
}

/* True sharing by plain loads and stores is communication, for which there is no general fix. */
static bool has_fix(const struct mp_shared_line *line)
{
    const struct mp_line_user *top = side_of(line, 0);
    if (line->verdict == MP_VERDICT_WAITING || is_in_parallel_runtime(top) ||
        top->site->kind == MP_MEMORY_ALLOCATOR)
        return false;
    uint64_t locked = 0;
    for (size_t i = 0; i < line->users->len; i++)
        locked += side_of(line, i)->locked ? side_of(line, i)->weight.samples : 0;
    return line->verdict == MP_VERDICT_FALSE || 2 * locked > line->weight.samples;
}

static void add_line(GArray *disputes, const struct mp_shared_line *line)
{
    guint index = 0;
    for (; index < disputes->len; index++) {
        const struct mp_shared_line *worst = g_array_index(disputes, struct dispute, index).worst;
        if (worst->verdict == line->verdict && side_of(worst, 0)->site == side_of(line, 0)->site)
            break;
    }
    if (index == disputes->len)
        g_array_append_vals(disputes, &(struct dispute){.worst = line}, 1);
    struct dispute *dispute = &g_array_index(disputes, struct dispute, index);
    mp_weight_add(&dispute->weight, &line->weight);
    dispute->line_count++;
}

static const char *spell_place(struct mp_advisor *inquiry, const struct mp_line_user *side)
{
    if (side->field)
        return mp_advisor_text(inquiry, "'%s' of %s", side->field, side->type->name);
    if (side->offset < 0 || (!side->block_id && side->offset == 0))
        return side->site->name;
    return mp_advisor_text(inquiry, "offset %" PRId64, side->offset);
}

/* The heaviest side that is another thread's, at another place in the line. */
static const struct mp_line_user *find_rival(const struct mp_shared_line *line)
{
    const struct mp_line_user *top = side_of(line, 0);
    for (size_t i = 1; i < line->users->len; i++) {
        const struct mp_line_user *side = side_of(line, i);
        if (side->thread != top->thread && (side->address - top->address) % MP_LINE_BYTES != 0)
            return side;
    }
    return side_of(line, line->users->len - 1);
}

static void explain_false_sharing(struct mp_advisor *inquiry, const struct dispute *dispute,
                                  struct mp_finding *finding)
{
    const struct mp_line_user *top = side_of(dispute->worst, 0),
                              *rival = find_rival(dispute->worst);
    bool apart = dispute->worst->between_blocks;
    const char *one = apart ? top->site->name : spell_place(inquiry, top);
    const char *other = apart ? rival->site->name : spell_place(inquiry, rival);
    bool alike = g_str_equal(one, other);
    finding->kind = "false sharing";
    finding->evidence = mp_advisor_text(
        inquiry,
        "%u threads use different bytes of %s at once: one %s %s, while another %s %s in %s",
        dispute->worst->thread_count,
        dispute->line_count == 1
            ? "one cache line"
            : mp_advisor_text(inquiry, "each of %u cache lines", dispute->line_count),
        top->weight.stores ? "writes" : "reads", one, rival->weight.stores ? "writes" : "reads",
        alike ? "its neighbour" : other, mp_advisor_code(inquiry, rival->stack));
    if (apart)
        finding->change = "align and pad each to 64 bytes, with aligned_alloc or alignas";
    else if (top->field && rival->field && !alike)
        finding->change = mp_advisor_text(
            inquiry, "put '%s' and '%s' on separate cache lines: alignas(64), or split the struct",
            top->field, rival->field);
    else
        finding->change = "pad each thread's part to 64 bytes, or work in a local variable and "
                          "store the result once";
}

static void explain_atomic(struct mp_advisor *inquiry, const struct dispute *dispute,
                           struct mp_finding *finding)
{
    finding->kind = "contended atomic";
    finding->evidence = mp_advisor_text(
        inquiry, "%u threads update %s at once with atomic instructions, which take turns",
        dispute->worst->thread_count, spell_place(inquiry, side_of(dispute->worst, 0)));
    finding->change = "shard it: keep one per thread, each on its own cache line, and combine them "
                      "on reading; for a lock, shard what it guards";
}

bool mp_advise_on_contention(struct mp_advisor *inquiry, struct mp_error *err)
{
    if (inquiry->query->profile->threads->len < 2)
        return true;
    const struct mp_sharing *sharing = mp_sharing_of(inquiry->query, err);
    if (!sharing)
        return false;
    inquiry->left_out = MAX(inquiry->left_out, sharing->left_out);
    inquiry->undecided_lines = sharing->undecided;
    g_autoptr(GArray) disputes = g_array_new(FALSE, FALSE, sizeof(struct dispute));
    for (guint i = 0; i < sharing->lines->len; i++) {
        const struct mp_shared_line *line =
            &g_array_index(sharing->lines, struct mp_shared_line, i);
        if (has_fix(line))
            add_line(disputes, line);
    }
    for (guint i = 0; i < disputes->len; i++) {
        const struct dispute *dispute = &g_array_index(disputes, struct dispute, i);
        const struct mp_line_user *top = side_of(dispute->worst, 0);
        struct mp_finding finding = {.site = top->site,
                                     .code = mp_advisor_code(inquiry, top->stack),
                                     .samples = dispute->weight.samples,
                                     .percent =
                                         mp_weight_percent(inquiry->query, &dispute->weight)};
        if (dispute->worst->verdict == MP_VERDICT_FALSE)
            explain_false_sharing(inquiry, dispute, &finding);
        else
            explain_atomic(inquiry, dispute, &finding);
        mp_advisor_report(inquiry, finding);
    }
    return true;
}
