#include "record/import/spool.h"

#include "util/disk.h"

#include <errno.h>
#include <unistd.h>

static bool make_file(struct mp_spool *spool)
{
    if (spool->file || spool->error)
        return !spool->error;
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "memprof-import-XXXXXX", NULL);
    int fd = g_mkstemp(path);
    spool->file = fd >= 0 ? fdopen(fd, "w+") : NULL;
    spool->error = spool->file ? 0 : errno;
    if (fd >= 0)
        unlink(path);
    return !spool->error;
}

void mp_spool_append(struct mp_spool *spool, const void *bytes, size_t size)
{
    if (make_file(spool) && fwrite(bytes, 1, size, spool->file) != size)
        spool->error = errno;
    spool->size += size;
}

GMappedFile *mp_spool_finish(struct mp_spool *spool, const char *name, struct mp_error *err)
{
    if (make_file(spool) && fflush(spool->file) != 0)
        spool->error = errno;
    g_autoptr(GError) error = NULL;
    GMappedFile *contents =
        spool->error ? NULL : g_mapped_file_new_from_fd(fileno(spool->file), FALSE, &error);
    g_clear_pointer(&spool->file, fclose);
    if (spool->error == EFBIG)
        mp_fail_to_write(err, "a temporary file", EFBIG);
    else if (spool->error)
        mp_fail(err, "set TMPDIR to a folder with room", "cannot keep a copy of %s in %s: %s", name,
                g_get_tmp_dir(), g_strerror(spool->error));
    else if (!contents)
        mp_fail(err, NULL, "cannot read %s: %s", name, error->message);
    return contents;
}
