#include "util/credentials.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

static const struct mp_credentials nobody = {.uid = 65534, .gid = 65534};

static bool can_open(const struct mp_credentials *who, const char *path)
{
    int fd = mp_credentials_open(who, path);
    return fd >= 0 && close(fd) == 0;
}

Test(credentials, a_client_gets_no_way_through_the_root_of_another_users_process)
{
    if (geteuid() != 0)
        cr_skip_test("only root can act for another user");
    struct mp_credentials self = mp_credentials_self();
    g_autofree char *path = g_strdup_printf("/proc/%d/root/etc/passwd", getppid());
    cr_assert(can_open(&nobody, "/etc/passwd"));
    cr_assert_not(can_open(&nobody, path));
    cr_assert(can_open(&self, path), "root's own rights must come back");
}

Test(credentials, only_regular_files_are_opened)
{
    struct mp_credentials self = mp_credentials_self();
    cr_assert_not(can_open(&self, "/dev/null"));
    cr_assert_eq(errno, EINVAL);
}
