/* proc_maps.h: reads and parses /proc/PID/maps. May be called from any thread. */
#pragma once

#include "record/source/perf_record.h"

/* The whole file from its start; empty if the process is gone. The caller frees it. */
char *mp_proc_maps_read(int maps_fd);
/* Parses the next line that is not malformed, and advances *text past it. False at the end. A line
 * may end with a tab and the file's build id. The text is overwritten, and map points into it. */
bool mp_proc_maps_next(char **text, struct mp_map *map);
