#include "record/track/tracked_process.h"

static void describe_plan(struct mp_writer *writer, const struct mp_plan *plan)
{
    mp_writer_meta_text(writer, "source", plan->source->name);
    mp_writer_meta_text(writer, "source_meaning", plan->source->meaning);
    mp_writer_meta_text(writer, "sample_kind", mp_sample_kind_name(plan->source->kind));
    mp_writer_meta_text(writer, "rate", plan->rate);
    if (plan->frequency_hz)
        mp_writer_meta_number(writer, "frequency_hz", (int64_t)plan->frequency_hz);
    if (plan->period)
        mp_writer_meta_number(writer, "period", (int64_t)plan->period);
    if (plan->fault_period)
        mp_writer_meta_number(writer, "fault_period", (int64_t)plan->fault_period);
    if (plan->switches != MP_SWITCHES_OFF)
        mp_writer_meta_text(writer, "switch_stacks",
                            plan->switches == MP_SWITCHES_WITH_STACKS ? "copied" : "nearest");
    for (size_t i = 0; i < plan->note_count; i++)
        mp_writer_warn(writer, "%s", plan->notes[i]);
}

struct mp_tracker *mp_tracker_open(struct mp_writer *writer, const struct mp_plan *plan,
                                   uint64_t max_memory_bytes)
{
    struct mp_tracker *tracker = g_new(struct mp_tracker, 1);
    *tracker = (struct mp_tracker){
        .writer = writer,
        .plan = plan,
        .max_memory_bytes = max_memory_bytes,
        .modules = mp_modules_open(writer),
        .page_nodes = mp_page_nodes_open(writer, ""),
        .page_size_schedules = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .kernel_names = plan->sees_kernel ? mp_kernel_names_open("/proc/kallsyms") : NULL,
        .switch_totals = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .curve = mp_typical_curve,
        .costs = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                       g_free),
        .kernel = mp_region_new(MP_MEMORY_KERNEL, g_strdup("[kernel]"), 0),
        .unmapped = mp_region_new(MP_MEMORY_UNMAPPED, g_strdup("[unknown mapping]"), 0),
        .allocator = mp_region_new(MP_MEMORY_ALLOCATOR, g_strdup("[inside the allocator]"), 0),
    };
    describe_plan(writer, plan);
    if (tracker->kernel_names && mp_kernel_names_are_hidden(tracker->kernel_names))
        mp_writer_warn(writer, "/proc/kallsyms hides its addresses, so kernel functions have no "
                               "names; record as root, or lower kernel.kptr_restrict");
    return tracker;
}

void mp_tracker_flush(struct mp_tracker *tracker)
{
    for (const GList *link = tracker->processes.head; link; link = link->next) {
        struct mp_tracked_process *process = link->data;
        mp_live_heap_flush(&process->heap, process->row.id);
    }
    mp_switch_counts_flush(tracker);
    if (tracker->counts_changed) {
        mp_writer_meta_number(tracker->writer, "own_samples", (int64_t)tracker->own_samples);
        mp_writer_meta_number(tracker->writer, "kernel_samples", (int64_t)tracker->kernel_samples);
    }
    tracker->counts_changed = false;
    mp_modules_free_idle(&tracker->modules);
}

void mp_tracker_count_own_samples(struct mp_tracker *tracker, uint64_t count)
{
    tracker->own_samples += count;
    tracker->counts_changed |= count > 0;
}

void mp_tracker_count_kernel_sample(struct mp_tracker *tracker)
{
    tracker->kernel_samples++;
    tracker->counts_changed = true;
}

void mp_tracker_restart_counts(struct mp_tracker *tracker)
{
    tracker->own_samples = tracker->kernel_samples = 0;
    tracker->counts_changed = true;
}

void mp_tracker_drop_small_blocks(struct mp_tracker *tracker, uint64_t min_block_bytes)
{
    tracker->min_block_bytes = min_block_bytes;
    for (const GList *link = tracker->processes.head; link; link = link->next) {
        struct mp_tracked_process *process = link->data;
        mp_live_heap_drop_small_blocks(&process->heap, min_block_bytes);
        process->lost.any_dropped = true;
    }
}

void mp_tracker_close(struct mp_tracker *tracker)
{
    mp_tracker_flush(tracker);
    g_hash_table_destroy(tracker->modules.by_file);
    mp_page_nodes_close(tracker->page_nodes);
    g_hash_table_destroy(tracker->page_size_schedules);
    mp_kernel_names_close(tracker->kernel_names);
    g_hash_table_destroy(tracker->switch_totals);
    g_hash_table_destroy(tracker->costs);
    mp_region_release(tracker->kernel);
    mp_region_release(tracker->unmapped);
    mp_region_release(tracker->allocator);
    g_free(tracker);
}
