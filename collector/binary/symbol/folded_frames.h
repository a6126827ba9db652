/* twin_frames.h: the source of code that several functions share. */
#ifndef MP_TWIN_FRAMES_H
#define MP_TWIN_FRAMES_H

#include "binary/symbol/folds.h"

/* Sets frames to those of the code as that of one twin. If twin is NULL, there is one frame with
 * all the names, which has a line only if they agree on it. scopes may be NULL. */
void mp_twin_frames(struct mp_scopes *scopes, const struct mp_fold *fold,
                    const struct mp_twin *twin, uint64_t address, GArray *frames);

#endif
