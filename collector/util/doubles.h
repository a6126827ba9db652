/* doubles.h: sorts real numbers. Keeps no state. */
#pragma once

#include "util/search.h"

/* For qsort and g_array_sort: the lowest first. */
static inline int mp_compare_doubles(const void *left, const void *right)
{
    return MP_COMPARE(*(const double *)left, *(const double *)right);
}
