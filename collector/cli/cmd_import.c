/* cmd_import.c: memprof import. */
#include "cli/command.h"
#include "cli/progress.h"
#include "record/import/import.h"
#include "util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The records must be sorted, so a stream is first copied to a temporary file. */
static GMappedFile *copy_stream(int fd, const char *name, struct mp_error *err)
{
    struct mp_spool spool = {0};
    char buffer[64 * 1024];
    ssize_t count = 0;
    while (!spool.error && (count = read(fd, buffer, sizeof buffer)) > 0)
        mp_spool_append(&spool, buffer, count);
    int read_error = count < 0 ? errno : 0;
    GMappedFile *contents = mp_spool_finish(&spool, name, err);
    if (contents && read_error) {
        g_clear_pointer(&contents, g_mapped_file_unref);
        mp_fail(err, NULL, "cannot read %s: %s", name, g_strerror(read_error));
    }
    return contents;
}

static bool is_same_file(const struct stat *input, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == input->st_dev &&
           other.st_ino == input->st_ino;
}

static bool check_input(int fd, const struct mp_import_request *request, struct stat *status,
                        struct mp_error *err)
{
    if (fd < 0 || fstat(fd, status) != 0)
        return mp_fail(err, errno == EACCES ? "only its owner can read what perf wrote" : NULL,
                       "cannot open %s: %s", request->name, g_strerror(errno));
    if (S_ISDIR(status->st_mode))
        return mp_fail(err, "give a perf.data file, recorded without --threads or --kcore",
                       "%s is a directory", request->name);
    if (S_ISCHR(status->st_mode))
        return mp_fail(err, "give a perf.data file, or pipe 'perf record -o -' into 'import -'",
                       "%s is a terminal or device", request->name);
    if (is_same_file(status, request->output))
        return mp_fail(err, "give -o another name", "%s is the input itself", request->output);
    /* Now, rather than after a pipe has been drained. */
    if (!request->overwrite && access(request->output, F_OK) == 0)
        return mp_fail(err, "give -o another name, or add --force", "%s already exists",
                       request->output);
    return true;
}

static GMappedFile *map_input(int fd, const struct mp_import_request *request, struct mp_error *err)
{
    struct stat status = {0};
    if (!check_input(fd, request, &status, err))
        return NULL;
    if (!S_ISREG(status.st_mode))
        return copy_stream(fd, request->name, err);
    g_autoptr(GError) error = NULL;
    GMappedFile *input = g_mapped_file_new_from_fd(fd, FALSE, &error);
    if (!input)
        mp_fail(err, NULL, "cannot read %s: %s", request->name, error->message);
    return input;
}

static int import_file(const char *path, const char *output, bool overwrite)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct mp_progress progress;
    struct mp_import_request request = {
        .name = is_stdin ? "standard input" : path,
        .output = output,
        .overwrite = overwrite,
        .progress = mp_progress_update,
        .context = &progress,
    };
    struct mp_error err;
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GMappedFile) input = map_input(fd, &request, &err);
    if (fd >= 0)
        close(fd);
    if (!input)
        return mp_cli_fail(&err);
    request.bytes = g_mapped_file_get_contents(input);
    request.size = g_mapped_file_get_length(input);

    struct mp_import_result result;
    mp_progress_start(&progress, "importing");
    bool imported = mp_import(&request, &result, &err);
    mp_progress_finish(&progress);
    if (!imported)
        return mp_cli_fail(&err);
    if (*result.damage)
        mp_cli_say("%s %s, so the import is partial", request.name, result.damage);
    if (result.samples != result.recorded_samples)
        mp_cli_say("perf varied its period, so its %s samples were resampled to one period",
                   mp_spell_count(result.recorded_samples).text);
    mp_cli_say("imported %s %s sample%s; see 'memprof report %s'",
               mp_spell_count(result.samples).text, result.source, result.samples == 1 ? "" : "s",
               output);
    return 0;
}

int mp_cli_import(int argc, char **argv)
{
    g_autofree char *output = NULL;
    gboolean force = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "the capture to write", "FILE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, "replace FILE if it exists", NULL},
        {0},
    };
    GOptionContext *context = mp_cli_new_context(
        "PERF_DATA -o FILE", "Turns a recording made by perf into a capture.\n\n"
                             "  perf mem record ./app && memprof import perf.data -o app.memprof\n"
                             "  perf record -d -e page-faults -o - ./app | memprof import - -o "
                             "app.memprof");
    if (!mp_cli_parse(context, entries, &argc, &argv))
        return MP_EXIT_USAGE;
    if (argc != 2)
        return mp_cli_misuse("give one perf.data file, or - for standard input");
    if (!output)
        return mp_cli_misuse("name the capture to write with -o FILE");
    return import_file(argv[1], output, force);
}
