/* cmd_doctor.c: memprof doctor. */
#include "cli/command.h"
#include "record/source/source.h"
#include "util/units.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { UNKNOWN_SETTING = -100 };

struct diagnosis {
    struct {
        bool works;
        struct mp_plan plan;
        struct mp_error cause;
    } sources[MP_MAX_SOURCES];
    long paranoid, shared_locked_kib;
    bool has_seccomp_filter;
};

static void diagnose(const struct mp_host *host, void *result)
{
    struct diagnosis *diagnosis = result;
    for (size_t i = 0; mp_source_at(i); i++)
        diagnosis->sources[i].works = mp_source_try(
            host, mp_source_at(i), &diagnosis->sources[i].plan, &diagnosis->sources[i].cause);
    diagnosis->paranoid = mp_host_setting(host, "perf_event_paranoid", UNKNOWN_SETTING);
    diagnosis->shared_locked_kib =
        mp_host_setting(host, "perf_event_mlock_kb", 0) * sysconf(_SC_NPROCESSORS_ONLN);
    diagnosis->has_seccomp_filter = host->has_seccomp_filter;
}

static void print_row(const char *source, const char *works, const char *prefix, const char *text)
{
    printf("%-8s%-7s%s%s\n", source, works, prefix, text);
}

/* Returns the first that works, or NULL. */
static const char *print_sources(const struct diagnosis *diagnosis)
{
    const char *best = NULL;
    print_row("source", "works", "", "rate, or cause");
    for (size_t i = 0; mp_source_at(i); i++) {
        const char *name = mp_source_at(i)->name;
        const struct mp_plan *plan = &diagnosis->sources[i].plan;
        const struct mp_error *cause = &diagnosis->sources[i].cause;
        if (diagnosis->sources[i].works) {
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

static void print_locked_memory(const struct diagnosis *diagnosis)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    printf("%-21s", "locked memory");
    if (limit.rlim_cur == RLIM_INFINITY || diagnosis->paranoid == -1) {
        puts("no limit");
        return;
    }
    printf("%s per collector (ulimit -l) and %s per user, unless privileged\n",
           mp_spell_bytes(limit.rlim_cur).text,
           mp_spell_bytes((uint64_t)diagnosis->shared_locked_kib * 1024).text);
}

static void print_machine(const struct diagnosis *diagnosis)
{
    struct utsname system;
    if (uname(&system) == 0)
        printf("%-21s%s %s\n", "kernel", system.release, system.machine);
    if (diagnosis->paranoid != UNKNOWN_SETTING)
        printf("%-21s%ld\n", "perf_event_paranoid", diagnosis->paranoid);
    printf("%-21s%s\n", "seccomp filter", diagnosis->has_seccomp_filter ? "yes" : "no");
    print_locked_memory(diagnosis);
}

int mp_cli_doctor(int argc, char **argv)
{
    GOptionContext *context =
        mp_cli_new_context(NULL, "Tries each sample source as this user, and gives the "
                                 "cause and remedy for any that fails.\n\n"
                                 "  memprof doctor");
    if (!mp_cli_parse(context, (GOptionEntry[]){{0}}, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc > 1)
        return mp_cli_misuse("unexpected argument '%s'", argv[1]);

    g_autofree struct diagnosis *diagnosis = g_new0(struct diagnosis, 1);
    struct mp_error err;
    if (!mp_host_probe(diagnose, diagnosis, sizeof *diagnosis, &err))
        return mp_cli_fail(&err);
    const char *best = print_sources(diagnosis);
    putchar('\n');
    print_machine(diagnosis);
    if (best)
        printf("\nmemprof will use %s.\n", best);
    else
        puts("\nNo source works here.");
    return best ? 0 : MP_EXIT_FAILURE;
}
