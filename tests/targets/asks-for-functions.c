// Prints which functions its glibc has, as a library finds out by weak references. The C++ library
// makes its reference counts atomic if it finds __pthread_key_create.

// build: -O1 -g -fPIE -pie
#include "hammer.h"

#define ASK(name)                                                                                  \
    do {                                                                                           \
        extern char weak_##name[] __asm__(#name) __attribute__((weak));                            \
        printf("%s %s\n", weak_##name ? "has" : "lacks", #name);                                   \
    } while (0)

static __thread uint64_t per_thread[HAMMER_WORDS];

int main(void)
{
    ASK(__pthread_key_create);
    ASK(pthread_create);
    ASK(thrd_create);
    ASK(pthread_sigmask);
    ASK(dlclose);
    ASK(_Fork);
    ASK(execveat);
    ASK(epoll_pwait2);
    hammer(per_thread);
    return 0;
}
