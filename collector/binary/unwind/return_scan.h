/* return_scan.h: finds the return address of code without frame rules, by reading on to its `ret`.
 * In a leaf, a prologue or an epilogue the frame pointer is the caller's, and following it would
 * skip the caller. */
#ifndef MP_RETURN_SCAN_H
#define MP_RETURN_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Offsets are in bytes from the stack pointer. */
struct mp_return_scan {
    int64_t return_offset;
    int64_t frame_pointer_offset; /* negative if the register itself holds the caller's */
};

/* The bytes begin with the next instruction to run. False if they do not tell. */
bool mp_return_scan(const uint8_t *bytes, size_t size, struct mp_return_scan *found);

#endif
