// Installs seccomp filters in each way, and then works or runs the rest of its arguments.

// build: -O1 -g -pthread -Wl,-z,now
#include "scenario.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ON(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), RETURN(verdict)
#define ALLOW(name) ON(SYS_##name, SECCOMP_RET_ALLOW)
#define PROGRAM(rules) (&(struct sock_fprog){sizeof(rules) / sizeof *(rules), rules})

static struct sock_filter little_else[] = {LOAD_CALL,
                                           ALLOW(write),
                                           ALLOW(brk),
                                           ALLOW(mmap),
                                           ALLOW(munmap),
                                           ALLOW(madvise),
                                           ALLOW(clock_gettime),
                                           ALLOW(exit_group),
                                           ALLOW(mprotect),
                                           RETURN(SECCOMP_RET_KILL_PROCESS)};

static void install(const struct sock_fprog *filter, unsigned flags)
{
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter) == 0);
}

static void punish(unsigned call, unsigned verdict)
{
    struct sock_filter rules[] = {LOAD_CALL, ON(call, verdict), RETURN(SECCOMP_RET_ALLOW)};
    install(PROGRAM(rules), 0);
}

static void work_confined(void)
{
    churn(100000);
    leave_evidence();
}

static void by_prctl(void)
{
    churn(1);
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, PROGRAM(little_else)) == 0);
    work_confined();
}

static void by_call(void)
{
    churn(1);
    install(PROGRAM(little_else), 0);
    work_confined();
}

static _Atomic int busy_threads;

static void *stay_busy(void *unused)
{
    churn(1);
    for (busy_threads++;;) {
        void *volatile block = malloc(24);
        free(block);
    }
    return unused;
}

static void in_all_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        MUST(pthread_create(&thread, NULL, stay_busy, NULL) == 0);
    while (busy_threads < 2)
        spin(20000);
    install(PROGRAM(little_else), SECCOMP_FILTER_FLAG_TSYNC);
    leave_evidence();
}

// Leaves read, write and exit, and on x86 takes the cycle counter away.
static void strictly(void)
{
    leave_evidence();
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        puts("a filter is installed already");
    for (int i = 0; i < 3000000; i++) {
        void *volatile block = malloc(24);
        free(block);
    }
    puts("done");
    syscall(SYS_exit, 0);
}

// What libseccomp does to learn the kernel's features, and then filters that the kernel refuses.
static void probe(void)
{
    unsigned action = SECCOMP_RET_LOG;
    MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) == -1 && errno == EINVAL);
    MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, NULL) == -1 &&
         errno == EFAULT);
    MUST(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == -1 && errno == EFAULT);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) == -1 && errno == EFAULT);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){0}) == -1 &&
         errno == EINVAL);
    leave_evidence();
}

static void run_the_rest(void)
{
    MUST(execvp(extra_arguments[0], extra_arguments) == 0);
}

static void refuse_perf(void)
{
    punish(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
    run_the_rest();
}

static void kill_on_perf(void)
{
    punish(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS);
    run_the_rest();
}

static void kill_on_sockets(void)
{
    punish(SYS_socket, SECCOMP_RET_KILL_PROCESS);
    run_the_rest();
}

static void start_shell_without_sockets(void)
{
    leave_evidence();
    punish(SYS_socket, SECCOMP_RET_KILL_PROCESS);
    MUST(system("echo a shell runs") == 0);
}

static void *leave_evidence_in_thread(void *unused)
{
    leave_evidence();
    return unused;
}

static void work_in_thread(void)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, leave_evidence_in_thread, NULL) == 0);
    MUST(pthread_join(thread, NULL) == 0);
}

static void in_vfork_child(void)
{
    pid_t child = vfork();
    if (child == 0) {
        punish(SYS_socket, SECCOMP_RET_KILL_PROCESS);
        execlp("true", "true", NULL);
        _exit(1);
    }
    await_success(child);
    work_in_thread();
}

SCENARIOS({"by-prctl", by_prctl}, {"by-call", by_call}, {"in-all-threads", in_all_threads},
          {"strictly", strictly}, {"probe", probe}, {"refuse-perf", refuse_perf},
          {"kill-on-perf", kill_on_perf}, {"kill-on-sockets", kill_on_sockets},
          {"shell-without-sockets", start_shell_without_sockets},
          {"in-vfork-child", in_vfork_child}, {"not-at-all", work_in_thread})
