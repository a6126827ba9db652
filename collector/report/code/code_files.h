/* code_files.h: finds the source files and modules of a capture on this machine, and judges whether
 * they are still those that ran. Each is read on first use, and lives until mp_code_files_free.
 * Use from one thread. */
#pragma once

#include "report/code/module_file.h"
#include "report/code/source_text.h"

enum mp_source_state { MP_SOURCE_SHOWN, MP_SOURCE_MISSING, MP_SOURCE_CHANGED, MP_SOURCE_NONE };

struct mp_source_file {
    enum mp_source_state state;
    const char *why_not_shown;   /* a clause, or NULL */
    struct mp_source_text *text; /* NULL unless it is shown. It has every line of the capture. */
};

struct mp_code_files;

struct mp_code_files *mp_code_files_new(const struct mp_profile *profile); /* borrows profile */
void mp_code_files_free(struct mp_code_files *files);

const struct mp_module_file *mp_code_files_module(struct mp_code_files *files,
                                                  const struct mp_module *module);
const struct mp_source_file *mp_code_files_source(struct mp_code_files *files,
                                                  const struct mp_frame *frame);
