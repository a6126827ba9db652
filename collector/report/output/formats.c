#include "report/output/formats.h"

const struct mp_format *const mp_formats[] = {&mp_text_format, &mp_json_format, &mp_csv_format,
                                              NULL};
