/* report_options.h: the options that select samples, for any command that reads a capture. */
#ifndef MP_CLI_REPORT_OPTIONS_H
#define MP_CLI_REPORT_OPTIONS_H

#include "report/query/criteria.h"

/* For g_option_context_add_group. Parsing adds to *criteria, which must outlive the group, goes
 * into mp_query_options, and is freed with mp_criteria_clear. A malformed value fails the parse. */
GOptionGroup *mp_cli_filter_options(struct mp_criteria *criteria);

#endif
