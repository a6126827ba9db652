#include "record/write/late_names.h"

#include "binary/symbol/perf_map.h"
#include "capture/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MISSING "the code that %s generated has no names"

enum { VERSION_SHIFT = 47, PROCESS_SHIFT = 50, PROCESS_MASK = (1 << 13) - 1 };

uint64_t mp_late_key(struct mp_late_code code)
{
    return (code.address & ((UINT64_C(1) << VERSION_SHIFT) - 1)) |
           (uint64_t)code.version << VERSION_SHIFT |
           (uint64_t)(code.process_id & PROCESS_MASK) << PROCESS_SHIFT;
}

static struct mp_late_code unpack(uint64_t key)
{
    return (struct mp_late_code){key & ((UINT64_C(1) << VERSION_SHIFT) - 1),
                                 key >> PROCESS_SHIFT & PROCESS_MASK,
                                 key >> VERSION_SHIFT & MP_LATE_NEVER};
}

char *mp_late_missing_warning(const char *process, const char *hint)
{
    return g_strdup_printf(MISSING "; %s. 'memprof symbolize --perf-map' adds a map afterwards",
                           process,
                           hint ? hint
                                : "have it write /tmp/perf-PID.map, as node does with "
                                  "--perf-basic-prof");
}

char *mp_late_limit_warning(const char *process)
{
    return g_strdup_printf("the perf map of %s was written after its code ran: code that was "
                           "discarded by then has no name or, rarely, that of its successor",
                           process);
}

struct late_job {
    const struct mp_profile *profile;
    const char *path;
    struct mp_perf_map *map;
    GHashTable *unnamed; /* struct mp_location, by its address */
    GHashTable *all;     /* the addresses of the named locations too */
    struct mp_error *err;
};

static void list_locations(struct late_job *job)
{
    const struct mp_profile *profile = job->profile;
    for (guint i = 0; i < profile->locations->len; i++) {
        struct mp_location *location = &g_array_index(profile->locations, struct mp_location, i);
        const struct mp_function *function = location->frames->function;
        if (!function->module || strcmp(function->module->path, MP_GENERATED_MODULE) != 0)
            continue;
        g_hash_table_add(job->all, GSIZE_TO_POINTER(location->address));
        if (!function->named)
            g_hash_table_insert(job->unnamed, GSIZE_TO_POINTER(location->address), location);
    }
}

/* NULL unless the map may name the location. */
static const struct mp_generated *name_of(const struct late_job *job, uint64_t key)
{
    struct mp_late_code next = unpack(key);
    if (next.version++ == MP_LATE_NEVER ||
        g_hash_table_contains(job->all, GSIZE_TO_POINTER(mp_late_key(next))))
        return NULL;
    return mp_perf_map_find(job->map, next.address);
}

/* The N of a file called perf-N.map; 0 for any other. */
static int64_t pid_in_name(const char *path)
{
    const char *name = basename(path);
    char *end = NULL;
    int64_t pid =
        g_str_has_prefix(name, "perf-") ? g_ascii_strtoll(name + strlen("perf-"), &end, 10) : 0;
    return end && strcmp(end, ".map") == 0 ? pid : 0;
}

/* The one process whose code the map covers, among those with the pid in its name. */
static const struct mp_process *find_process(const struct late_job *job)
{
    bool is_covered[PROCESS_MASK + 1] = {0}, has_pid = false;
    g_autoptr(GList) keys = g_hash_table_get_keys(job->unnamed);
    for (const GList *key = keys; key; key = key->next)
        is_covered[unpack(GPOINTER_TO_SIZE(key->data)).process_id] |=
            name_of(job, GPOINTER_TO_SIZE(key->data)) != NULL;
    int64_t pid = pid_in_name(job->path);
    const struct mp_process *found = NULL;
    for (guint i = 0; i < job->profile->processes->len; i++) {
        const struct mp_process *process =
            &g_array_index(job->profile->processes, struct mp_process, i);
        has_pid |= process->pid == pid;
        if ((pid && process->pid != pid) || !is_covered[process->id & PROCESS_MASK])
            continue;
        if (found && found->pid != process->pid) {
            mp_fail(job->err, "call it perf-PID.map, with the pid of the one that wrote it",
                    "%s fits both process %d and process %d", job->path, found->pid, process->pid);
            return NULL;
        }
        found = process; /* after an exec, the map is the last program's */
    }
    if (pid && !has_pid)
        mp_fail(job->err, "give the map of the recorded run; in a container, rename it",
                "%s is named for process %" PRId64 ", which is not in the capture", job->path, pid);
    else if (!found)
        mp_fail(job->err, "unless it was added already, it is from another run or process",
                "%s covers none of the capture's unnamed code", job->path);
    return found;
}

static void replace_warning(const struct mp_profile *profile, const struct mp_process *process,
                            struct mp_rows *rows)
{
    g_autofree char *missing = g_strdup_printf(MISSING, process->name);
    g_autofree char *limit = mp_late_limit_warning(process->name);
    for (guint i = 0; i < profile->warnings->len; i++) {
        if (g_str_has_prefix(profile->warnings->pdata[i], missing))
            mp_rows_add(rows, MP_ROW_DELETE_WARNING,
                        mp_rows_text(rows, profile->warnings->pdata[i]));
    }
    mp_rows_add(rows, MP_ROW_WARNING, mp_rows_text(rows, limit));
}

static void add_names(const struct late_job *job, const struct mp_process *process,
                      struct mp_symbol_ids *ids, struct mp_rows *rows,
                      struct mp_late_result *result)
{
    g_autoptr(GArray) frames = g_array_new(false, true, sizeof(struct mp_source_frame));
    struct mp_source_frame *frame = (void *)g_array_set_size(frames, 1)->data;
    g_autoptr(GList) locations = g_hash_table_get_values(job->unnamed);
    for (const GList *item = locations; item; item = item->next) {
        const struct mp_location *location = item->data;
        if (unpack(location->address).process_id != (process->id & PROCESS_MASK))
            continue;
        const struct mp_generated *function = name_of(job, location->address);
        ++*(function ? &result->named : &result->unnamed);
        if (!function)
            continue;
        frame->function = function->name;
        mp_rows_add(rows, MP_ROW_DELETE_FRAMES, location->id);
        mp_symbol_ids_add_frames(ids, rows, location->id, location->frames->function->module->id,
                                 frames, true);
    }
    replace_warning(job->profile, process, rows);
}

static bool read_map(struct late_job *job)
{
    struct mp_credentials self = mp_credentials_self();
    int fd = mp_credentials_open(&self, job->path);
    if (fd < 0)
        return mp_fail(job->err, "--perf-map takes a regular file, such as /tmp/perf-PID.map",
                       "cannot read %s: %s", job->path, g_strerror(errno));
    job->map = mp_perf_map_read_whole(fd);
    if (!mp_perf_map_is_empty(job->map))
        return true;
    return mp_perf_map_first_bad_line(job->map)
               ? mp_fail(job->err, "each line must be 'START SIZE name', in hexadecimal",
                         "%s is not a perf map", job->path)
               : mp_fail(job->err, "a run time that is killed may not write its map",
                         "%s lists no code", job->path);
}

bool mp_late_names_add(const struct mp_profile *profile, const char *path,
                       struct mp_symbol_ids *ids, struct mp_rows *rows,
                       struct mp_late_result *result, struct mp_error *err)
{
    g_autoptr(GHashTable) unnamed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) all = g_hash_table_new(NULL, NULL);
    struct late_job job = {profile, path, .unnamed = unnamed, .all = all, .err = err};
    list_locations(&job);
    const struct mp_process *process = NULL;
    if (read_map(&job) && (process = find_process(&job))) {
        result->first_bad_line = mp_perf_map_first_bad_line(job.map);
        add_names(&job, process, ids, rows, result);
    }
    mp_perf_map_close(job.map);
    return process != NULL;
}
