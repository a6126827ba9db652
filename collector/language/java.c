#include "language/language.h"

const struct mp_language mp_language_java = {0};
