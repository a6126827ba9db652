/* hook_shell.c: system and popen, which start their shell without passing the exec hooks. */
#include "exec/environment.h"
#include "real_functions.h"

struct shell_call {
    const char *mode; /* of popen */
    FILE *stream;
    int status;
};

static void call_system(const char *command, void *call)
{
    ((struct shell_call *)call)->status = mp_real()->system(command);
}

static void call_popen(const char *command, void *context)
{
    struct shell_call *call = context;
    call->stream = mp_real()->popen(command, call->mode);
}

MP_EXPORT int system(const char *command)
{
    struct shell_call call = {0};
    mp_environment_run_shell(command, call_system, &call);
    return call.status;
}

MP_EXPORT FILE *popen(const char *command, const char *mode)
{
    struct shell_call call = {.mode = mode};
    mp_environment_run_shell(command, call_popen, &call);
    return call.stream;
}
