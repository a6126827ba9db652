/* python_internal.h: the members of mp_interpreter that have files of their own. */
#pragma once

#include "language/interpreter.h"

/* The types of blocks that are no objects. */
#define MP_PYTHON_NUMPY_BUFFER "numpy buffer"
#define MP_PYTHON_DICT_TABLE "dict entries"

struct mp_script_fix mp_python_fix(const struct mp_script_finding *finding);
struct mp_script_code mp_python_read_code(const struct mp_record_interpreter *found,
                                          const struct mp_record_script_code *record);
char *mp_python_read_type(const struct mp_record_interpreter *found,
                          const struct mp_memory_reader *memory, uint64_t start, uint64_t bytes);
