#include "record/output_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

char *mp_output_name_for(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    /* A login shell's name begins with a dash, which would read as an option. */
    const char *plain = name + strspn(name, "-.");
    return g_strconcat(*plain ? plain : "capture", ".memprof", NULL);
}

static const char *mpi_rank(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",   "PMI_RANK",
                                            "MV2_COMM_WORLD_RANK",  "PALS_RANKID", "SLURM_PROCID"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *rank = g_getenv(variables[i]);
        if (rank && *rank && !rank[strspn(rank, "0123456789")])
            return rank;
    }
    return "0";
}

char *mp_output_name_expand(const char *pattern, pid_t pid)
{
    GString *name = g_string_new(NULL);
    for (const char *next = pattern; *next; next++) {
        bool is_field = next[0] == '%' && next[1] && strchr("hpr%", next[1]);
        next += is_field;
        if (is_field && *next == 'h')
            g_string_append(name, g_get_host_name());
        else if (is_field && *next == 'p')
            g_string_append_printf(name, "%d", pid);
        else if (is_field && *next == 'r')
            g_string_append(name, mpi_rank());
        else
            g_string_append_c(name, *next);
    }
    return g_string_free(name, FALSE);
}

char *mp_output_name_numbered(const char *path, unsigned number)
{
    if (number == 1)
        return g_strdup(path);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.'),
               *extension = dot && dot != name ? dot : strchr(name, '\0');
    return g_strdup_printf("%.*s-%u%s", (int)(extension - path), path, number, extension);
}
