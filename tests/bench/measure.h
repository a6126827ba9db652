/* measure.h: runs commands for the benchmark, in a scratch folder. Any failure ends the benchmark.
 * Command lines are split as a shell would, and leading NAME=VALUE words set the environment. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define FORMATTED(index) __attribute__((format(printf, index, (index) + 1)))
#define MIB (1024.0 * 1024.0)

/* The capture that record and the daemon write. */
#define CAPTURE "bench.memprof"
/* Put before a command, to have the running daemon record it. */
#define PRELOADED "LD_PRELOAD=./build/libmemprof.so MEMPROF_SOCKET=socket "
#define MEMPROF_RUN "build/memprof run -q --force -o " CAPTURE " "

struct settings {
    int rounds, workload_rounds, peer_rounds;
    gboolean without_peers, with_dhat, large;
    char *only;
};

struct cost {
    double wall_s, peak_bytes;
    double cpu_s;   /* includes each process that the command waited for, such as the collector */
    double printed; /* the number that the command's output began with */
};

struct cost measure(const char *format, ...) FORMATTED(1);

void start_daemon(const char *options);
double daemon_cpu_s(void);
/* Its whole life, up to the finished capture. */
struct cost stop_daemon(void);

double query(const char *sql);
double file_bytes(const char *path);

struct spread {
    double median, least, most;
    /* Holds the true median with a probability of 95% or more, whatever the distribution. Under six
     * values cannot give that, and it is then their range. */
    double low, high;
};
/* Sorts the values. */
struct spread spread_of(double *values, int count);

void bench_workloads(const struct settings *settings);
void bench_limits(const struct settings *settings);
void bench_debug_info(const struct settings *settings);
void bench_waiting(const struct settings *settings);
void bench_advice(const struct settings *settings);
void bench_try(const struct settings *settings);
bool is_selected(const struct settings *settings, const char *name);
