/* Choosing a source on this machine, under real seccomp filters. */
#include "record/source/source.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void filter_perf_event_open(uint32_t action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof code[0], code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        cr_skip_test("seccomp filters cannot be installed here");
}

static void expect_signal_because(const char *cause)
{
    struct mp_plan plan;
    struct mp_error err;
    cr_assert(mp_plan_choose(&(struct mp_source_options){0}, &plan, &err), "%s", err.message);
    cr_expect_str_eq(plan.source->name, "signal");
    cr_expect(strstr(plan.notes[0], cause), "%s", plan.notes[0]);
    cr_expect(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD, "a child is left over");
}

Test(source_probe, outlives_a_filter_that_kills)
{
    filter_perf_event_open(SECCOMP_RET_KILL_PROCESS);
    expect_signal_because("seccomp filter kills");
}

Test(source_probe, gets_the_result_even_with_sigchld_ignored)
{
    filter_perf_event_open(SECCOMP_RET_ERRNO | EPERM);
    signal(SIGCHLD, SIG_IGN);
    expect_signal_because("seccomp filter refuses");
}
