/* foreign_children.c: keeps this library from the programs whose loader would fail on it. */
#include "exec/exec_calls.h"
#include "exec/preload_list.h"
#include "linkmap.h"
#include "string_buffer.h"
#include "try/next_functions.h"

static int forward_without_library(struct mp_exec_call *call, char *const environment[],
                                   size_t count, size_t place)
{
    const char *list = mp_environment_value(environment[place], MP_ENV_PRELOAD);
    const char *library = mp_linkmap_self()->l_name;
    size_t bytes = mp_preload_list_bytes(list, library);
    if (bytes > MP_MAX_PRELOAD_BYTES || count * sizeof *environment > MP_SMALL_COPY_BYTES)
        return mp_exec_forward(call, environment);
    char entry[bytes], *copy[count + 1];
    mp_preload_list_write(entry, bytes, list, library, false);
    memcpy(copy, environment, sizeof copy);
    copy[place] = entry;
    if (!entry[sizeof MP_ENV_PRELOAD])
        memcpy(copy + place, environment + place + 1, (count - place) * sizeof *copy);
    return mp_exec_forward(call, copy);
}

int mp_exec_handle(struct mp_exec_call *call, char *const environment[])
{
    mp_next();
    size_t count = 0, place = SIZE_MAX;
    for (; environment && environment[count]; count++)
        place = mp_environment_value(environment[count], MP_ENV_PRELOAD) ? count : place;
    return place < count && mp_exec_judge(call)
               ? forward_without_library(call, environment, count, place)
               : mp_exec_forward(call, environment);
}
