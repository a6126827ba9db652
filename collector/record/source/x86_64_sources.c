/* x86_64_sources.c: the table of x86-64's hardware sources. */
#include "record/source/host.h"
#include "record/source/source.h"

#include <cpuid.h>

extern const struct mp_source mp_source_ibs, mp_source_pebs;

const struct mp_source *const mp_arch_sources[] = {&mp_source_ibs, &mp_source_pebs, NULL};

struct mp_cpu mp_arch_identify_cpu(void)
{
    unsigned signature = 0, unused;
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    struct mp_cpu cpu = {.family = signature >> 8 & 0xf, .model = signature >> 4 & 0xf};
    if (cpu.family >= 6)
        cpu.model |= signature >> 12 & 0xf0;
    if (cpu.family == 0xf)
        cpu.family += signature >> 20 & 0xff;
    return cpu;
}
