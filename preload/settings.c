#include "settings.h"

#include "linkmap.h"
#include "string_buffer.h"
#include "sys.h"

#include <unistd.h>

/* Points at the argument count on the first stack. libc may not have set environ yet. */
extern void *const mp_first_stack MP_SYMBOL(__libc_stack_end);

struct mp_settings mp_settings;

static const char *initial_getenv(const char *name)
{
    return mp_environment_get(mp_settings.environment, name, "");
}

/* Makes the path absolute, because the program may change directory. Empty if it does not fit. */
static void copy_path(char *buffer, size_t size, const char *path)
{
    bool fits = true;
    if (path[0] != '/')
        fits = MP_SYS(getcwd, buffer, size) > 0 && mp_string_append(buffer, size, "/");
    if (!fits || !mp_string_append(buffer, size, path))
        buffer[0] = '\0';
}

static void read_socket(struct mp_settings *settings)
{
    const char *tree = initial_getenv(MP_ENV_TREE);
    const char *path = *tree ? tree : initial_getenv("MEMPROF_SOCKET");
    settings->may_start_collector = !*tree && strcmp(initial_getenv("MEMPROF_AUTOSTART"), "0") != 0;
    if (*path) {
        copy_path(settings->socket, sizeof settings->socket, path);
        return;
    }
    mp_string_append(settings->socket, sizeof settings->socket, MP_DEFAULT_SOCKET_PREFIX);
    mp_string_append_number(settings->socket, sizeof settings->socket,
                            (uint32_t)MP_SYS(geteuid, 0));
    mp_string_append(settings->socket, sizeof settings->socket, MP_DEFAULT_SOCKET_SUFFIX);
}

static void read_command(struct mp_settings *settings, char **arguments)
{
    const char *slash = arguments[0] ? strrchr(arguments[0], '/') : NULL;
    settings->is_memprof = arguments[0] && strcmp(slash ? slash + 1 : arguments[0], "memprof") == 0;
    for (char **argument = arguments; *argument; argument++) {
        if (argument != arguments)
            mp_string_append(settings->command, sizeof settings->command, " ");
        if (!mp_string_append(settings->command, sizeof settings->command, *argument))
            break;
    }
}

void mp_settings_read(void)
{
    struct mp_settings *settings = &mp_settings;
    uintptr_t *first_stack = mp_first_stack;
    char **arguments = (char **)(first_stack + 1);
    settings->environment = arguments + first_stack[0] + 1;
    read_command(settings, arguments);
    read_socket(settings);
    mp_string_append(settings->source, sizeof settings->source, initial_getenv("MEMPROF_SOURCE"));
    settings->stream_transport = strcmp(initial_getenv("MEMPROF_TRANSPORT"), "stream") == 0;
    const struct link_map *self = mp_linkmap_self();
    if (self)
        copy_path(settings->library, sizeof settings->library, self->l_name);
}

void mp_settings_find_filter(void)
{
    static char status[4096];
    mp_sys_read_file("/proc/self/status", status, sizeof status);
    mp_settings.under_filter = !strstr(status, "\nSeccomp:\t0");
}
