// Exports what memprof knows CPython by, with the version in PYTHON_VERSION and no usable insides.

// build: -O2 -rdynamic
#include "hammer.h"

#include <stdlib.h>

char PyCode_Type[512];

const char *Py_GetVersion(void)
{
    const char *version = getenv("PYTHON_VERSION");
    return version ? version : "";
}

int main(void)
{
    hammer(calloc(1, HAMMER_BYTES));
}
