/* page_sizes.c: records whether large, often sampled data lies on huge pages. Only smaps tells, and
 * reading it walks the page tables, which holds up the target's own mmap calls. So it is read
 * seldom, and never for a very large process. */
#include "record/track/tracked_process.h"
#include "util/clock.h"

#include <stdio.h>
#include <string.h>

enum {
    LARGE_BYTES = 4 << 20,
    FIRST_CHECK_SAMPLES = 16,
    CHECK_GROWTH = 8, /* later checks notice pages that have become huge */
    MAX_LAG_MS = 1000,
    MAX_RESIDENT_PAGES = 2 << 20,
    PAUSE_FACTOR = 100, /* so that checks take at most 1% of the time */
};

struct check_schedule {
    uint64_t samples, next_check;
};

static bool is_cheap_to_walk(int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid), *text = NULL;
    const char *resident = g_file_get_contents(path, &text, NULL, NULL) ? strchr(text, ' ') : NULL;
    return resident && g_ascii_strtoull(resident, NULL, 10) <= MAX_RESIDENT_PAGES;
}

static void add_smaps_line(struct mp_page_size_row *row, char *line)
{
    static const char *const transparent[] = {"AnonHugePages", "ShmemPmdMapped", "FilePmdMapped",
                                              NULL};
    char *colon = strchr(line, ':');
    if (!colon)
        return;
    *colon = '\0';
    uint64_t bytes = g_ascii_strtoull(colon + 1, NULL, 10) * 1024;
    bool is_reserved = g_str_has_suffix(line, "_Hugetlb"); /* which Rss leaves out */
    if (is_reserved || g_str_equal(line, "Rss"))
        row->resident_bytes += bytes;
    if (is_reserved || g_strv_contains(transparent, line))
        row->huge_bytes += bytes;
}

static void read_mapping(int32_t pid, uint64_t address, struct mp_page_size_row *row)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/smaps", pid), *line = NULL;
    FILE *smaps = fopen(path, "re");
    if (!smaps)
        return;
    bool inside = false;
    for (size_t capacity = 0; getline(&line, &capacity, smaps) > 0;) {
        char *rest;
        uint64_t start = g_ascii_strtoull(line, &rest, 16);
        if (*rest == '-' && start > address)
            break;
        if (*rest == '-')
            inside = address < g_ascii_strtoull(rest + 1, NULL, 16);
        else if (inside)
            add_smaps_line(row, line);
    }
    fclose(smaps);
}

static struct check_schedule *schedule_for(GHashTable *schedules, uint32_t object_id)
{
    struct check_schedule *schedule = g_hash_table_lookup(schedules, GUINT_TO_POINTER(object_id));
    if (!schedule) {
        schedule = g_new(struct check_schedule, 1);
        *schedule = (struct check_schedule){.next_check = FIRST_CHECK_SAMPLES};
        g_hash_table_insert(schedules, GUINT_TO_POINTER(object_id), schedule);
    }
    return schedule;
}

/* Small blocks count too, where there are so many that their mapping is large. */
static bool is_in_large_data(const struct mp_tracked_process *process,
                             const struct mp_sample_row *sample)
{
    if (sample->global.module_id)
        return sample->global.address >= LARGE_BYTES / 2;
    const struct mp_range *range = mp_ranges_find(process->space.regions, sample->access.address);
    const struct mp_mapped_region *region = range ? range->value : NULL;
    return (sample->block_id && sample->offset >= LARGE_BYTES / 2) ||
           (region && range->end - range->start >= LARGE_BYTES &&
            (region->kind == MP_MEMORY_HEAP || region->kind == MP_MEMORY_ANON) &&
            !mp_ranges_find(process->thread_areas, sample->access.address));
}

void mp_page_sizes_note(struct mp_tracked_process *process, const struct mp_sample_row *sample)
{
    struct mp_tracker *tracker = process->tracker;
    int32_t pid = process->handles.local_pid;
    if (sample->first_touch || !pid || !is_in_large_data(process, sample))
        return;
    struct check_schedule *schedule = schedule_for(tracker->page_size_schedules, sample->object_id);
    if (++schedule->samples < schedule->next_check)
        return;
    uint64_t now_ns = mp_now_ns();
    if (now_ns < tracker->page_sizes_paused_until_ns ||
        now_ns - sample->time_ns > MP_MILLISECONDS(MAX_LAG_MS))
        return;

    struct mp_page_size_row row = {.object_id = sample->global.module_id ? 0 : sample->object_id,
                                   .module_id = sample->global.module_id};
    if (is_cheap_to_walk(pid))
        read_mapping(pid, sample->access.address, &row);
    if (row.resident_bytes >= LARGE_BYTES / 2 && mp_process_handles_are_current(&process->handles))
        mp_writer_page_size(tracker->writer, &row);
    schedule->next_check = schedule->samples * CHECK_GROWTH;
    tracker->page_sizes_paused_until_ns = now_ns + (mp_now_ns() - now_ns) * PAUSE_FACTOR;
}
