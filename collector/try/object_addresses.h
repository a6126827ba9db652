/* object_addresses.h: tells where a capture's objects are to be found in another run of the same
 * program. Use from the query's thread. */
#pragma once

#include "try/proposal.h"

/* Fills in the stacks and globals of the proposal's objects, by their names. Returns whether any
 * was found: a stack through generated code cannot be. */
bool mp_locate_objects(struct mp_query *query, struct mp_proposal *proposal);
/* Sets the nodes in each object's rule to those that used each part of its blocks. */
bool mp_locate_users(struct mp_query *query, struct mp_proposal *proposal, struct mp_error *err);
