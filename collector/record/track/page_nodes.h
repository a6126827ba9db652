/* page_nodes.h: the NUMA node of a sampled page on this machine. Use from one thread.
 *
 * The kernel can be asked only about the present, which is a little later than the sample. The
 * longest such lag is stored as the meta key page_node_lag_ns. If a block was released within that
 * time, the answer may be about the block that replaced it, and readers must discard it. */
#pragma once

#include "record/track/tracker.h"

/* The kernel is not asked about samples older than this. */
enum { MP_PAGE_NODE_MAX_LAG_MS = 250 };

struct mp_page_nodes;

/* Borrows the writer. root prefixes /sys, and is "" on the real machine. */
struct mp_page_nodes *mp_page_nodes_open(struct mp_writer *writer, const char *root);
void mp_page_nodes_close(struct mp_page_nodes *nodes);

/* For a sample with an address, of the process behind handles. -1 where it cannot be told. */
int32_t mp_page_nodes_find(struct mp_page_nodes *nodes, const struct mp_process_handles *handles,
                           const struct mp_sample_row *sample);
