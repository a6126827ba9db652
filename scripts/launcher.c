/* launcher.c: the tarball's bin/memprof. A program names its loader by an absolute path, so one
 * that can be moved needs another to start it. This is static, so LD_PRELOAD does not act on it. */
#include "memprof_launcher.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *join(const char *first, const char *second)
{
    char *joined;
    if (asprintf(&joined, "%s%s", first, second) < 0)
        err(1, NULL);
    return joined;
}

int main(int argc, char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self || setenv(MP_ENV_LAUNCHER, self, 1) != 0)
        err(1, "cannot find its own folder; mount /proc");
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "LD_", strlen("LD_")) == 0)
            *entry = join(MP_ENV_HELD_PREFIX, *entry);
    }
    *strrchr(self, '/') = '\0';
    char *loader = join(self, "/../libexec/memprof/ld.so");
    /* $ORIGIN, since the folder's own name may hold a colon. */
    const char *first[] = {loader, "--library-path", "$ORIGIN",
                           join(self, "/../libexec/memprof/memprof")};
    enum { FIRST_COUNT = sizeof first / sizeof *first };
    char *words[FIRST_COUNT + argc + 1];
    memcpy(words, first, sizeof first);
    memcpy(words + FIRST_COUNT, argv + (argc > 0), (size_t)(argc + (argc == 0)) * sizeof *argv);
    execv(loader, words);
    err(1, "keep the unpacked folder whole, and link to bin/memprof; cannot run %s", loader);
}
