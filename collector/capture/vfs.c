#include "capture/vfs.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <sqlite3.h>

/* Stored after the system VFS's own data in each sqlite3_file. */
struct wrapped_methods {
    sqlite3_io_methods edited;
    const sqlite3_io_methods *original;
};

static sqlite3_vfs *system_vfs;
static sqlite3_vfs synced_vfs, unsynced_vfs;
static pthread_once_t registration = PTHREAD_ONCE_INIT;
static _Thread_local int write_error;

static int write_file(sqlite3_file *file, const void *bytes, int count, sqlite3_int64 offset)
{
    const struct wrapped_methods *methods = (const void *)file->pMethods;
    int status = methods->original->xWrite(file, bytes, count, offset);
    if (status != SQLITE_OK)
        write_error = errno;
    return status;
}

static int skip_sync(sqlite3_file *file G_GNUC_UNUSED, int flags G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *out_flags)
{
    int status = system_vfs->xOpen(system_vfs, name, file, flags, out_flags);
    if (status != SQLITE_OK)
        return status;
    struct wrapped_methods *methods = (void *)((char *)file + system_vfs->szOsFile);
    *methods = (struct wrapped_methods){*file->pMethods, file->pMethods};
    methods->edited.xWrite = write_file;
    if (vfs == &unsynced_vfs)
        methods->edited.xSync = skip_sync;
    file->pMethods = &methods->edited;
    return status;
}

static void register_both(void)
{
    system_vfs = sqlite3_vfs_find(NULL);
    synced_vfs = *system_vfs;
    synced_vfs.szOsFile += sizeof(struct wrapped_methods);
    synced_vfs.xOpen = open_file;
    unsynced_vfs = synced_vfs;
    synced_vfs.zName = "memprof";
    unsynced_vfs.zName = "memprof-unsynced";
    sqlite3_vfs_register(&synced_vfs, 0);
    sqlite3_vfs_register(&unsynced_vfs, 0);
}

const char *mp_vfs(void)
{
    pthread_once(&registration, register_both);
    return synced_vfs.zName;
}

const char *mp_vfs_unsynced(void)
{
    pthread_once(&registration, register_both);
    return unsynced_vfs.zName;
}

int mp_vfs_write_error(int status)
{
    int cause = write_error;
    write_error = 0;
    if (status == SQLITE_FULL)
        return ENOSPC;
    return status == SQLITE_IOERR ? cause : 0;
}
