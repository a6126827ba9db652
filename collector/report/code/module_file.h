/* module_file.h: the file of a capture's module as it is today, if it is still the one that ran.
 * Addresses are link addresses. The caller owns an mp_module_file. Use from one thread. */
#pragma once

#include "binary/symbol/names.h"
#include "capture/profile.h"

struct mp_module_file {
    struct mp_names *names;  /* NULL unless it is the same file */
    const char *why_no_code; /* a literal that follows its name; NULL if it can be disassembled */
    int64_t modified_ns;     /* as recorded, or else that of the same file today; 0 for neither */
};

/* module may be NULL, for code outside any file. */
struct mp_module_file *mp_module_file_open(const struct mp_module *module);
void mp_module_file_close(struct mp_module_file *file);

/* The start of the instruction that holds the address; the address itself if that is not known. */
uint64_t mp_module_file_instruction(const struct mp_module_file *file, uint64_t address);
/* The instruction before or after one, in its function; 0 if there is none. */
uint64_t mp_module_file_previous(const struct mp_module_file *file, uint64_t address);
uint64_t mp_module_file_next(const struct mp_module_file *file, uint64_t address);
/* NULL if it cannot be read. The caller frees it with g_free. */
char *mp_module_file_disassemble(const struct mp_module_file *file, uint64_t address);
