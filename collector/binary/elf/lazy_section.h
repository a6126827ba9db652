/* lazy_section.h: a section that seems to be in memory, but whose pieces are read or inflated only
 * when they are first touched. libdw wants whole sections, and needs little of a large one.
 *
 * Mapping the file would not do: it may be compressed, and may be truncated or overwritten while it
 * is open. So the memory starts out inaccessible, and a handler of SIGSEGV fills it. Of a large
 * section, pieces that were touched long ago are emptied again. System calls do not fill pieces, so
 * never pass them this memory.
 *
 * The caller owns an mp_lazy_section. Use from one thread at a time, which must not block SIGSEGV;
 * opening unblocks it in the calling thread. */
#pragma once

#include "binary/elf/section_reader.h"

struct mp_lazy_section;

/* Borrows the descriptor until close. NULL if the start of the section cannot be read. */
struct mp_lazy_section *mp_lazy_section_open(const struct mp_stored_section *stored);
void mp_lazy_section_close(struct mp_lazy_section *section); /* accepts NULL */

/* The contents. A zero byte follows them. */
const uint8_t *mp_lazy_section_bytes(const struct mp_lazy_section *section);
/* The same, to be changed; the file is not. No piece is emptied from then on. */
uint8_t *mp_lazy_section_edit(struct mp_lazy_section *section);
/* Copies a part that lies within the section, and avoids keeping it in memory. */
void mp_lazy_section_copy(struct mp_lazy_section *section, uint64_t offset, void *buffer,
                          size_t size);
/* Takes effect only where copying would mean inflating again. The observer may run in the handler,
 * and must touch no lazy section. */
void mp_lazy_section_observe(struct mp_lazy_section *section, struct mp_section_observer observer);
/* Whether a piece could not be read. It then holds zeros, as do all that are touched later. */
bool mp_lazy_section_has_failed(const struct mp_lazy_section *section);
