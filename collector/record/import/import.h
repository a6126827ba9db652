/* import.h: turns a perf.data file into a capture. The request is borrowed for the call. */
#pragma once

#include "record/import/perf_file.h"

struct mp_import_request {
    const char *name; /* of the input, for messages */
    const void *bytes;
    size_t size;
    const char *output;
    bool overwrite;
    void (*progress)(void *context, uint64_t done, uint64_t total); /* may be NULL */
    void *context;
};

struct mp_import_result {
    const char *source;
    uint64_t samples;             /* of the main source, that were kept */
    uint64_t recorded_samples;    /* the same, before resampling */
    char damage[MP_DAMAGE_BYTES]; /* empty unless the import is partial */
};

/* Makes no capture if the input is of no use. */
bool mp_import(const struct mp_import_request *request, struct mp_import_result *result,
               struct mp_error *err);
