// Does what its arguments say, in order, so that a test can act at any point between them. Each is
// a name from the table below, and for some ":" and a file or a number. No step allocates unless
// that is its purpose.

// build: -O1 -g -pthread
#include "hammer.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define UNUSED __attribute__((unused))

static uint64_t *block;
uint64_t global_table[HAMMER_WORDS];

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static NAMED void make_first(const char *argument UNUSED)
{
    MUST((block = malloc(HAMMER_BYTES)) != NULL);
}

static NAMED void make_second(const char *argument UNUSED)
{
    uintptr_t former = (uintptr_t)block;
    free(block);
    MUST((uintptr_t)(block = malloc(HAMMER_BYTES)) == former);
}

static void use(const char *argument UNUSED)
{
    hammer(block);
}

static void use_global(const char *argument UNUSED)
{
    hammer(global_table);
}

static void say(const char *file)
{
    MUST(close(open(file, O_WRONLY | O_CREAT, 0644)) == 0);
}

static void await(const char *file)
{
    while (access(file, F_OK) != 0)
        usleep(2000);
}

static void use_until(const char *file)
{
    while (access(file, F_OK) != 0)
        hammer(block ? block : global_table);
}

static NAMED void renew_until(const char *file)
{
    while (access(file, F_OK) != 0) {
        void *fresh = malloc(HAMMER_BYTES);
        hammer(fresh);
        free(fresh);
    }
}

static NAMED void flood(const char *count)
{
    for (long i = number(count); i > 0; i--) {
        void *volatile small = malloc(24);
        free(small);
    }
}

// Records of large blocks may use a reserve in the ring, which this fills too.
static NAMED void flood_large(const char *count)
{
    for (long i = number(count); i > 0; i--) {
        void *volatile large = malloc(HAMMER_BYTES);
        free(large);
    }
}

static NAMED void hoard(const char *count)
{
    static void *volatile latest;
    for (long i = number(count); i > 0; i--)
        latest = malloc(24);
}

static void touch_pages(const char *count)
{
    enum { PAGE = 4096 };
    static volatile char page[PAGE] __attribute__((aligned(PAGE)));
    for (long i = number(count); i > 0; i--) {
        page[0] = 1;
        MUST(madvise((void *)page, PAGE, MADV_DONTNEED) == 0);
    }
}

static pthread_barrier_t gate;

static void *work_briefly(void *argument UNUSED)
{
    static __thread uint64_t counter;
    pthread_barrier_wait(&gate);
    for (int64_t end = thread_cpu_ns() + 10000000; thread_cpu_ns() < end;)
        for (int i = 0; i < 20000; i++)
            __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
    pthread_barrier_wait(&gate);
    return NULL;
}

// They all exist before any of them works.
static void busy_threads(const char *count)
{
    static pthread_t threads[1024];
    pthread_barrier_init(&gate, NULL, number(count) + 1);
    for (long i = 0; i < number(count); i++)
        MUST(pthread_create(&threads[i], NULL, work_briefly, NULL) == 0);
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    for (long i = 0; i < number(count); i++)
        pthread_join(threads[i], NULL);
}

static void *sleep_for_ever(void *argument UNUSED)
{
    for (;;)
        pause();
    return NULL;
}

static void idle_threads(const char *count)
{
    pthread_t thread;
    for (long i = number(count); i > 0; i--)
        MUST(pthread_create(&thread, NULL, sleep_for_ever, NULL) == 0);
}

static void in_thread(void *(*routine)(void *), const char *argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, routine, (void *)argument) == 0 &&
         pthread_join(thread, NULL) == 0);
}

static void *call_use(void *argument)
{
    use(argument);
    return NULL;
}

static void thread_uses(const char *argument)
{
    in_thread(call_use, argument);
}

static void *call_use_until(void *file)
{
    use_until(file);
    return NULL;
}

static void thread_uses_until(const char *file)
{
    in_thread(call_use_until, file);
}

static void *allocate_once(void *argument UNUSED)
{
    flood("1");
    return NULL;
}

static void short_threads(const char *count)
{
    for (long i = number(count); i > 0; i--)
        in_thread(allocate_once, NULL);
}

static void short_processes(const char *count)
{
    for (long i = number(count); i > 0; i--) {
        pid_t child;
        MUST(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
        MUST(waitpid(child, NULL, 0) == child);
    }
}

static void fork_and_use(const char *argument UNUSED)
{
    pid_t child = fork();
    if (child == 0) {
        hammer(block);
        exit(0);
    }
    MUST(waitpid(child, NULL, 0) == child);
}

static void become(const char *user)
{
    MUST(setuid(number(user)) == 0);
}

static void use_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    MUST(plugin);
    ((void (*)(void))dlsym(plugin, "work_in_plugin"))();
}

// A stray write over the start of each shared mapping whose name holds this text.
static void scribble(const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t start = strtoul(line, &rest, 16);
        if (strstr(line, name) && strstr(line, " rw-s "))
            memset((void *)start, 0x55, 4096);
    }
    fclose(maps);
}

static void die(const char *signal_number)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    raise((int)number(signal_number));
}

// Prints how often this process, and its children, have slept since the last such step.
static void count_sleeps(const char *argument UNUSED)
{
    static long own_before, children_before;
    struct rusage own, children;
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &children);
    printf("%ld %ld\n", own.ru_nvcsw - own_before, children.ru_nvcsw - children_before);
    own_before = own.ru_nvcsw;
    children_before = children.ru_nvcsw;
}

static const struct {
    const char *name;
    void (*run)(const char *argument);
} steps[] = {
    {"make", make_first},
    {"remake", make_second},
    {"use", use},
    {"use-global", use_global},
    {"say", say},
    {"await", await},
    {"use-until", use_until},
    {"renew-until", renew_until},
    {"flood", flood},
    {"flood-large", flood_large},
    {"hoard", hoard},
    {"touch-pages", touch_pages},
    {"busy-threads", busy_threads},
    {"idle-threads", idle_threads},
    {"thread-uses", thread_uses},
    {"thread-uses-until", thread_uses_until},
    {"short-threads", short_threads},
    {"short-processes", short_processes},
    {"fork-and-use", fork_and_use},
    {"become", become},
    {"plugin", use_plugin},
    {"scribble", scribble},
    {"die", die},
    {"count-sleeps", count_sleeps},
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *argument = argv[i];
        const char *name = strsep(&argument, ":");
        size_t step = 0;
        while (strcmp(steps[step].name, name) != 0)
            MUST(++step < sizeof steps / sizeof *steps);
        steps[step].run(argument);
    }
    return 0;
}
