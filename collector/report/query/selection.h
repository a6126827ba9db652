/* selection.h: a user's criteria, applied to one profile. The caller owns a selection, which never
 * changes once it is made. Use from one thread. */
#pragma once

#include "capture/sites/sites.h"
#include "report/query/criteria.h"
#include "report/query/scan.h"

struct mp_selection;

/* Borrows the profile and the sites. Fails for a name that is not in the capture, and for a
 * criterion that none of its samples can answer. */
struct mp_selection *mp_selection_new(const struct mp_criteria *criteria,
                                      const struct mp_profile *profile,
                                      const struct mp_sites *sites, bool first_touch,
                                      struct mp_error *err);
void mp_selection_free(struct mp_selection *selection); /* accepts NULL */

uint32_t mp_selection_fields(const struct mp_selection *selection);
bool mp_selection_accepts(const struct mp_selection *selection, const struct mp_sample *sample);
/* Whether the sample fails only because a node that was asked about is not known. */
bool mp_selection_lacks_node(const struct mp_selection *selection, const struct mp_sample *sample);

/* For rows that are not samples. Each applies only the criteria about its kind of thing, and
 * accepts everything for a NULL selection. A thread's process must pass too. */
bool mp_selection_has_site(const struct mp_selection *selection, const struct mp_alloc_site *site);
bool mp_selection_has_process(const struct mp_selection *selection,
                              const struct mp_process *process);
bool mp_selection_has_thread(const struct mp_selection *selection, const struct mp_thread *thread);
bool mp_selection_has_moment(const struct mp_selection *selection, const struct mp_thread *thread,
                             uint64_t time_ns);
/* Whether it may take only some of one instruction's accesses to one site at one moment. */
bool mp_selection_splits_instructions(const struct mp_selection *selection);
