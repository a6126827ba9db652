// Tests a weak reference in its constructor, before any hook has run.

// build: -O1 -g -shared -fPIC
#include <stdio.h>

extern char weak_create[] __asm__("pthread_create") __attribute__((weak));

__attribute__((constructor)) static void ask(void)
{
    puts(weak_create ? "threads" : "nothing");
}
