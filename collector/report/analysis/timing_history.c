#include "report/analysis/timing_history.h"

#include "util/search.h"

#include <math.h>

/* Of the timing's own busy time: two traces of a hot loop, or the whole run of a minor load. */
static const double window_ns = 100e6;

struct timed_sums {
    double busy_ns, waiting_ns, queued_ns;
};

struct history_point {
    uint32_t thread_id;
    uint64_t time_ns;
    struct timed_sums sums; /* up to and including this point */
    struct mp_waiting_shares shares;
};

struct mp_timing_history {
    GArray *points; /* by thread and time, after one that is all zeros */
    struct mp_waiting_shares mean;
    double variance;
};

static int by_thread_and_time(const void *left, const void *right)
{
    const struct mp_timed_access *a = *(void *const *)left, *b = *(void *const *)right;
    return a->thread_id != b->thread_id ? MP_COMPARE(a->thread_id, b->thread_id)
                                        : MP_COMPARE(a->time_ns, b->time_ns);
}

static void add_up(GArray *points, const GPtrArray *parts)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy((GPtrArray *)parts, NULL, NULL);
    g_ptr_array_sort(sorted, by_thread_and_time);
    struct history_point point = {0};
    for (guint i = 0; i < sorted->len; i++) {
        const struct mp_timed_access *part = sorted->pdata[i];
        if (i == 0 || part->thread_id != point.thread_id || part->time_ns != point.time_ns)
            g_array_append_val(points, point);
        point.thread_id = part->thread_id;
        point.time_ns = part->time_ns;
        point.sums.busy_ns += part->busy_ns;
        point.sums.waiting_ns += part->waiting_ns;
        point.sums.queued_ns += part->queued_ns;
    }
    g_array_append_val(points, point);
}

static bool is_less_busy(const void *points, size_t index, const void *busy_ns)
{
    return ((const struct history_point *)points)[index].sums.busy_ns < *(const double *)busy_ns;
}

static struct timed_sums sums_at(const GArray *points, double busy_ns)
{
    size_t next = mp_count_before(points->data, points->len - 1, is_less_busy, &busy_ns);
    struct timed_sums to = g_array_index(points, struct history_point, next).sums;
    if (next == 0)
        return to;
    struct timed_sums from = g_array_index(points, struct history_point, next - 1).sums;
    double part = (busy_ns - from.busy_ns) / fmax(to.busy_ns - from.busy_ns, 1);
    return (struct timed_sums){busy_ns, from.waiting_ns + part * (to.waiting_ns - from.waiting_ns),
                               from.queued_ns + part * (to.queued_ns - from.queued_ns)};
}

/* What the thread lacks of a window is filled with the mean of all threads. */
static struct mp_waiting_shares shares_around(const struct mp_timing_history *history,
                                              double busy_ns, double first_ns, double last_ns)
{
    double start_ns = fmax(fmin(busy_ns - window_ns / 2, last_ns - window_ns), first_ns);
    struct timed_sums from = sums_at(history->points, start_ns);
    struct timed_sums to = sums_at(history->points, fmin(start_ns + window_ns, last_ns));
    double lacking_ns = window_ns - (to.busy_ns - from.busy_ns);
    return (struct mp_waiting_shares){
        (float)((to.waiting_ns - from.waiting_ns + lacking_ns * history->mean.waiting) / window_ns),
        (float)((to.queued_ns - from.queued_ns + lacking_ns * history->mean.queued) / window_ns)};
}

static void find_shares(struct mp_timing_history *history)
{
    struct history_point *points = (void *)history->points->data;
    double squares = 0, steps = 0;
    for (size_t first = 1, end = 1; first < history->points->len; first = end) {
        while (end < history->points->len && points[end].thread_id == points[first].thread_id)
            end++;
        for (size_t i = first, compared = first; i < end; i++) {
            points[i].shares =
                shares_around(history, points[i].sums.busy_ns, points[first - 1].sums.busy_ns,
                              points[end - 1].sums.busy_ns);
            if (points[i].sums.busy_ns - points[compared].sums.busy_ns < window_ns)
                continue;
            squares += pow(points[i].shares.waiting - points[compared].shares.waiting, 2);
            steps++;
            compared = i;
        }
    }
    /* A difference doubles the variance, and a window's mean of two traces has halved it. */
    history->variance = squares / fmax(steps, 1);
}

const struct mp_timing_history *mp_timing_history_new(struct mp_query *query,
                                                      const GPtrArray *parts)
{
    double busy_ns = 0;
    for (guint i = 0; i < parts->len; i++)
        busy_ns += ((const struct mp_timed_access *)parts->pdata[i])->busy_ns;
    if (busy_ns <= window_ns)
        return NULL;
    struct mp_timing_history *history = MP_QUERY_NEW0(query, struct mp_timing_history, 1);
    history->points = mp_query_new_array(query, sizeof(struct history_point));
    add_up(history->points, parts);
    struct timed_sums all = sums_at(history->points, busy_ns);
    history->mean = (struct mp_waiting_shares){(float)(all.waiting_ns / busy_ns),
                                               (float)(all.queued_ns / busy_ns)};
    find_shares(history);
    return history;
}

static bool is_before_sample(const void *points, size_t index, const void *key)
{
    const struct history_point *point = (const struct history_point *)points + index;
    const struct mp_sample *sample = key;
    return point->thread_id != sample->thread->id ? point->thread_id < sample->thread->id
                                                  : point->time_ns <= sample->time_ns;
}

struct mp_waiting_shares mp_timing_history_near(const struct mp_timing_history *history,
                                                const struct mp_sample *sample)
{
    const struct history_point *points = &g_array_index(history->points, struct history_point, 1);
    size_t count = history->points->len - 1;
    size_t next = mp_count_before(points, count, is_before_sample, sample);
    if (next > 0 && points[next - 1].thread_id == sample->thread->id)
        return points[next - 1].shares;
    return next < count && points[next].thread_id == sample->thread->id ? points[next].shares
                                                                        : history->mean;
}

double mp_timing_history_variance(const struct mp_timing_history *history)
{
    return history->variance;
}
