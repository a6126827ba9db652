#include "util/student.h"

#include <math.h>

enum { STEPS = 512 };

/* With t = sqrt(degrees) tan(angle), the density of the angle is cos(angle)^(degrees - 1). That is
 * smooth and has a finite range, so a plain sum integrates it well. */
double mp_student_quantile(double probability, double degrees)
{
    const double negligible_deviations = 8;
    double range = fmin(M_PI_2, negligible_deviations / sqrt(degrees)), step = range / STEPS;
    double weights[STEPS], tail = 0;
    for (int i = 0; i < STEPS; i++) {
        weights[i] = pow(cos((i + 0.5) * step), degrees - 1);
        tail += probability * weights[i];
    }
    int last = STEPS - 1;
    for (; last > 0 && tail > weights[last]; last--)
        tail -= weights[last];
    return sqrt(degrees) * tan((last + 1 - tail / weights[last]) * step);
}
