#include "report/query/filter_names.h"

#include "capture/sites/function_names.h"
#include "util/access.h"

#include <string.h>

static const struct mp_process *process_at(const struct mp_profile *profile, size_t index)
{
    return &g_array_index(profile->processes, struct mp_process, index);
}

static void spell_host(const void *profile, size_t index, GPtrArray *names)
{
    if (process_at(profile, index)->host)
        g_ptr_array_add(names, g_strdup(process_at(profile, index)->host));
}

static void spell_pid(const void *profile, size_t index, GPtrArray *names)
{
    const struct mp_process *process = process_at(profile, index);
    g_ptr_array_add(names, g_strdup_printf("%d (%s)", process->pid, process->name));
    g_ptr_array_add(names, g_strdup_printf("%d", process->pid));
}

static void spell_comm(const void *profile, size_t index, GPtrArray *names)
{
    g_ptr_array_add(names, g_strdup(process_at(profile, index)->name));
}

static void spell_thread(const void *context, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = context;
    const struct mp_thread *thread = &g_array_index(profile->threads, struct mp_thread, index);
    g_ptr_array_add(names, g_strdup_printf("%d (%s)", thread->tid, thread->name));
    g_ptr_array_add(names, g_strdup_printf("%d", thread->tid));
    g_ptr_array_add(names, g_strdup(thread->name));
}

/* Text reports drop template arguments, and what they show must be accepted. */
static void add_symbol(GPtrArray *names, char *symbol)
{
    g_ptr_array_add(names, symbol);
    if (strchr(symbol, '<'))
        g_ptr_array_add(names, mp_name_without_templates(symbol));
}

static void spell_function(const void *context, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = context;
    add_symbol(names, g_strdup(g_array_index(profile->functions, struct mp_function, index).name));
}

/* "make_node (list.c:30)" also answers to "make_node" and "list.c:30". */
static void spell_site(const void *sites, size_t index, GPtrArray *names)
{
    const char *name = mp_sites_find(sites, index + 1)->name, *place = g_strrstr(name, " (");
    add_symbol(names, g_strdup(name));
    if (place && g_str_has_suffix(place, ")")) {
        add_symbol(names, g_strndup(name, place - name));
        g_ptr_array_add(names, g_strndup(place + 2, strlen(place + 2) - 1));
    }
}

static void spell_phase(const void *context, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = context;
    g_ptr_array_add(names, g_strdup(g_array_index(profile->marks, struct mp_mark, index).name));
}

/* "remote DRAM" also answers to "remote-dram". */
static void spell_level(const void *context, size_t index, GPtrArray *names)
{
    const char *name = ((const struct mp_profile *)context)->terms[MP_TERM_LEVEL][index];
    if (!name)
        return;
    g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_add(names, g_strdelimit(g_ascii_strdown(name, -1), " ", '-'));
}

struct mp_candidates mp_aliases_for(enum mp_criterion criterion, const struct mp_profile *profile,
                                    const struct mp_sites *sites)
{
    size_t processes = profile->processes->len;
    switch (criterion) {
    case MP_BY_HOST:
        return (struct mp_candidates){"host", processes, spell_host, profile};
    case MP_BY_PID:
        return (struct mp_candidates){"process", processes, spell_pid, profile};
    case MP_BY_COMM:
        return (struct mp_candidates){"command", processes, spell_comm, profile};
    case MP_BY_THREAD:
        return (struct mp_candidates){"thread", profile->threads->len, spell_thread, profile};
    case MP_BY_OBJECT:
        return (struct mp_candidates){"object", mp_sites_count(sites), spell_site, sites};
    case MP_BY_PHASE:
        return (struct mp_candidates){"phase", profile->marks->len, spell_phase, profile};
    case MP_BY_LEVEL:
        return (struct mp_candidates){"level", MP_LEVEL_COUNT, spell_level, profile};
    default:
        return (struct mp_candidates){"function", profile->functions->len, spell_function, profile};
    }
}
