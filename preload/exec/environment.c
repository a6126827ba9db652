#include "exec/environment.h"

#include "current_thread.h"
#include "exec/preload_list.h"
#include "memprof_foreign.h"
#include "seccomp_filter.h"
#include "settings.h"
#include "string_buffer.h"
#include "sys.h"

#include <fcntl.h>
#include <paths.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRANSPORT "MEMPROF_TRANSPORT"

enum {
    MAX_COMMAND_BYTES = 128 << 10, /* the kernel's limit on one argument */
    ADDED_VARIABLES = 3,
};

static char tree_entry[sizeof MP_ENV_TREE + 1 + MP_SOCKET_PATH_BYTES];

struct environment_scan {
    size_t count;
    const char *preload; /* the value, or NULL */
    bool has_tree, has_transport;
};

static struct environment_scan scan_environment(char *const environment[])
{
    struct environment_scan scan = {0};
    for (; environment && environment[scan.count]; scan.count++) {
        const char *entry = environment[scan.count];
        const char *preload = mp_environment_value(entry, MP_ENV_PRELOAD);
        scan.preload = preload ? preload : scan.preload;
        scan.has_tree |= mp_environment_value(entry, MP_ENV_TREE) != NULL;
        scan.has_transport |= mp_environment_value(entry, TRANSPORT) != NULL;
    }
    return scan;
}

void mp_environment_prepare(void)
{
    mp_string_append(tree_entry, sizeof tree_entry, MP_ENV_TREE "=");
    mp_string_append(tree_entry, sizeof tree_entry, mp_settings.socket);
    struct environment_scan scan = scan_environment(environ);
    if (scan.has_tree || !environ)
        return;
    char **copy = mp_sys_map((scan.count + 2) * sizeof *copy, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!copy)
        return;
    memcpy(copy, environ, scan.count * sizeof *copy);
    copy[scan.count] = tree_entry;
    environ = copy;
}

/* If the library cannot load, it must be left out. The new program's loader would print an error,
 * or a seccomp filter would kill it. */
static bool library_can_load(void)
{
    if (mp_sys_forbidden())
        return !mp_sys_vfork_filtered() && mp_seccomp_filter_all_allow_library();
    return !strpbrk(mp_settings.library, ": ") &&
           MP_SYS(faccessat, AT_FDCWD, mp_settings.library, R_OK) == 0;
}

/* Large copies may use only the upper half of the stack, because the main thread's bounds are
 * rough. */
static bool fits_on_stack(size_t bytes)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    uintptr_t middle = mp_self.stack_start + (mp_self.stack_end - mp_self.stack_start) / 2;
    return bytes <= MP_SMALL_COPY_BYTES || (mp_thread_stack_holds(here) && here > middle + bytes);
}

int mp_environment_launch(char *const environment[], bool is_foreign,
                          int (*launch)(char *const environment[], void *context), void *context)
{
    struct environment_scan scan = scan_environment(environment);
    const char *list = scan.preload ? scan.preload : "";
    size_t preload_bytes = mp_preload_list_bytes(list, mp_settings.library);
    if (!tree_entry[0] || !mp_settings.library[0] ||
        !fits_on_stack(scan.count * sizeof *environment) || preload_bytes > MP_MAX_PRELOAD_BYTES)
        return launch(environment, context);

    bool with_library = !is_foreign && library_can_load();
    char preload[preload_bytes];
    mp_preload_list_write(preload, preload_bytes, list, mp_settings.library, with_library);
    bool lacks_tree = with_library && !scan.has_tree;
    bool lacks_transport = with_library && mp_settings.stream_transport && !scan.has_transport;
    if (strcmp(preload + sizeof MP_ENV_PRELOAD, list) == 0 && !lacks_tree && !lacks_transport)
        return launch(environment, context);

    const char *repaired[scan.count + ADDED_VARIABLES + 1];
    size_t count = 0;
    for (size_t i = 0; i < scan.count; i++) {
        if (!mp_environment_value(environment[i], MP_ENV_PRELOAD))
            repaired[count++] = environment[i];
    }
    if (preload[sizeof MP_ENV_PRELOAD])
        repaired[count++] = preload;
    if (lacks_tree)
        repaired[count++] = tree_entry;
    if (lacks_transport)
        repaired[count++] = TRANSPORT "=stream";
    repaired[count] = NULL;
    return launch((char *const *)repaired, context);
}

/* These two return the new length. If text is NULL they only measure. */
static size_t append(char *text, size_t length, const char *more)
{
    if (text)
        memcpy(text + length, more, strlen(more) + 1);
    return length + strlen(more);
}

static size_t append_quoted(char *text, size_t length, const char *word)
{
    length = append(text, length, " '");
    for (; *word; word++)
        length = append(text, length, *word == '\'' ? "'\\''" : (const char[]){*word, '\0'});
    return append(text, length, "'");
}

static bool is_our_variable(const char *entry)
{
    return mp_environment_value(entry, MP_ENV_PRELOAD) ||
           mp_environment_value(entry, MP_ENV_TREE) || mp_environment_value(entry, TRANSPORT);
}

/* The first shell starts without the library. This command makes it export our variables, and then
 * exec a second shell, which has the library. */
static size_t build_command(char *text, char *const environment[], const char *command)
{
    size_t length = append(text, 0, "export");
    for (; *environment; environment++) {
        if (is_our_variable(*environment))
            length = append_quoted(text, length, *environment);
    }
    length = append(text, length, "; exec " _PATH_BSHELL " -c --");
    return append(text, append_quoted(text, length, command), " sh");
}

/* A shell would try to load the library before any command could prevent it, so this has to change
 * environ itself. The exec hooks put the library back wherever it can load. */
static void remove_preload_from_environ(void)
{
    static char entry[MP_MAX_PRELOAD_BYTES];
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    for (char **place = environ; place && *place; place++) {
        const char *list = mp_environment_value(*place, MP_ENV_PRELOAD);
        if (list && strstr(list, strrchr(mp_settings.library, '/') + 1) &&
            strlen(*place) < sizeof entry && !atomic_flag_test_and_set(&is_taken)) {
            mp_preload_list_write(entry, sizeof entry, list, mp_settings.library, false);
            atomic_thread_fence(memory_order_release);
            *place = entry;
        }
    }
}

struct shell_launch {
    char *const *environment;
    const char *command;
    void (*run)(const char *command, void *context);
    void *context;
};

static int run_repaired(char *const environment[], void *context)
{
    const struct shell_launch *shell = context;
    bool needs_repair = environment != shell->environment;
    size_t bytes = needs_repair ? build_command(NULL, environment, shell->command) + 1 : 0;
    if (!needs_repair || bytes > MAX_COMMAND_BYTES || !fits_on_stack(bytes)) {
        shell->run(shell->command, shell->context);
        return 0;
    }
    char command[bytes];
    build_command(command, environment, shell->command);
    shell->run(command, shell->context);
    return 0;
}

void mp_environment_run_shell(const char *command, void (*run)(const char *command, void *context),
                              void *context)
{
    bool is_active = tree_entry[0] && mp_settings.library[0];
    bool can_load =
        is_active && library_can_load() && !mp_foreign_judge(mp_sys_call, AT_FDCWD, _PATH_BSHELL);
    if (is_active && !can_load)
        remove_preload_from_environ();
    struct shell_launch shell = {environ, command, run, context};
    if (can_load && command)
        mp_environment_launch(shell.environment, false, run_repaired, &shell);
    else
        run(command, context);
}
