/* generic_frames.c: without registers in samples, there are no frames to describe. */
#include "binary/arch.h"

bool mp_arch_frame_from_code(const uint8_t *code, size_t size, uint64_t sp,
                             struct mp_frame_layout *layout)
{
    (void)code, (void)size, (void)sp, (void)layout;
    return false;
}

bool mp_arch_frame_from_pointer(uint64_t fp, struct mp_frame_layout *layout)
{
    (void)fp, (void)layout;
    return false;
}
