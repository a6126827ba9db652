/* folded.c: "outer;inner;[heap] object COUNT", a line for each stack, as flame graph tools read. */
#include "report/export/export.h"
#include "report/output/terminal.h"

#include <inttypes.h>

/* The format has no quoting, so a semicolon in a name is escaped like a control character. */
static void append_name(GString *line, const char *name)
{
    g_autoptr(GString) escaped = g_string_new(NULL);
    mp_terminal_escape(escaped, *name ? name : "?");
    g_string_replace(escaped, ";", "\\x3b", 0);
    g_string_append(line, escaped->str);
}

static char *fold_stack(const struct mp_export_group *group)
{
    GString *line = g_string_new(group->stack->complete ? "" : "[truncated]");
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const struct mp_stack *stack = group->stack; stack; stack = stack->caller) {
        for (size_t i = 0; i < stack->location->frame_count; i++)
            g_ptr_array_add(names, (char *)stack->location->frames[i].function->name);
    }
    for (size_t i = names->len; i-- > 0;)
        append_name(g_string_append(line, line->len ? ";" : ""), names->pdata[i]);
    if (group->site) {
        append_name(g_string_append(line, ";["), mp_memory_kind_name(group->site->kind));
        append_name(g_string_append(line, "] "), group->site->name);
    }
    return g_string_free(line, false);
}

static int by_text(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

static gboolean print_line(void *stack, void *weight, void *out)
{
    fprintf(out, "%s %" PRIu64 "\n", (const char *)stack, *(const uint64_t *)weight);
    return false;
}

void mp_export_folded(const struct mp_export *export, FILE *out)
{
    g_autoptr(GTree) lines = g_tree_new_full(by_text, NULL, g_free, g_free);
    for (size_t i = 0; i < export->groups->len; i++) {
        const struct mp_export_group *group = export->groups->pdata[i];
        uint64_t weight = export->by_latency ? group->latency_cycles : group->samples;
        g_autofree char *stack = fold_stack(group);
        uint64_t *sum = g_tree_lookup(lines, stack);
        if (sum)
            *sum += weight;
        else if (weight > 0)
            g_tree_insert(lines, g_steal_pointer(&stack), g_memdup2(&weight, sizeof weight));
    }
    g_tree_foreach(lines, print_line, out);
}
