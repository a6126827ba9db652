#include "report/query/filter_names.h"

#include "capture/sites/function_names.h"
#include "util/access.h"

#include <string.h>

static const struct mp_process *process_at(const struct mp_profile *profile, size_t index)
{
    return &g_array_index(profile->processes, struct mp_process, index);
}

static void add_host_names(const void *profile, size_t index, GPtrArray *names)
{
    if (process_at(profile, index)->host)
        g_ptr_array_add(names, g_strdup(process_at(profile, index)->host));
}

static void add_pid_names(const void *profile, size_t index, GPtrArray *names)
{
    const struct mp_process *process = process_at(profile, index);
    g_ptr_array_add(names, g_strdup_printf("%d (%s)", process->pid, process->name));
    g_ptr_array_add(names, g_strdup_printf("%d", process->pid));
}

static void add_comm_names(const void *profile, size_t index, GPtrArray *names)
{
    g_ptr_array_add(names, g_strdup(process_at(profile, index)->name));
}

static void add_thread_names(const void *context, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = context;
    const struct mp_thread *thread = &g_array_index(profile->threads, struct mp_thread, index);
    g_ptr_array_add(names, g_strdup_printf("%d (%s)", thread->tid, thread->name));
    g_ptr_array_add(names, g_strdup_printf("%d", thread->tid));
    g_ptr_array_add(names, g_strdup(thread->name));
}

/* Text reports drop template arguments, and a filter must accept the names that they show. */
static void add_symbol(GPtrArray *names, char *symbol)
{
    g_ptr_array_add(names, symbol);
    if (strchr(symbol, '<'))
        g_ptr_array_add(names, mp_name_without_templates(symbol));
}

static void add_function_names(const void *context, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = context;
    add_symbol(names, g_strdup(g_array_index(profile->functions, struct mp_function, index).name));
}

/* "make_node (list.c:30)" is also called "make_node" and "list.c:30". */
static void add_site_names(const void *sites, size_t index, GPtrArray *names)
{
    const char *name = mp_sites_find(sites, index + 1)->name, *place = g_strrstr(name, " (");
    add_symbol(names, g_strdup(name));
    if (place && g_str_has_suffix(place, ")")) {
        add_symbol(names, g_strndup(name, place - name));
        g_ptr_array_add(names, g_strndup(place + 2, strlen(place + 2) - 1));
    }
}

static void add_phase_names(const void *context, size_t index, GPtrArray *names)
{
    const struct mp_profile *profile = context;
    g_ptr_array_add(names, g_strdup(g_array_index(profile->marks, struct mp_mark, index).name));
}

/* "remote DRAM" is also called "remote-dram". */
static void add_level_names(const void *context, size_t index, GPtrArray *names)
{
    const char *name = ((const struct mp_profile *)context)->terms[MP_TERM_LEVEL][index];
    if (!name)
        return;
    g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_add(names, g_strdelimit(g_ascii_strdown(name, -1), " ", '-'));
}

struct mp_name_list mp_filter_names_for(enum mp_criterion criterion,
                                        const struct mp_profile *profile,
                                        const struct mp_sites *sites)
{
    size_t processes = profile->processes->len;
    switch (criterion) {
    case MP_BY_HOST:
        return (struct mp_name_list){"host", processes, add_host_names, profile};
    case MP_BY_PID:
        return (struct mp_name_list){"process", processes, add_pid_names, profile};
    case MP_BY_COMM:
        return (struct mp_name_list){"command", processes, add_comm_names, profile};
    case MP_BY_THREAD:
        return (struct mp_name_list){"thread", profile->threads->len, add_thread_names, profile};
    case MP_BY_OBJECT:
        return (struct mp_name_list){"object", mp_sites_count(sites), add_site_names, sites};
    case MP_BY_PHASE:
        return (struct mp_name_list){"phase", profile->marks->len, add_phase_names, profile};
    case MP_BY_LEVEL:
        return (struct mp_name_list){"level", MP_LEVEL_COUNT, add_level_names, profile};
    default:
        return (struct mp_name_list){"function", profile->functions->len, add_function_names,
                                     profile};
    }
}
