/* call_receivers.h: what becomes of the memory that a call allocates, in the words of the source:
 * which variable gets the call's result, and which object the call builds or changes. All of it
 * follows from the code and from DWARF. The caller owns an mp_receivers. Use from one thread. */
#pragma once

#include "binary/symbol/names.h"

struct mp_receivers;

/* For one frame of a call. The strings and types may be NULL. */
struct mp_receiver {
    char *variable; /* that gets the result of the machine's call: "rows", "this->items" */
    const struct mp_type *type; /* that the result then points to */
    char *owner; /* the object that the frame's callee builds, or whose method it is */
    bool builds_owner;
    bool returns; /* the function that holds the code returns that result */
    /* Of the frame's own function: what its result points to, and its template argument T. */
    const struct mp_type *returned_type, *element_type;
};

/* Borrows names, which must have DWARF. */
struct mp_receivers *mp_receivers_open(struct mp_names *names);
void mp_receivers_close(struct mp_receivers *receivers); /* accepts NULL */

/* address is the call's last byte, and frames are its struct mp_source_frame. Variables are looked
 * for only in the frames whose file is_own accepts. Returns a struct mp_receiver for each frame, or
 * none; the caller owns the array, and its types live until close. */
GArray *mp_receivers_find(struct mp_receivers *receivers, uint64_t address, const GArray *frames,
                          bool (*is_own)(const char *file));
