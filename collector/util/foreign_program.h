/* foreign_program.h: the programs that memprof's libraries must be kept from. Thread-safe. */
#pragma once

#include "memprof_foreign.h"

enum mp_foreign mp_foreign_at(const char *path);
/* Completes "it is". */
const char *mp_foreign_describe(enum mp_foreign kind);
