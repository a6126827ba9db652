/* late_names.h: how a capture keeps generated code that had no name when it ran, and how a perf map
 * names it afterwards. May be called from any thread. */
#pragma once

#include "capture/db_editor.h"

enum { MP_LATE_NEVER = 7 }; /* the version of code that no map may name */

/* The address of such a location packs these, since processes may use the same addresses, and a
 * run time may use one again. Only the latest version of an address is named. */
struct mp_late_code {
    uint64_t address;
    uint32_t process_id; /* its low bits, once packed */
    unsigned version;
};
uint64_t mp_late_key(struct mp_late_code code);

/* The caller frees both. hint says how to get a map, and may be NULL. */
char *mp_late_missing_warning(const char *process, const char *hint);
char *mp_late_limit_warning(const char *process);

struct mp_late_result {
    uint64_t named, unnamed; /* locations of the map's process */
    uint64_t first_bad_line; /* 0 if there is none */
};

/* Makes the rows that give the profile the names in the perf map at path. False if that names
 * nothing, as when it is another run's. */
bool mp_late_names_add(const struct mp_profile *profile, const char *path,
                       struct mp_symbol_ids *ids, struct mp_rows *rows,
                       struct mp_late_result *result, struct mp_error *err);
