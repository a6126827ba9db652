/* db_editor.h: adds names to a finished capture, in one transaction. Use from one thread.
 *
 * The first failure is described in the error that was given to mp_db_editor_open. After it,
 * queries find nothing and changes fail, so a caller need only check the changes. */
#pragma once

#include "capture/symbol_ids.h"
#include "util/error.h"

struct mp_db_editor;
struct mp_profile;

/* Locks the capture, and loads its symbols into ids. Borrows path and err until it is closed.
 * NULL on failure. */
struct mp_db_editor *mp_db_editor_open(const char *path, struct mp_symbol_ids *ids,
                                       struct mp_error *err);
/* Undoes all changes unless they were committed. */
void mp_db_editor_close(struct mp_db_editor *editor);

/* The caller owns the arrays that these queries return. */

struct mp_stored_module {
    uint32_t id;
    char *path, *build_id; /* the caller frees both; build_id may be NULL */
    bool has_symbols, has_lines;
    char *debug_warning; /* see mp_debug_warning; NULL for none. The caller frees it. */
};
/* The files that lack symbols or lines which the capture could use. */
GArray *mp_db_editor_unnamed_modules(struct mp_db_editor *editor);

struct mp_stored_location {
    uint32_t id;
    uint64_t address;
};
/* A module's locations; with only_sampled, just those that are a sample's instruction. */
GArray *mp_db_editor_locations(struct mp_db_editor *editor, uint32_t module_id, bool only_sampled);
/* Its locations among the innermost `depth` of the allocation stacks that have samples, or that
 * allocated at least so many bytes. */
GArray *mp_db_editor_allocating_calls(struct mp_db_editor *editor, uint32_t module_id, int depth,
                                      int least_bytes);

struct mp_stored_access {
    int64_t rowid;
    uint64_t address; /* a link address, or an offset in the TLS block */
    bool thread_local, has_offset;
};
/* The samples, or else the first touches, that fell in a module's own data. */
GArray *mp_db_editor_accesses(struct mp_db_editor *editor, uint32_t module_id, bool first_touch);

bool mp_db_editor_has_warning(struct mp_db_editor *editor, const char *text);
/* Loads the capture with the changes so far. Close it before the next change. NULL on failure. */
struct mp_profile *mp_db_editor_profile(struct mp_db_editor *editor);

/* Applies the rows, and deletes the functions and globals that nothing refers to any more. */
bool mp_db_editor_apply(struct mp_db_editor *editor, const struct mp_rows *rows);
/* Applies these last rows, and makes all changes permanent. */
bool mp_db_editor_commit(struct mp_db_editor *editor, const struct mp_rows *rows);
