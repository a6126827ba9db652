#include "try/variant.h"

#include "try/plan_file.h"
#include "util/units.h"

#include <string.h>

/* Adds to the lists that the user has set already. The loader takes the first of a list, and the
 * allocators the last. */
static char **set_variable(char **environment, const char *name, const char *value)
{
    const char *old = g_environ_getenv(environment, name);
    g_autofree char *joined = !old || !*old                     ? NULL
                              : g_str_equal(name, "LD_PRELOAD") ? g_strjoin(":", value, old, NULL)
                              : g_str_equal(name, "GLIBC_TUNABLES")
                                  ? g_strjoin(":", old, value, NULL)
                              : g_str_equal(name, "MALLOC_CONF") ? g_strjoin(",", old, value, NULL)
                                                                 : NULL;
    return g_environ_setenv(environment, name, joined ? joined : value, TRUE);
}

static char **apply_setting(char **environment, const char *setting)
{
    g_auto(GStrv) words = g_strsplit(setting ? setting : "", " ", 0);
    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);
        environment = set_variable(environment, parts[0], parts[1]);
    }
    return environment;
}

struct mp_variant *mp_variant_new(const GPtrArray *proposals, const char *library,
                                  const char *plan_path, struct mp_error *err)
{
    if (proposals->len > 0 && !mp_plan_file_write(plan_path, proposals, err))
        return NULL;
    struct mp_variant *variant = g_new(struct mp_variant, 1);
    *variant = (struct mp_variant){
        .proposals = g_ptr_array_new(),
        .environment = g_get_environ(),
        .plan_path = g_strdup(plan_path),
        .figures = g_array_new(FALSE, FALSE, sizeof(double)),
        .peak_bytes = g_array_new(FALSE, FALSE, sizeof(double)),
        .ratios = g_array_new(FALSE, FALSE, sizeof(double)),
        .watched = proposals->len ? 0 : MP_WATCH_SIZES,
        .verdict = MP_TRIAL_UNDECIDED,
    };
    bool moves_blocks = false, has_allocator = false;
    for (guint i = 0; i < proposals->len; i++) {
        const struct mp_proposal *proposal = proposals->pdata[i];
        g_ptr_array_add(variant->proposals, proposals->pdata[i]);
        variant->environment = apply_setting(variant->environment, proposal->setting);
        moves_blocks |= !proposal->setting;
        has_allocator |= proposal->change == MP_CHANGE_ALLOCATOR;
        if (proposal->change == MP_CHANGE_HUGE_PAGES)
            variant->watched |= MP_WATCH_SIZES;
        if (proposal->change == MP_CHANGE_INTERLEAVE || proposal->change == MP_CHANGE_LOCAL)
            variant->watched |= MP_WATCH_POLICIES;
    }
    /* A setting is timed just as the user would keep it, without the library. */
    char **checking = g_strdupv(variant->environment);
    if (moves_blocks || has_allocator)
        checking =
            set_variable(set_variable(checking, "LD_PRELOAD", library), MP_ENV_TRY_PLAN, plan_path);
    variant->checking_environment = checking;
    if (moves_blocks) {
        g_strfreev(variant->environment);
        variant->environment = g_strdupv(checking);
    }
    return variant;
}

void mp_variant_free(void *data)
{
    struct mp_variant *variant = data;
    g_ptr_array_unref(variant->proposals);
    g_strfreev(variant->environment);
    g_strfreev(variant->checking_environment);
    g_free(variant->plan_path);
    g_array_unref(variant->figures);
    g_array_unref(variant->peak_bytes);
    g_array_unref(variant->ratios);
    g_free(variant->effect);
    g_free(variant->failure);
    mp_run_clear(&variant->odd_run);
    g_free(variant);
}

/* Each of these describes what was seen, and returns whether that is an effect. */

static bool describe_huge_pages(GString *text, const struct mp_run *run, const struct mp_run *plain)
{
    bool gained = run->pages.huge > plain->pages.huge;
    if (gained)
        g_string_printf(text, "%s more on huge pages",
                        mp_spell_bytes(run->pages.huge - plain->pages.huge).text);
    else if (plain->pages.huge > 0)
        g_string_printf(text, "the plain program has as much on huge pages already (%s)",
                        mp_spell_bytes(plain->pages.huge).text);
    else
        g_string_assign(text, "no huge pages were seen; the kernel may have none free, or the "
                              "memory is touched too early or freed too soon");
    return gained;
}

static bool describe_faults(GString *text, const struct mp_run *run, const struct mp_run *plain)
{
    bool fell = 10 * run->faults < 9 * plain->faults;
    g_string_printf(text, "%s page faults, %s %s", mp_spell_count(run->faults).text,
                    fell ? "down from" : "against the plain program's",
                    mp_spell_count(plain->faults).text);
    return fell;
}

static bool describe_placement(GString *text, uint64_t bytes, const char *verb)
{
    if (bytes > 0)
        g_string_printf(text, "%s %s", mp_spell_bytes(bytes).text, verb);
    else
        g_string_assign(text, "no page was seen under the policy");
    return bytes > 0;
}

static const char *why_not_applied(const struct mp_proposal *proposal, uint32_t applied)
{
    if (proposal->change == MP_CHANGE_ALLOCATOR)
        return applied & MP_TRY_ALLOCATOR ? NULL : "the library did not get to serve malloc";
    if (proposal->setting ||
        (applied & ((const struct mp_changed_object *)proposal->objects->pdata[0])->rule.actions))
        return NULL;
    switch (proposal->change) {
    case MP_CHANGE_STAGGER:
        return "no block was moved; that takes one of 4 KiB or more, which does not ask to be "
               "aligned to a page";
    case MP_CHANGE_POOL:
        return "no block was moved; that takes one of up to 4 KiB, in a process that keeps its "
               "environment and has no free of its own";
    case MP_CHANGE_PAD:
        return "no block was moved; the program may have its own free, or clear its environment";
    default:
        return "its memory was not reached, or the kernel refused, as under seccomp";
    }
}

static bool describe_effect(GString *text, const struct mp_proposal *proposal,
                            const struct mp_run *run, const struct mp_run *plain)
{
    switch (proposal->change) {
    case MP_CHANGE_HUGE_PAGES:
        return describe_huge_pages(text, run, plain);
    case MP_CHANGE_KEEP_PAGES:
        return describe_faults(text, run, plain);
    case MP_CHANGE_INTERLEAVE:
        return describe_placement(text, run->pages.interleaved, "interleaved");
    case MP_CHANGE_LOCAL:
        return describe_placement(text, run->pages.placed, "placed");
    default:
        return true;
    }
}

char *mp_variant_check_effect(struct mp_variant *variant, const struct mp_run *run,
                              const struct mp_run *plain)
{
    /* Each part of a combination has been checked alone. */
    if (variant->proposals->len != 1)
        return NULL;
    const struct mp_proposal *proposal = mp_variant_proposal(variant, 0);
    const char *obstacle = why_not_applied(proposal, mp_plan_file_applied(variant->plan_path));
    g_autoptr(GString) text = g_string_new(obstacle);
    if (obstacle || !describe_effect(text, proposal, run, plain))
        return g_strconcat("it took no effect: ", text->str, NULL);
    variant->effect = text->len ? g_strdup(text->str) : NULL;
    return NULL;
}
