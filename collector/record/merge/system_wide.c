#include "record/merge/system_wide.h"

#include "record/merge/pid_router.h"
#include "util/search.h"

enum { WATERMARK_MARGIN_NS = 1000 * 1000 };

struct waiting_record {
    const struct mp_wrapped_perf *wrapped;
    struct mp_chunk *last_of; /* the chunk to free after this record, or NULL */
    uint64_t time_ns;
};

struct mp_system_wide_merge {
    struct mp_merge_context *context;
    struct mp_pid_router *router;
    GArray *waiting;
    uint64_t first_round_ns; /* the samplers start then, but switches are reported earlier */
};

struct mp_system_wide_merge *mp_system_wide_merge_open(struct mp_merge_context *context)
{
    struct mp_system_wide_merge *merge = g_new(struct mp_system_wide_merge, 1);
    *merge = (struct mp_system_wide_merge){
        .context = context,
        .router = mp_pid_router_open_live(context->tracker),
        .waiting = g_array_new(FALSE, FALSE, sizeof(struct waiting_record))};
    return merge;
}

void mp_system_wide_merge_add(struct mp_system_wide_merge *merge, struct mp_chunk *chunk)
{
    /* Times never fall within a chunk, so that its last record is applied last. */
    struct waiting_record entry = {0};
    for (size_t offset = 0; offset < chunk->bytes;) {
        entry.wrapped = (const void *)(chunk->data + offset);
        offset += entry.wrapped->header.words * sizeof(uint64_t);
        entry.last_of = offset == chunk->bytes ? chunk : NULL;
        entry.time_ns = MAX(entry.time_ns, MIN(entry.wrapped->header.stamp, chunk->time_ns));
        g_array_append_val(merge->waiting, entry);
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct waiting_record *a = left, *b = right;
    return MP_COMPARE(a->time_ns, b->time_ns);
}

static void apply(struct mp_system_wide_merge *merge, const struct mp_wrapped_perf *wrapped)
{
    struct mp_perf_record record;
    const struct mp_event *event = mp_wrapped_perf_parse(wrapped, merge->context->plan, &record);
    if (!event)
        return;
    if (mp_is_about_switches(event->role, &record))
        mp_pid_router_feed_switch(merge->router, event->role, &record,
                                  merge->context->paused || record.time_ns < merge->first_round_ns);
    else if (record.kind != MP_PERF_SAMPLE || record.pid >= 0) /* -1: at the end of an exit */
        mp_pid_router_feed(merge->router, event->role, &record);
}

static void apply_until(struct mp_system_wide_merge *merge, uint64_t until_ns)
{
    g_array_sort(merge->waiting, compare_times); /* stable */
    guint done = 0;
    for (; done < merge->waiting->len; done++) {
        const struct waiting_record *entry =
            &g_array_index(merge->waiting, struct waiting_record, done);
        if (entry->time_ns > until_ns)
            break;
        apply(merge, entry->wrapped);
        merge->context->consumed_bytes += entry->last_of ? entry->last_of->bytes : 0;
        g_free(entry->last_of);
    }
    g_array_remove_range(merge->waiting, 0, done);
}

void mp_system_wide_merge_advance(struct mp_system_wide_merge *merge)
{
    uint64_t now_ns = merge->context->clock.latest.ns;
    if (!merge->first_round_ns)
        merge->first_round_ns = now_ns;
    apply_until(merge, now_ns - WATERMARK_MARGIN_NS);
}

void mp_system_wide_merge_close(struct mp_system_wide_merge *merge)
{
    apply_until(merge, UINT64_MAX);
    mp_pid_router_close(merge->router, merge->context->clock.latest.ns);
    g_array_unref(merge->waiting);
    g_free(merge);
}
