/* lifecycle.h: the start and end of this program image. lifecycle.c has the library's constructor
 * and destructor. */
#pragma once

/* Call before exit or exec, from any thread. Makes sure that the collector has, or can still get,
 * all that was recorded. Does nothing in a vfork child. */
void mp_lifecycle_flush(void);
/* In hooks/hook_fork.c. The constructor calls it once. */
void mp_fork_install_handlers(void);
