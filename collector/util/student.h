/* student.h: Student's t distribution. Keeps no state. */
#pragma once

/* The two-sided quantile: |t| exceeds it with this probability. degrees is at least 1. */
double mp_student_quantile(double probability, double degrees);
