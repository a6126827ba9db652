// Tests a weak reference in its constructor, before any hook has run.

// build: -O1 -g -shared -fPIC
#include <unistd.h>

extern char weak_wait[] __asm__("epoll_pwait2") __attribute__((weak));

__attribute__((constructor)) static void ask(void)
{
    (void)!write(1, weak_wait ? "present\n" : "nothing\n", 8);
}
