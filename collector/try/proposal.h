/* proposal.h: one change to try, with all that it needs from the capture, which is closed before
 * the timing begins. A proposal owns its members. */
#pragma once

#include "memprof_try_plan.h"
#include "report/advice/changes.h"

/* The allocation sites or globals of one name, which one edit would change together. */
struct mp_changed_object {
    char *name;
    struct mp_try_rule rule;
    GPtrArray *stacks; /* each a GArray of struct mp_try_address: return addresses, inside out */
    GArray *globals;   /* struct mp_try_global, without their rules */
};

struct mp_proposal {
    enum mp_change_kind change;
    char *object; /* as shown */
    char *how;    /* what to write or set to keep it */
    /* It either changes these objects, or sets variables that act on the whole heap. */
    GPtrArray *objects;
    char *setting; /* NAME=VALUE words; may be NULL */
};

/* A change that gets no verdict. */
struct mp_skipped_change {
    enum mp_change_kind change;
    char *object; /* may be NULL */
    char *reason;
};

struct mp_proposal *mp_proposal_new(enum mp_change_kind change, const char *object,
                                    const char *how);
struct mp_changed_object *mp_proposal_add_object(struct mp_proposal *proposal, const char *name);
void mp_proposal_free(void *proposal);
/* Whether the two cannot be kept together, or one makes the other pointless. */
bool mp_proposals_conflict(const struct mp_proposal *a, const struct mp_proposal *b);

GArray *mp_skipped_changes_new(void);
/* Does nothing if the list says the same already. */
void mp_skipped_changes_add(GArray *list, enum mp_change_kind change, const char *object,
                            const char *reason);
