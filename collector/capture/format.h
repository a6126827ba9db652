/* format.h: how a capture is recognised, and the files that lie beside it. The tables are in
 * schema.sql.
 *
 * The lock file has the capture's path plus MP_CAPTURE_LOCK_SUFFIX. A collector holds an exclusive
 * flock() on it while it writes, and removes it at the end. It holds one word: "private" if the
 * collector ends with its program, so that a reader should wait for it, or "daemon" if not.
 *
 * A capture that is to replace a file is written beside it, under its path plus
 * MP_CAPTURE_REPLACEMENT_SUFFIX. The word in the lock file then ends in that suffix too. */
#pragma once

enum {
    MP_CAPTURE_APPLICATION_ID = 0x4d505246, /* "MPRF" */
    MP_CAPTURE_FORMAT = 1,                  /* in user_version */
};

/* The module of the frames that stand for a script's lines, in place of its interpreter's. */
#define MP_SCRIPT_MODULE "[python]"

#define MP_CAPTURE_LOCK_SUFFIX "-recording"
#define MP_CAPTURE_REPLACEMENT_SUFFIX "-replacement"
/* What SQLite keeps beside a database in mid-write. */
#define MP_CAPTURE_JOURNAL_SUFFIXES "-journal", "-wal"
