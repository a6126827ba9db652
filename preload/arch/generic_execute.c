/* generic_execute.c: for an architecture whose instructions cannot be traced. */
#include "arch.h"

#include <errno.h>

long mp_arch_system_call(long number, const long arguments[6])
{
    (void)number, (void)arguments;
    return -ENOSYS;
}

uint64_t mp_arch_fenced_cycle_counter(void)
{
    return 0;
}

bool mp_arch_prepare_execution(void)
{
    return false;
}

uint64_t mp_arch_begin_execution(const ucontext_t *context)
{
    (void)context;
    return 0;
}

size_t mp_arch_decode(unsigned index, const uint8_t *code, size_t size)
{
    (void)index, (void)code, (void)size;
    return 0;
}

uint64_t mp_arch_execute(unsigned index, uint64_t address, const struct mp_memory_port *port)
{
    (void)index, (void)address, (void)port;
    return 0;
}

void mp_arch_end_execution(void)
{
}
