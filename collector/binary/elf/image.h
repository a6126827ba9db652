/* image.h: the loadable part of one ELF file: segments, code bytes, function bounds and frame
 * rules. Opening is cheap and never touches debug information. The file is untrusted and may be
 * truncated while open. Use from one thread at a time.
 *
 * A "link address" is an ELF virtual address; adding a mapping's bias gives the run-time one. */
#ifndef MP_IMAGE_H
#define MP_IMAGE_H

#include "util/error.h"

#include <stddef.h>
#include <stdint.h>

struct mp_image;
struct mp_instruction;

/* Borrows fd, which must stay open until close; never moves its offset. NULL if it is not ELF. */
struct mp_image *mp_image_open(int fd, struct mp_error *err);
void mp_image_close(struct mp_image *image); /* accepts NULL */

/* In hexadecimal; NULL if the file has none. */
const char *mp_image_build_id(const struct mp_image *image);
/* False for a static executable, which no preload reaches. */
bool mp_image_has_interpreter(const struct mp_image *image);
/* The bias of a mapping that puts file_offset at start. Segments can share a file page, so the
 * mapping's execute permission picks between them. False if no segment holds the offset. */
bool mp_image_bias(const struct mp_image *image, uint64_t start, uint64_t file_offset,
                   bool executable, uint64_t *bias);
/* The link addresses that the loadable segments span, .bss included. */
void mp_image_span(const struct mp_image *image, uint64_t *start, uint64_t *end);
/* How far below the thread pointer this file's TLS block starts, were it the executable, and
 * how long the block is. False if it has none. */
bool mp_image_tls_block(const struct mp_image *image, uint64_t *distance, uint64_t *size);

/* The rest is for collector/code itself. All addresses are link addresses. */

/* Whether the file holds x86-64 code, the only kind that can be decoded and unwound. */
bool mp_image_is_decodable(const struct mp_image *image);
/* Whether it always loads at its link addresses, so that its code may hold them as constants. */
bool mp_image_is_fixed(const struct mp_image *image);
uint64_t mp_image_entry_point(const struct mp_image *image);
/* Copies the file's bytes up to the end of their segment, and returns how many it got. */
size_t mp_image_read(const struct mp_image *image, uint64_t address, void *buffer, size_t size);
/* NULL if there is no instruction. Borrowed until the next call. Recent ones are kept, as a page
 * fault or hardware sample is mostly at one of a few, and these come too fast to read the file. */
const struct mp_instruction *mp_image_decode(struct mp_image *image, uint64_t address);
/* Whether the process cannot write there, so that the file tells what its memory holds. */
bool mp_image_is_constant(const struct mp_image *image, uint64_t address);

/* Caches that fill on demand and live until close. */
struct mp_bounds *mp_image_bounds(struct mp_image *image);
struct mp_frame_rules *mp_image_frame_rules(struct mp_image *image);
struct mp_control_flows *mp_image_functions(struct mp_image *image);

#endif
