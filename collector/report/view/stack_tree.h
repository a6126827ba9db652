/* stack_tree.h: the stacks view as a top-down or bottom-up tree, with one row for each branch. */
#ifndef MP_STACK_TREE_H
#define MP_STACK_TREE_H

#include "report/view/view.h"

bool mp_tree_render(struct mp_query *query, const struct mp_view_options *options,
                    struct mp_sink *sink, struct mp_error *err);

#endif
