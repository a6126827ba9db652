#include <criterion/criterion.h>

#include "util/student.h"

Test(student, quantiles_are_those_of_the_published_tables)
{
    static const double rows[][3] = {{0.05, 1, 12.706},   {0.05, 2, 4.303},  {0.05, 10, 2.228},
                                     {0.05, 1000, 1.962}, {0.01, 1, 63.657}, {0.01, 30, 2.750},
                                     {0.001, 2, 31.599},  {0.001, 5, 6.869}, {0.4, 4, 0.941}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        cr_expect_float_eq(mp_student_quantile(rows[i][0], rows[i][1]), rows[i][2],
                           rows[i][2] / 500, "row %zu", i);
}
