#include "util/parallel.h"

#include "util/kernel_files.h"

#include <glib.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_CORES = 64, MOST_WAITING_TASKS = 1024 };

/* A reference-counted box, since a helper may wake long after the loop has ended. */
struct parallel_loop {
    mp_parallel_step *step;
    void *context;
    size_t count;
    atomic_size_t taken, finished;
    GAsyncQueue *done;
};

/* A container may run on every core, and yet have the time of only a few. */
static guint64 cores_in_quota(void)
{
    g_autofree char *text = mp_read_text("/sys/fs/cgroup", "cpu.max");
    char *rest = NULL;
    guint64 quota = text ? g_ascii_strtoull(text, &rest, 10) : 0;
    guint64 period = quota ? g_ascii_strtoull(rest, NULL, 10) : 0;
    return period ? (quota + period - 1) / period : MOST_CORES;
}

static void *count_cores(void *unused)
{
    (void)unused;
    cpu_set_t allowed;
    guint64 cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : MOST_CORES;
    cores = MIN(cores, cores_in_quota());
    g_autofree char *setting = g_strdup(g_getenv("MEMPROF_CORES"));
    if (setting && *g_strstrip(setting) &&
        !g_ascii_string_to_unsigned(setting, 10, 1, G_MAXUINT, &cores, NULL))
        g_printerr("memprof: MEMPROF_CORES is ignored; set it to a number from 1 up\n");
    return GUINT_TO_POINTER(MIN(cores, MOST_CORES));
}

unsigned mp_parallel_cores(void)
{
    static GOnce once = G_ONCE_INIT;
    return GPOINTER_TO_UINT(g_once(&once, count_cores, NULL));
}

static void clear_loop(void *loop)
{
    g_async_queue_unref(((struct parallel_loop *)loop)->done);
}

static void take_steps(struct parallel_loop *loop)
{
    for (size_t index; (index = loop->taken++) < loop->count;) {
        loop->step(loop->context, index);
        if (++loop->finished == loop->count)
            g_async_queue_push(loop->done, loop);
    }
}

static void help(void *loop, void *unused)
{
    (void)unused;
    take_steps(loop);
    g_atomic_rc_box_release_full(loop, clear_loop);
}

static void *open_pool(void *unused)
{
    (void)unused;
    int helpers = (int)mp_parallel_cores() - 1;
    g_thread_pool_set_max_unused_threads(MAX(helpers, g_thread_pool_get_max_unused_threads()));
    return helpers > 0 ? g_thread_pool_new(help, NULL, helpers, FALSE, NULL) : NULL;
}

void mp_parallel_for(size_t count, mp_parallel_step *step, void *context)
{
    static GOnce once = G_ONCE_INIT;
    if (count == 0)
        return;
    GThreadPool *pool = g_once(&once, open_pool, NULL);
    struct parallel_loop *loop = g_atomic_rc_box_new(struct parallel_loop);
    *loop = (struct parallel_loop){step, context, count, 0, 0, g_async_queue_new()};
    /* Tasks that still wait from earlier loops show that no helper is to be had. */
    size_t helpers = pool && g_thread_pool_unprocessed(pool) < MOST_WAITING_TASKS
                         ? MIN(count - 1, (size_t)g_thread_pool_get_max_threads(pool))
                         : 0;
    while (helpers-- > 0)
        g_thread_pool_push(pool, g_atomic_rc_box_acquire(loop), NULL);
    take_steps(loop);
    g_async_queue_pop(loop->done);
    g_atomic_rc_box_release_full(loop, clear_loop);
}
