/* stack_tree.h: the stacks view as a top-down or bottom-up tree, with one row for each branch.
 * Use from the query's thread. */
#pragma once

#include "report/view/view.h"

bool mp_stack_tree_render(const struct mp_view_request *request);
