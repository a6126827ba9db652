/* go_runtime.h: recognises Go's runtime, which preempts goroutines with SIGURG. It changes that
 * signal's mask by raw system calls, and hangs if one of its signals is held back or merges with
 * ours. Takes no lock. */
#pragma once

#include <stdbool.h>

bool mp_go_is_main_program(void);
/* Whether the address is in a program or library that Go's linker made. */
bool mp_go_owns(const void *address);
