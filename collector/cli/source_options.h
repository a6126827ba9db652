/* source_options.h: the options that choose and tune a sample source, for any recording command. */
#pragma once

#include "record/source/source.h"

/* For g_option_context_add_group. Parsing fills *options, which starts as the defaults and must
 * outlive the group; a wrong value fails the parse. The strings in it are never freed. */
GOptionGroup *mp_cli_source_options(struct mp_source_options *options);
