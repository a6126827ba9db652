#include "record/ingest/family_cpu_time.h"

#include "util/procfs.h"

struct family_member {
    pid_t pid, parent;
    struct mp_usage usage; /* at the opening */
};

static bool read_member(pid_t pid, struct family_member *member)
{
    struct mp_process_status status;
    if (!mp_procfs_status(pid, &status))
        return false;
    *member = (struct family_member){pid,
                                     status.parent,
                                     {status.usage.user_ns + status.reaped_usage.user_ns,
                                      status.usage.system_ns + status.reaped_usage.system_ns}};
    return true;
}

/* The process comes first, and then those of its descendants that are older than the recording. */
GArray *mp_family_cpu_time_open(pid_t pid)
{
    g_autoptr(GArray) pids = mp_procfs_processes();
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(struct family_member));
    GArray *members = g_array_new(false, false, sizeof(struct family_member));
    for (guint i = 0; i < pids->len; i++) {
        struct family_member member;
        if (read_member(g_array_index(pids, pid_t, i), &member))
            g_array_append_val(member.pid == pid ? members : others, member);
    }
    for (guint next = 0; next < members->len; next++) {
        for (guint i = 0; i < others->len; i++) {
            const struct family_member *other = &g_array_index(others, struct family_member, i);
            if (other->parent == g_array_index(members, struct family_member, next).pid)
                g_array_append_val(members, *other);
        }
    }
    return members;
}

void mp_family_cpu_time_read(const GArray *family, struct mp_usage *usage)
{
    const struct family_member *members = (const struct family_member *)family->data;
    struct family_member now, descendant;
    if (family->len == 0 || !read_member(members[0].pid, &now))
        return;
    /* Subtract the time from before the recording: the process's own, and that of each older
     * descendant that has ended since, which the kernel has added to it. */
    for (guint i = 0; i < family->len; i++) {
        if (i > 0 && read_member(members[i].pid, &descendant))
            continue;
        now.usage.user_ns -= MIN(now.usage.user_ns, members[i].usage.user_ns);
        now.usage.system_ns -= MIN(now.usage.system_ns, members[i].usage.system_ns);
    }
    *usage = now.usage;
}
