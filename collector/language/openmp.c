#include "language/language.h"

const struct mp_language mp_language_openmp = {0};
