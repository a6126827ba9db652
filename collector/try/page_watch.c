#include "try/page_watch.h"

#include "util/kernel_files.h"
#include "util/procfs.h"

#include <string.h>
#include <unistd.h>

static uint64_t number_after(const char *text, const char *label)
{
    const char *place = text ? strstr(text, label) : NULL;
    return place ? g_ascii_strtoull(place + strlen(label), NULL, 10) : 0;
}

/* A line of numa_maps is "ADDRESS POLICY ... anon=PAGES ...". */
static void count_policies(const char *folder, struct mp_page_counts *sum)
{
    g_autofree char *text = mp_read_text(folder, "numa_maps");
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", 0);
    for (char **line = lines; *line; line++) {
        const char *policy = *line + strcspn(*line, " ");
        uint64_t bytes = number_after(*line, " anon=") * (uint64_t)getpagesize();
        if (g_str_has_prefix(policy, " interleave"))
            sum->interleaved += bytes;
        else if (g_str_has_prefix(policy, " prefer") || g_str_has_prefix(policy, " local"))
            sum->placed += bytes;
    }
}

void mp_page_watch_look(pid_t session, unsigned watched, struct mp_page_counts *most)
{
    struct mp_page_counts sum = {0};
    g_autoptr(GArray) processes = mp_procfs_processes();
    for (guint i = 0; i < processes->len; i++) {
        pid_t pid = g_array_index(processes, pid_t, i);
        if (getsid(pid) != session)
            continue;
        g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
        g_autofree char *totals =
            watched & MP_WATCH_SIZES ? mp_read_text(folder, "smaps_rollup") : NULL;
        sum.anonymous += number_after(totals, "Anonymous:") << 10;
        sum.huge +=
            (number_after(totals, "AnonHugePages:") + number_after(totals, "ShmemPmdMapped:") +
             number_after(totals, "Private_Hugetlb:"))
            << 10;
        if (watched & MP_WATCH_POLICIES)
            count_policies(folder, &sum);
    }
    most->anonymous = MAX(most->anonymous, sum.anonymous);
    most->huge = MAX(most->huge, sum.huge);
    most->interleaved = MAX(most->interleaved, sum.interleaved);
    most->placed = MAX(most->placed, sum.placed);
}

double mp_page_watch_available(void)
{
    g_autofree char *text = mp_read_text("/proc", "meminfo");
    uint64_t total = number_after(text, "MemTotal:");
    return total ? (double)number_after(text, "MemAvailable:") / (double)total : 1;
}
