/* switch_counts.c: adds up context switches by thread and stack as they happen, so that a capture
 * does not grow with their number. */
#include "record/track/tracked_process.h"

struct switch_total {
    uint64_t key;
    struct mp_switch_row row;
};

static struct mp_switch_row *total_for(struct mp_tracked_thread *thread, uint32_t stack_id)
{
    GHashTable *totals = thread->process->tracker->switch_totals;
    /* GLib may hash only the lower half. */
    uint64_t key = (uint64_t)thread->row.id << 32 | (uint32_t)(stack_id + thread->row.id * 40503);
    struct switch_total *total = g_hash_table_lookup(totals, &key);
    if (!total) {
        total = g_new(struct switch_total, 1);
        *total = (struct switch_total){key, {.thread_id = thread->row.id, .stack_id = stack_id}};
        g_hash_table_add(totals, total);
    }
    return &total->row;
}

void mp_switch_counts_flush(struct mp_tracker *tracker)
{
    GHashTableIter totals;
    g_hash_table_iter_init(&totals, tracker->switch_totals);
    for (void *total; g_hash_table_iter_next(&totals, &total, NULL);)
        mp_writer_switches(tracker->writer, &((struct switch_total *)total)->row);
    g_hash_table_remove_all(tracker->switch_totals);
}

static uint32_t placeholder_stack(const struct mp_tracked_thread *thread, const char *name)
{
    struct mp_writer *writer = thread->process->tracker->writer;
    struct mp_place place = mp_writer_label(writer, "[scheduler]", name, 0);
    return mp_writer_stack(writer, &place, 1, true);
}

/* Only some switches come with a copy of the stack, but all give their instruction. An earlier copy
 * cannot supply the callers, even at the same stack pointer: two callers may have frames of the
 * same size. */
static uint32_t stack_at_switch(struct mp_tracked_thread *thread)
{
    const struct mp_schedule *schedule = &thread->schedule;
    if (schedule->stack_id || !schedule->ip)
        return schedule->stack_id;
    return mp_process_stack(thread->process, &schedule->ip, 1, false, NULL);
}

static uint64_t time_in_state(const struct mp_tracked_thread *thread, uint64_t now_ns)
{
    const struct mp_schedule *schedule = &thread->schedule;
    uint64_t since_ns = MAX(schedule->since_ns, thread->row.start_ns);
    return schedule->state == MP_SWITCHES_LOST ? 0 : now_ns - MIN(since_ns, now_ns);
}

static void leave_cpu(struct mp_tracked_thread *thread, bool preempted, uint64_t time_ns)
{
    struct mp_schedule *schedule = &thread->schedule;
    uint32_t stack_id = thread->process->tracker->plan->switches == MP_SWITCHES_WITH_STACKS
                            ? stack_at_switch(thread)
                            : schedule->sampled_stack_id;
    schedule->waiting_stack_id =
        stack_id ? stack_id : placeholder_stack(thread, "[no stack sampled]");
    struct mp_switch_row *total = total_for(thread, schedule->waiting_stack_id);
    total->voluntary += !preempted;
    total->preempted += preempted;
    total->estimated += !schedule->stack_id;
    if (schedule->state != MP_OFF_CPU)
        total->cpu_ns += time_in_state(thread, time_ns);
    /* What ran before this wait says nothing about the next. */
    if (!preempted)
        schedule->sampled_stack_id = 0;
}

static void end_wait(struct mp_tracked_thread *thread, uint64_t time_ns)
{
    if (thread->schedule.state == MP_OFF_CPU && thread->schedule.waiting_stack_id)
        total_for(thread, thread->schedule.waiting_stack_id)->wait_ns +=
            time_in_state(thread, time_ns);
}

static void note_switch(struct mp_tracked_thread *thread, const struct mp_perf_record *record)
{
    struct mp_schedule *schedule = &thread->schedule;
    bool out = record->context_switch.out;
    if (schedule->is_paused)
        schedule->waiting_stack_id = 0;
    else if (out)
        leave_cpu(thread, record->context_switch.preempted, record->time_ns);
    else
        end_wait(thread, record->time_ns);
    schedule->state = out ? MP_OFF_CPU : MP_ON_CPU;
    schedule->since_ns = record->time_ns;
    schedule->ip = schedule->stack_id = 0;
}

void mp_thread_switch(struct mp_tracked_thread *thread, uint32_t role,
                      const struct mp_perf_record *record, bool is_paused)
{
    struct mp_schedule *schedule = &thread->schedule;
    schedule->is_paused = is_paused;
    thread->process->jit.now_ns = record->time_ns;
    if (record->kind == MP_PERF_SWITCH) {
        note_switch(thread, record);
    } else if (record->kind == MP_PERF_LOST) {
        schedule->state = MP_SWITCHES_LOST;
        schedule->ip = schedule->stack_id = 0;
    } else if (role == MP_ROLE_SWITCH_SITES) {
        schedule->ip = record->sample.registers.value[MP_PC];
    } else if (!is_paused) {
        schedule->stack_id = mp_thread_stack(thread, &record->sample);
    }
}

void mp_switch_counts_end_thread(struct mp_tracked_thread *thread, uint64_t time_ns)
{
    struct mp_schedule *schedule = &thread->schedule;
    if (thread->process->tracker->plan->switches == MP_SWITCHES_OFF || schedule->is_paused)
        return;
    end_wait(thread, time_ns);
    bool never_left = schedule->state == MP_NOT_YET_SEEN && schedule->sampled_stack_id;
    if (schedule->state == MP_ON_CPU || never_left)
        total_for(thread, placeholder_stack(thread, "[end of the thread or the recording]"))
            ->cpu_ns += time_in_state(thread, time_ns);
}
