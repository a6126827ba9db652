/* procfs.h: facts about running processes. Ids are those of the collector's PID namespace, unless
 * they are called inner. A process may end at any moment, so any call may fail; none reports an
 * error. The caller owns each result. May be called from any thread. */
#pragma once

#include "memprof_wire.h"
#include "util/credentials.h"

#include <glib.h>
#include <stdbool.h>

struct mp_process_status {
    pid_t parent;
    struct mp_usage usage;
    struct mp_usage reaped_usage; /* of the children that it has waited for, and theirs */
    uint64_t age_ns;
    bool has_memory; /* false once it is exiting */
};
bool mp_procfs_status(pid_t pid, struct mp_process_status *status);
bool mp_procfs_is_running(pid_t pid); /* false for a zombie too */
bool mp_procfs_has_exited(pid_t pid); /* with all its threads */
bool mp_procfs_is_thread(pid_t id);   /* other than a process's first */
/* Its effective user and groups. */
bool mp_procfs_identity(pid_t pid, struct mp_credentials *identity);
/* Fills in the name, the command and the CPU time so far. */
void mp_procfs_describe(pid_t pid, struct mp_hello *hello);

/* Descriptors for the files of a running process in /proc. */
struct mp_process_handles {
    int executable_fd, maps_fd, memory_fd; /* -1 where there is none */
    int32_t local_pid;                     /* in the collector's namespace; 0 where not known */
};
struct mp_process_handles mp_procfs_open_handles(pid_t pid, const struct mp_credentials *who);
/* False after exec or exit, when local_pid stands for another address space than the handles. */
bool mp_process_handles_are_current(const struct mp_process_handles *handles);
void mp_process_handles_close(struct mp_process_handles *handles);

/* What the kernel has charged to this process's own limit on locked memory, for perf rings. */
uint64_t mp_procfs_own_pinned_bytes(void);
/* The CPU time of the whole machine since it started. */
bool mp_procfs_machine_usage(struct mp_usage *usage);

/* Both return arrays of pid_t. */
GArray *mp_procfs_processes(void);
GArray *mp_procfs_threads(pid_t pid);
/* False if tid is not a thread of pid. name has room for MP_NAME_BYTES. */
bool mp_procfs_thread_name(pid_t pid, pid_t tid, char *name);
bool mp_procfs_thread_user_ns(pid_t pid, pid_t tid, uint64_t *user_ns);
/* These convert between a thread's id in its own namespace and in ours. 0 if there is none. */
pid_t mp_procfs_inner_tid(pid_t pid, pid_t tid);
pid_t mp_procfs_outer_tid(pid_t pid, pid_t inner_tid);

/* The processes whose list of mappings holds this text. */
GArray *mp_procfs_find_mapping(const char *text);
