/* The folders in /sys are made up, so that the kernel is asked even on a machine with one node. */
#include "../../scratch_dir.h"
#include "record/track/page_nodes.h"
#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static struct mp_writer *writer;
static struct mp_page_nodes *nodes;
static struct mp_process_handles handles;
static int resident = 1;

static void aim_at(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    handles = (struct mp_process_handles){-1, -1, open(path, O_RDONLY | O_CLOEXEC), pid};
}

static void open_machine(const char *node_folders)
{
    scratch_shell("mkdir -p sys/devices/system/node sys/devices/system/memory && "
                  "cd sys/devices/system && echo 1000 > memory/block_size_bytes && "
                  "cd node && mkdir -p %s",
                  node_folders);
    writer = scratch_writer("out");
    nodes = mp_page_nodes_open(writer, ".");
    aim_at(getpid());
}

static void finish(void)
{
    mp_page_nodes_close(nodes);
    scratch_finish(writer);
}

static struct mp_sample_row sample_at(const void *address)
{
    static uint32_t thread_id;
    return (struct mp_sample_row){
        .time_ns = mp_now_ns(), .thread_id = ++thread_id, .access.address = (uintptr_t)address};
}

static int32_t find(struct mp_sample_row sample)
{
    return mp_page_nodes_find(nodes, &handles, &sample);
}

/* A busy machine may hold the test up until its sample is too old. */
static bool finds_resident_page(void)
{
    for (int attempt = 0; attempt < 10; attempt++) {
        if (find(sample_at(&resident)) >= 0)
            return true;
    }
    return false;
}

static void need_move_pages(void)
{
    if (syscall(SYS_move_pages, 0, 0UL, NULL, NULL, NULL, 0) != 0)
        cr_skip_test("move_pages is not allowed here");
}

static void filter_move_pages(uint32_t action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_move_pages, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {G_N_ELEMENTS(code), code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        cr_skip_test("seccomp filters cannot be installed here");
}

TestSuite(page_nodes, .init = scratch_enter, .fini = scratch_leave);

Test(page_nodes, one_node_needs_no_call)
{
    open_machine("node3");
    filter_move_pages(SECCOMP_RET_KILL_PROCESS);
    cr_expect_eq(find(sample_at(&resident)), 3);
    handles.local_pid = 0;
    cr_expect_eq(find(sample_at(&resident)), -1, "the process may be another machine's");
    finish();
    assert_query("out", "SELECT count(*) FROM warning", "0");
}

Test(page_nodes, physical_address_decides_unless_two_nodes_claim_it)
{
    open_machine("node0/memory1 node0/memory2 node5/memory2 node5/memory3");
    const int32_t node_of_bank[] = {-1, 0, -1, 5, -1};
    for (size_t bank = 0; bank < G_N_ELEMENTS(node_of_bank); bank++) {
        struct mp_sample_row sample = sample_at(NULL);
        sample.access.physical_address = bank * 0x1000 + 8;
        cr_expect_eq(find(sample), node_of_bank[bank], "bank %zu", bank);
    }
    finish();
}

Test(page_nodes, kernel_is_asked_only_about_recent_samples_of_known_pages)
{
    need_move_pages();
    open_machine("node0 node1");
    cr_expect(finds_resident_page());
    struct mp_sample_row old = sample_at(&resident), vague = old;
    old.time_ns -= MP_MILLISECONDS(MP_PAGE_NODE_MAX_LAG_MS + 1);
    vague.access.resolution = MP_RESOLUTION_OBJECT;
    cr_expect_eq(find(old), -1);
    cr_expect_eq(find(vague), -1);
    cr_expect_eq(find(sample_at(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))), -1);
    finish();
    assert_query("out", "SELECT value > 0 FROM meta WHERE key = 'page_node_lag_ns'", "1");
}

Test(page_nodes, answer_about_another_address_space_is_discarded)
{
    need_move_pages();
    open_machine("node0 node1");
    pid_t child = fork();
    cr_assert_geq(child, 0, "cannot fork");
    if (child == 0)
        _exit(pause());
    aim_at(child);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    cr_assert_geq(handles.memory_fd, 0);
    handles.local_pid = getpid(); /* as if the pid had been reused */
    cr_expect_not(finds_resident_page());
    finish();
}

static void expect_warning_under_filter(uint32_t action)
{
    open_machine("node0 node1");
    filter_move_pages(action);
    cr_expect_not(finds_resident_page());
    finish();
    assert_query("out", "SELECT count(*) FROM warning WHERE text LIKE '%forbids move_pages%'", "1");
}

Test(page_nodes, filter_that_kills_costs_only_the_nodes)
{
    expect_warning_under_filter(SECCOMP_RET_KILL_PROCESS);
}

Test(page_nodes, filter_that_refuses_is_reported)
{
    expect_warning_under_filter(SECCOMP_RET_ERRNO | EPERM);
}

Test(page_nodes, filter_that_allows_changes_nothing)
{
    need_move_pages();
    open_machine("node0 node1");
    filter_move_pages(SECCOMP_RET_ALLOW);
    cr_expect(finds_resident_page());
    finish();
}
