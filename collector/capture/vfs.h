/* vfs.h: wraps SQLite's file access to remember why a write failed. SQLite forgets the cause while
 * it rolls back, and says only "disk I/O error". May be called from any thread. */
#pragma once

/* These two give a name for sqlite3_open_v2. */
const char *mp_vfs(void);
/* This one never waits for the disk. "PRAGMA synchronous = OFF" would do that too, but it marks
 * the journal as live from a transaction's first change, and a read-only reader cannot open a file
 * whose writer died with a live journal. This way it is live only while the commit copies pages to
 * the kernel. */
const char *mp_vfs_unsynced(void);

/* The errno value behind a status that this thread just got; 0 unless a write failed. */
int mp_vfs_write_error(int status);
