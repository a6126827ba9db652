// Loops that change next to nothing from one round to the next, but never wait for another thread.

// build: -O2 -g
#include "hammer.h"

// The second round sets what the first did, and then leaves.
static NAMED void search_two_tables(const uint64_t *tables)
{
    __asm__ volatile("    xor %%ecx, %%ecx\n"
                     "1:  cmpq $0, (%0, %%rcx, 8)\n"
                     "    jne 2f\n"
                     "    test %%rcx, %%rcx\n"
                     "    jne 2f\n"
                     "    mov $1, %%ecx\n"
                     "    jmp 1b\n"
                     "2:"
                     :
                     : "r"(tables)
                     : "rcx", "cc", "memory");
}

// The lock is always free, so all the time in the loop goes to the first look at it.
static NAMED void look_at_free_lock(const int *lock)
{
    __asm__ volatile("    clflush (%0)\n"
                     "    mfence\n"
                     "1:  mov (%0), %%eax\n"
                     "    test %%eax, %%eax\n"
                     "    jz 2f\n"
                     "    pause\n"
                     "    jmp 1b\n"
                     "2:"
                     :
                     : "r"(lock)
                     : "rax", "cc", "memory");
}

int main(void)
{
    static const uint64_t empty[2];
    static _Alignas(64) int lock;
    struct timespec now;
    for (int64_t end = thread_cpu_ns() + 600000000; thread_cpu_ns() < end;) {
        for (int i = 0; i < 100000; i++)
            search_two_tables(empty);
        for (int i = 0; i < 2000; i++)
            look_at_free_lock(&lock);
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
    return 0;
}
