#include "cli/recording_options.h"

#include "cli/progress.h"
#include "cli/source_options.h"
#include "util/clock.h"
#include "util/units.h"

#include <pwd.h>
#include <string.h>

enum { LEAST_MEMORY_BYTES = 16 << 20 };

static bool admit_user(struct mp_collector_options *options, const char *user, struct mp_error *err)
{
    guint64 number = 0;
    const struct passwd *entry = NULL;
    if (!g_ascii_string_to_unsigned(user, 10, 0, UINT32_MAX - 1, &number, NULL) &&
        !(entry = getpwnam(user)))
        return mp_fail(err, "give a user's name or number", "there is no user '%s'", user);
    if (options->admitted_count == MP_MAX_ADMITTED_USERS)
        return mp_fail(err, NULL, "at most %d users can be admitted", MP_MAX_ADMITTED_USERS);
    options->admitted[options->admitted_count++] = entry ? entry->pw_uid : (uid_t)number;
    return true;
}

static bool is_at_least(uint64_t value, uint64_t least, const char *spelled, struct mp_error *err)
{
    return value >= least || mp_fail(err, NULL, "it must be at least %s", spelled);
}

static bool store_value(struct mp_session_options *session, const char *name, const char *value,
                        struct mp_error *err)
{
    struct mp_collector_options *options = &session->collector;
    if (strcmp(name, "--delay") == 0)
        return mp_parse_duration(value, &options->delay_ns, err);
    if (strcmp(name, "--duration") == 0)
        return mp_parse_duration(value, &options->duration_ns, err) &&
               is_at_least(options->duration_ns, MP_MILLISECONDS(1), "1ms", err);
    if (strcmp(name, "--max-size") == 0)
        return mp_parse_bytes(value, &options->max_file_bytes, err) &&
               is_at_least(options->max_file_bytes, 1, "1", err);
    if (strcmp(name, "--max-memory") == 0)
        return mp_parse_bytes(value, &options->max_memory_bytes, err) &&
               is_at_least(options->max_memory_bytes, LEAST_MEMORY_BYTES, "16M", err);
    if (strcmp(name, "--allow-user") == 0)
        return admit_user(options, value, err);
    options->paused |= strcmp(name, "--paused") == 0;
    session->overwrite |= strcmp(name, "--force") == 0;
    return true;
}

static gboolean parse_value(const char *name, const char *value, void *options, GError **error)
{
    struct mp_error err;
    if (store_value(options, name, value, &err))
        return TRUE;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s: %s%s%s", name, err.message,
                err.remedy ? "; " : "", err.remedy ? err.remedy : "");
    return FALSE;
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
    struct mp_progress *progress = context;
    if (!progress->label)
        mp_progress_start(progress, "naming code and data");
    if (done < total)
        mp_progress_update(progress, done, total);
    else
        mp_progress_finish(progress);
}

static void show_error(void *context, const struct mp_error *err)
{
    (void)context;
    mp_cli_ignore_write_signals();
    mp_cli_fail(err);
}

void mp_cli_add_recording_options(GOptionContext *context, struct mp_session_options *options)
{
    static struct mp_progress progress;
    *options = (struct mp_session_options){
        .source.name = mp_cli_getenv("MEMPROF_SOURCE"),
        .owns_process = true,
        .on_progress = mp_progress_is_possible() ? show_progress : NULL,
        .on_error = show_error,
        .context = &progress,
    };
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->output,
         "Write the capture here; %h is the host, %p the pid and %r the MPI rank", "FILE"},
        {"force", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, parse_value,
         "Replace FILE once the new capture is written", NULL},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &options->collector.socket_path, "Listen here",
         "PATH"},
        {"paused", 0, G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, parse_value,
         "Do not sample until 'memprof ctl start' or memprof_start()", NULL},
        {"delay", 0, 0, G_OPTION_ARG_CALLBACK, parse_value, "Start sampling after this long",
         "TIME"},
        {"duration", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Finish the capture after this long, counted from the end of --delay", "TIME"},
        {"max-size", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Finish the capture when it reaches this size", "SIZE"},
        {"max-memory", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Follow only large blocks rather than use more memory", "SIZE"},
        {"allow-user", 0, 0, G_OPTION_ARG_CALLBACK, parse_value,
         "Admit this user's programs too; may be repeated", "USER"},
        {0},
    };
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, options, NULL);
    g_option_group_add_entries(group, entries);
    g_option_context_set_main_group(context, group);
    g_option_context_add_group(context, mp_cli_source_options(&options->source));
}
