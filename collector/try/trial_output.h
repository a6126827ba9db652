/* trial_output.h: prints what a trial found. Write errors are left in the stream. */
#pragma once

#include "report/output/formats.h"
#include "try/trial.h"

/* The format is text or JSON. */
void mp_trial_print(const struct mp_trial *trial, const struct mp_format *format, FILE *out);
