/* stack_walk.h: the result of walking a stack, and the last result, at which a walk may stop.
 * Successive allocations share most of their outer frames, so a walk seldom goes far. */
#pragma once

#include "hook.h"
#include "memprof_records.h"

#include <stdbool.h>
#include <stddef.h>

/* A word that a walk depended on. Checks are made in the order of the walk and end at the first
 * difference, so they read only what a walk would read. */
struct mp_stack_check {
    const uintptr_t *word;
    uintptr_t value;
};

struct mp_walked_frame {
    uintptr_t return_address;
    /* All that a walk knows as it comes to the frame. sp is UINTPTR_MAX on another stack. */
    uintptr_t sp;
    const uintptr_t *saved_fp;
    uint32_t first_check;
};

/* Here the outermost frame and its checks come first, so that the inner ones can be replaced. */
struct mp_whole_stack {
    uint32_t frame_count;
    bool complete; /* the walk reached the outermost frame */
    struct mp_walked_frame frames[MP_MAX_FRAMES];
    uint64_t hashes[MP_MAX_FRAMES]; /* of the return addresses so far */
    struct mp_stack_check checks[2 * MP_MAX_FRAMES];
};

/* The frames that differ from the last stack's, innermost first. */
struct mp_stack_walk {
    const struct mp_whole_stack *last;
    uint32_t shared_count; /* of the last stack's frames; during the walk, the most there can be */
    uint32_t frame_count, check_count;
    bool has_joined, complete;
    struct mp_walked_frame frames[MP_MAX_FRAMES];
    struct mp_stack_check checks[2 * MP_MAX_FRAMES];
};

MP_INLINE uintptr_t mp_stack_walk_read(struct mp_stack_walk *walk, const uintptr_t *word)
{
    uintptr_t value = *word;
    walk->checks[walk->check_count++] = (struct mp_stack_check){word, value};
    return value;
}

/* Reads a return address, and begins its frame. False for 0, which ends some stacks. */
MP_INLINE bool mp_stack_walk_add(struct mp_stack_walk *walk, const uintptr_t *word, uintptr_t sp,
                                 const uintptr_t *saved_fp)
{
    uint32_t first_check = walk->check_count;
    uintptr_t address = mp_stack_walk_read(walk, word);
    if (!address && walk->frame_count > 0)
        return false;
    walk->frames[walk->frame_count++] =
        (struct mp_walked_frame){address, sp, saved_fp, first_check};
    return true;
}

/* Whether the rest of the walk would find the last stack's frames again. Then it is over. */
MP_INLINE bool mp_stack_walk_join(struct mp_stack_walk *walk, uintptr_t sp,
                                  const uintptr_t *saved_fp)
{
    const struct mp_whole_stack *last = walk->last;
    uint32_t count = walk->shared_count;
    while (count > 0 && last->frames[count - 1].sp < sp)
        count--;
    walk->shared_count = count;
    if (count == 0 || last->frames[count - 1].sp != sp ||
        last->frames[count - 1].saved_fp != saved_fp || walk->frame_count + count >= MP_MAX_FRAMES)
        return false;
    for (uint32_t i = last->frames[count - 1].first_check + 1; i-- > 0;) {
        if (*last->checks[i].word == last->checks[i].value)
            continue;
        while (count > 0 && last->frames[count - 1].first_check >= i)
            count--;
        walk->shared_count = count;
        return false;
    }
    return walk->has_joined = true;
}
