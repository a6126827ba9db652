/* proc_maps.h: reads and parses /proc/PID/maps. May be called from any thread. */
#pragma once

#include "record/source/perf_record.h"

/* The whole file from its start; empty if the process is gone. The caller frees it. */
char *mp_proc_maps_read(int maps_fd);
/* Skips lines that are malformed. A line may end with a tab and the file's build id. */
void mp_proc_maps_parse(const char *text, void (*visit)(void *context, const struct mp_map *map),
                        void *context);
