/* debug_files.h: the files that describe one module: the binary, its separate debug file and their
 * DWARF. Opening reads headers only. The caller owns an mp_debug, and results live until close.
 * Use from one thread at a time. */
#pragma once

#include "binary/symbol/split_units.h"

struct mp_debug;

/* Takes over fd, which is -1 where the binary is gone. A binary or debug file with another build
 * id than the one given is ignored; build_id may be NULL. search must outlive the result. Files
 * are opened with the rights of owner. NULL if neither file can be read. */
struct mp_debug *mp_debug_open(int fd, const char *path, const char *build_id,
                               const struct mp_credentials *owner,
                               const struct mp_debug_search *search);
void mp_debug_close(struct mp_debug *debug); /* accepts NULL */

/* Either may be NULL, but not both. */
struct mp_image *mp_debug_binary(const struct mp_debug *debug);
const struct mp_image *mp_debug_separate_file(const struct mp_debug *debug);

/* The one of them that would hold the DWARF. */
const struct mp_image *mp_debug_dwarf_file(const struct mp_debug *debug);

/* Opens the DWARF on first use. Its parts are read and inflated when libdw touches them. NULL if
 * there is none, or it is damaged. */
Dwarf *mp_debug_dwarf(struct mp_debug *debug);
/* Whether a part could not be read. What libdw has said since then is not to be trusted. */
bool mp_debug_has_failed(const struct mp_debug *debug);
/* These are NULL until the DWARF has been opened. The second is of dwz's shared file, if any. */
const struct mp_dwarf_sections *mp_debug_sections(const struct mp_debug *debug);
const struct mp_dwarf_sections *mp_debug_shared_sections(const struct mp_debug *debug);
struct mp_split_units *mp_debug_split_units(const struct mp_debug *debug);
/* Why DWARF that the look-ups so far needed could not be read, with the file's name and the remedy.
 * NULL if all was read, or the module has none. */
const char *mp_debug_problem(const struct mp_debug *debug);
/* Whether the DWARF is that of a system package and has not been read yet. Those are compressed:
 * even the start of libc's takes as long to inflate as a short program takes to run. */
bool mp_debug_dwarf_is_slow(const struct mp_debug *debug);
