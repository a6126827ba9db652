/* allocator_code.h: recognises jemalloc, mimalloc and tcmalloc where they are linked into another
 * file. In a stripped one, the evidence is their own messages. Each name is a string literal. Use
 * an image from one thread at a time. */
#pragma once

#include "binary/elf/image.h"

#include <glib.h>

/* The allocator whose mapping code a function is, by its symbol or as mp_allocator_code_at has
 * named it; NULL for any other. */
const char *mp_allocator_of_function(const char *function);
/* The name of the one object that stands for all the memory of such an allocator. */
const char *mp_allocator_heap_name(const char *allocator);
bool mp_allocator_is_heap_name(const char *name);

/* The allocator that a program has in the place of the C library's malloc; NULL for none. */
const char *mp_allocator_built_into(const struct mp_image *program);

/* Finds those messages. The caller owns the array. */
GArray *mp_allocator_messages_find(const struct mp_image *image);
/* The allocator whose message the function at a link address uses; NULL for none. */
const char *mp_allocator_code_at(struct mp_image *image, const GArray *messages, uint64_t address);
