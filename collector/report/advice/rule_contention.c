/* rule_contention.c: false sharing and contended atomics. */
#include "report/advice/advisor.h"
#include "report/analysis/sharing.h"

#include <inttypes.h>

/* The lines of one site that have one verdict. */
struct contended_site {
    const struct mp_shared_line *worst;
    struct mp_weight weight;
    unsigned line_count;
};

/* Their barriers and work queues are contended by design, and the user cannot change them. */
static bool is_in_parallel_runtime(const struct mp_line_user *user)
{
    static const char *const libraries[] = {"libgomp", "libomp", "libiomp",    "libtbb",
                                            "libmpi",  "libucp", "libopen-pal"};
    const struct mp_module *module = mp_location_outermost(user->stack->location)->function->module;
    for (size_t i = 0; module && i < G_N_ELEMENTS(libraries); i++) {
        if (g_str_has_prefix(module->name, libraries[i]))
            return true;
    }
    return false;
}

/* Such as a reference count, which cannot be sharded. */
static bool is_explained(const struct mp_advisor *advisor, const struct mp_line_user *user)
{
    const struct mp_candidate *candidate = mp_advisor_find(advisor, user->site);
    const struct mp_hotspot *hotspot =
        candidate ? (void *)mp_number_map_get(candidate->by_stack, (uintptr_t)user->stack) : NULL;
    return hotspot && hotspot->is_explained;
}

/* True sharing by plain loads and stores is communication, for which there is no general fix. */
static bool has_fix(const struct mp_shared_line *line)
{
    const struct mp_line_user *top = mp_line_user_at(line, 0);
    if (is_in_parallel_runtime(top) || top->site->kind == MP_MEMORY_ALLOCATOR)
        return false;
    uint64_t locked = 0;
    for (size_t i = 0; i < line->users->len; i++)
        locked += mp_line_user_at(line, i)->locked ? mp_line_user_at(line, i)->weight.samples : 0;
    return line->verdict == MP_VERDICT_FALSE || 2 * locked > line->weight.samples;
}

static void add_line(GArray *sites, const struct mp_shared_line *line)
{
    guint index = 0;
    for (; index < sites->len; index++) {
        const struct mp_shared_line *worst =
            g_array_index(sites, struct contended_site, index).worst;
        if (mp_line_user_at(worst, 0)->site == mp_line_user_at(line, 0)->site)
            break;
    }
    if (index == sites->len)
        g_array_append_vals(sites, &(struct contended_site){.worst = line}, 1);
    struct contended_site *contended = &g_array_index(sites, struct contended_site, index);
    mp_weight_add(&contended->weight, &line->weight);
    contended->line_count++;
}

static const char *describe_place(struct mp_advisor *advisor, const struct mp_line_user *user)
{
    if (user->field)
        return mp_advisor_text(advisor, "'%s' of %s", user->field, user->type->name);
    if (user->offset < 0 || (!user->block_id && user->offset == 0))
        return user->site->name;
    return mp_advisor_text(advisor, "offset %" PRId64, user->offset);
}

/* The heaviest user that is another thread, at another place in the line. One of the two writes, if
 * possible. */
static const struct mp_line_user *find_other_user(const struct mp_shared_line *line)
{
    const struct mp_line_user *top = mp_line_user_at(line, 0), *reader = NULL;
    for (size_t i = 1; i < line->users->len; i++) {
        const struct mp_line_user *user = mp_line_user_at(line, i);
        if (user->thread == top->thread || (user->address - top->address) % MP_LINE_BYTES == 0)
            continue;
        if (top->weight.stores || user->weight.stores)
            return user;
        reader = reader ? reader : user;
    }
    return reader ? reader : mp_line_user_at(line, line->users->len - 1);
}

/* Fields of two neighbours in an array, which no order of the fields keeps apart. */
static bool are_in_two_structs(const struct mp_line_user *a, const struct mp_line_user *b)
{
    return a->field && b->field && a->type == b->type &&
           (a->address - b->address - (uint64_t)(a->offset - b->offset)) % MP_PAGE_BYTES != 0;
}

static void explain_false_sharing(struct mp_advisor *advisor,
                                  const struct contended_site *contended,
                                  struct mp_finding *finding)
{
    const struct mp_line_user *top = mp_line_user_at(contended->worst, 0),
                              *second = find_other_user(contended->worst);
    bool apart = contended->worst->between_blocks;
    const char *one = apart ? top->site->name : describe_place(advisor, top);
    const char *other = apart ? second->site->name : describe_place(advisor, second);
    bool alike = g_str_equal(one, other);
    finding->evidence = mp_advisor_text(
        advisor,
        "%u threads use different bytes of %s at once: one %s %s, while another %s %s in %s",
        contended->worst->thread_count,
        contended->line_count == 1
            ? "one cache line"
            : mp_advisor_text(advisor, "each of %u cache lines", contended->line_count),
        top->weight.stores ? "writes" : "reads", one, second->weight.stores ? "writes" : "reads",
        alike ? "its neighbour" : other,
        mp_advisor_code(advisor, mp_sites_own_step(advisor->query->sites, second->stack).frame));
    /* Aligning an array parts its elements too, if they are whole lines. */
    if (apart || (are_in_two_structs(top, second) && top->type->bytes % MP_LINE_BYTES == 0))
        finding->changes = MP_CHANGE_BIT(PAD);
    if (apart)
        finding->change = "align and pad each to 64 bytes, with aligned_alloc or alignas";
    else if (are_in_two_structs(top, second))
        finding->change = mp_advisor_text(
            advisor,
            "give each %s its own cache lines: alignas(64) on the type, and aligned_alloc on the "
            "heap; or work in local variables and store the results once",
            top->type->name);
    else if (top->field && second->field && !alike)
        finding->change = mp_advisor_text(
            advisor, "put '%s' and '%s' on separate cache lines: alignas(64), or split the struct",
            top->field, second->field);
    else
        finding->change = "pad each thread's part to 64 bytes, or work in a local variable and "
                          "store the result once";
}

static void explain_atomic(struct mp_advisor *advisor, const struct contended_site *contended,
                           struct mp_finding *finding)
{
    finding->evidence = mp_advisor_text(
        advisor, "%u threads update %s at once with atomic instructions, which take turns",
        contended->worst->thread_count,
        describe_place(advisor, mp_line_user_at(contended->worst, 0)));
    finding->change = "shard it: keep one per thread, each on its own cache line, and combine them "
                      "on reading; for a lock, shard what it guards";
}

bool mp_rule_contention(struct mp_advisor *advisor, struct mp_error *err)
{
    if (advisor->query->profile->threads->len < 2)
        return true;
    const struct mp_sharing *sharing = mp_sharing_of(advisor->query, err);
    if (!sharing)
        return false;
    advisor->left_out = MAX(advisor->left_out, sharing->left_out);
    advisor->undecided_lines = sharing->undecided;
    enum mp_verdict verdict =
        advisor->kind == MP_FINDING_FALSE_SHARING ? MP_VERDICT_FALSE : MP_VERDICT_TRUE;
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(struct contended_site));
    for (guint i = 0; i < sharing->lines->len; i++) {
        const struct mp_shared_line *line =
            &g_array_index(sharing->lines, struct mp_shared_line, i);
        if (line->verdict == verdict && has_fix(line) &&
            !is_explained(advisor, mp_line_user_at(line, 0)))
            add_line(sites, line);
    }
    for (guint i = 0; i < sites->len; i++) {
        const struct contended_site *contended = &g_array_index(sites, struct contended_site, i);
        const struct mp_line_user *top = mp_line_user_at(contended->worst, 0);
        struct mp_accesses usage = {
            contended->weight, .percent = mp_weight_percent(advisor->query, &contended->weight)};
        struct mp_finding finding = mp_advisor_finding(advisor, top->site, &usage);
        finding.frame = mp_sites_own_step(advisor->query->sites, top->stack).frame;
        finding.line = contended->worst;
        for (guint j = 0; j < contended->worst->users->len; j++)
            g_ptr_array_add(finding.places,
                            (void *)mp_line_user_at(contended->worst, j)->stack->location);
        if (verdict == MP_VERDICT_FALSE)
            explain_false_sharing(advisor, contended, &finding);
        else
            explain_atomic(advisor, contended, &finding);
        mp_advisor_report(advisor, finding);
    }
    return true;
}
