/* cmd_doctor.c: memprof doctor. */
#include "cli/command.h"
#include "record/source/host.h"
#include "record/source/source.h"
#include "util/units.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { UNKNOWN_SETTING = -100 };

struct checkup {
    struct {
        bool works;
        struct mp_plan plan;
        struct mp_error cause;
    } sources[MP_SOURCE_COUNT];
    long paranoid, shared_locked_kib;
    bool has_seccomp_filter;
};

static void examine(const struct mp_host *host, void *result)
{
    struct checkup *checkup = result;
    for (size_t i = 0; i < MP_SOURCE_COUNT; i++)
        checkup->sources[i].works = mp_source_try(host, mp_sources[i], &checkup->sources[i].plan,
                                                  &checkup->sources[i].cause);
    checkup->paranoid = mp_host_setting(host, "perf_event_paranoid", UNKNOWN_SETTING);
    checkup->shared_locked_kib =
        mp_host_setting(host, "perf_event_mlock_kb", 0) * sysconf(_SC_NPROCESSORS_ONLN);
    checkup->has_seccomp_filter = host->has_seccomp_filter;
}

static void print_row(const char *source, const char *works, const char *prefix, const char *text)
{
    printf("%-8s%-7s%s%s\n", source, works, prefix, text);
}

/* Returns the first that works, or NULL. */
static const char *print_sources(const struct checkup *checkup)
{
    const char *best = NULL;
    print_row("source", "works", "", "rate, or cause");
    for (size_t i = 0; i < MP_SOURCE_COUNT; i++) {
        const char *name = mp_sources[i]->name;
        const struct mp_plan *plan = &checkup->sources[i].plan;
        const struct mp_error *cause = &checkup->sources[i].cause;
        if (checkup->sources[i].works) {
            best = best ? best : name;
            print_row(name, "yes", "", plan->rate);
            for (size_t note = 0; note < plan->note_count; note++)
                print_row("", "", "note: ", plan->notes[note]);
        } else {
            print_row(name, "no", "", cause->message);
            if (cause->remedy)
                print_row("", "", "remedy: ", cause->remedy);
        }
    }
    return best;
}

static void print_locked_memory(const struct checkup *checkup)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    printf("%-21s", "locked memory");
    if (limit.rlim_cur == RLIM_INFINITY || checkup->paranoid == -1) {
        puts("no limit");
        return;
    }
    printf("%s per collector (ulimit -l) and %s per user, unless privileged\n",
           mp_spell_bytes(limit.rlim_cur).text,
           mp_spell_bytes((uint64_t)checkup->shared_locked_kib * 1024).text);
}

static void print_machine(const struct checkup *checkup)
{
    struct utsname system;
    if (uname(&system) == 0)
        printf("%-21s%s %s\n", "kernel", system.release, system.machine);
    if (checkup->paranoid != UNKNOWN_SETTING)
        printf("%-21s%ld\n", "perf_event_paranoid", checkup->paranoid);
    printf("%-21s%s\n", "seccomp filter", checkup->has_seccomp_filter ? "yes" : "no");
    print_locked_memory(checkup);
}

int mp_cli_doctor(int argc, char **argv)
{
    GOptionContext *context = g_option_context_new(NULL);
    g_option_context_set_summary(context, "Tries each sample source as this user, and gives the "
                                          "cause and remedy for any that fails.\n\n"
                                          "  memprof doctor");
    if (!mp_cli_parse(context, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 1)
        return mp_cli_misuse("doctor", "unexpected argument '%s'", argv[1]);

    g_autofree struct checkup *checkup = g_new0(struct checkup, 1);
    struct mp_error err;
    if (!mp_host_probe(examine, checkup, sizeof *checkup, &err))
        return mp_cli_fail(MP_EXIT_FAILURE, &err);
    const char *best = print_sources(checkup);
    putchar('\n');
    print_machine(checkup);
    if (best)
        printf("\nmemprof will use %s.\n", best);
    else
        puts("\nNo source works here.");
    return best ? 0 : MP_EXIT_FAILURE;
}
