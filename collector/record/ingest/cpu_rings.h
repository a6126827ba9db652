/* cpu_rings.h: a perf ring for each CPU, for the whole machine or for a source that cannot follow a
 * thread. Their samples are matched to clients by pid. Hold the collector's lock. */
#pragma once

#include "record/ingest/ingest.h"

bool mp_cpu_rings_open(struct mp_collector *collector, struct mp_error *err);
void mp_cpu_rings_drain(struct mp_collector *collector);
void mp_cpu_rings_close(struct mp_collector *collector);
