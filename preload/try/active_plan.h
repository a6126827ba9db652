/* active_plan.h: this process's copy of the plan, and the rule for a hook's caller. The plan is
 * loaded at start-up. Any thread may then use it; nothing here takes a lock. */
#pragma once

#include "hook.h"
#include "memprof_try_plan.h"

/* NULL if the plan does not name the caller's site, or there is no plan. */
const struct mp_try_rule *mp_active_plan_match(struct mp_caller caller);

/* These are for use after a match. */
extern MP_HIDDEN struct mp_try_plan *mp_active_plan;
/* Lets `memprof try` know that these actions were carried out. */
void mp_active_plan_note(uint32_t actions);
