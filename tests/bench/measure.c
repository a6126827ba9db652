#include "measure.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 1800 };

struct child {
    pid_t pid;
    int64_t start_us;
    char *line;
    const char *log;
};

static struct child running_daemon;

static _Noreturn void become(char **words, const char *log)
{
    for (; strchr(*words, '='); words++)
        putenv(*words);
    dup2(open("output", O_WRONLY | O_CREAT | O_TRUNC, 0600), STDOUT_FILENO);
    dup2(open(log, O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    alarm(TIME_LIMIT_S);
    execvp(words[0], words);
    perror(words[0]);
    _exit(127);
}

/* Takes over line. */
static struct child launch(char *line, const char *log)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, NULL))
        g_error("cannot split '%s'", line);
    struct child child = {.start_us = g_get_monotonic_time(), .line = line, .log = log};
    if ((child.pid = fork()) < 0)
        g_error("cannot start '%s': %s", line, g_strerror(errno));
    if (child.pid == 0)
        become(words, log);
    return child;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / G_USEC_PER_SEC;
}

static struct cost await(struct child child)
{
    int status = -1;
    struct rusage usage = {0};
    wait4(child.pid, &status, 0, &usage);
    struct cost cost = {.wall_s =
                            (double)(g_get_monotonic_time() - child.start_us) / G_USEC_PER_SEC,
                        .cpu_s = seconds(usage.ru_utime) + seconds(usage.ru_stime),
                        .peak_bytes = (double)usage.ru_maxrss * 1024};
    if (status != 0) {
        g_autofree char *errors = NULL;
        g_file_get_contents(child.log, &errors, NULL, NULL);
        fprintf(stderr, "bench: '%s' failed:\n%s", child.line, errors ? errors : "");
        exit(1);
    }
    char first[64] = "";
    FILE *output = fopen("output", "re");
    if (output && fgets(first, sizeof first, output))
        cost.printed = g_ascii_strtod(first, NULL);
    if (output)
        fclose(output);
    g_free(child.line);
    return cost;
}

struct cost measure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return await(launch(line, "errors"));
}

void start_daemon(const char *options)
{
    running_daemon = launch(
        g_strdup_printf("build/memprof collect --socket socket --force -o " CAPTURE " %s", options),
        "daemon-errors");
    measure("sh -c 'for try in $(seq 500); do build/memprof ctl status --socket socket && exit; "
            "sleep 0.01; done; cat daemon-errors >&2; exit 1'");
}

double daemon_cpu_s(void)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(running_daemon.pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

struct cost stop_daemon(void)
{
    kill(running_daemon.pid, SIGTERM);
    return await(running_daemon);
}

double query(const char *sql)
{
    sqlite3 *capture = NULL;
    sqlite3_stmt *statement = NULL;
    if (sqlite3_open_v2(CAPTURE, &capture, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(capture, sql, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        g_error("%s: %s", sql, sqlite3_errmsg(capture));
    double value = sqlite3_column_double(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(capture);
    return value;
}

double file_bytes(const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    return (double)status.st_size;
}

static int compare(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

/* How many of the sorted values lie beyond each end of the median's interval. Each value falls
 * below the true median as a coin does, so this adds up the binomial's tail. */
static int values_beyond_interval(int count)
{
    double chance = pow(0.5, count), tail = chance;
    for (int beyond = 0;; beyond++) {
        chance *= (double)(count - beyond) / (beyond + 1);
        tail += chance;
        if (tail > 0.025 || beyond + 1 >= count / 2)
            return beyond;
    }
}

struct spread spread_of(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    int beyond = values_beyond_interval(count);
    return (struct spread){.median = (values[(count - 1) / 2] + values[count / 2]) / 2,
                           .least = values[0],
                           .most = values[count - 1],
                           .low = values[beyond],
                           .high = values[count - 1 - beyond]};
}

bool is_selected(const struct settings *settings, const char *name)
{
    if (!settings->only)
        return true;
    g_auto(GStrv) names = g_strsplit_set(settings->only, ", ", -1);
    return g_strv_contains((const char *const *)names, name);
}
