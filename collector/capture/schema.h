/* schema.h: puts the tables and views of schema.sql into a database. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

/* SQL for the NUMA node of the page of a row `s` of sample or first_touch; NULL if it is not known.
 * Always use this, and never the stored column alone. The physical address decides if it lies in
 * exactly one node's range; ranges are rounded, so they may overlap. Otherwise the stored node is
 * used, unless the block may have been released before the kernel was asked: see
 * record/track/page_nodes.h. */
#define MP_PAGE_NODE_LAG_SQL "(SELECT value FROM meta WHERE key = 'page_node_lag_ns')"
#define MP_PAGE_NODE_SQL                                                                           \
    "coalesce(CASE WHEN s.physical_address THEN"                                                   \
    " (SELECT CASE count(*) WHEN 1 THEN min(m.node) END FROM node_memory m"                        \
    "  WHERE s.physical_address >= m.start AND s.physical_address < m.end) END,"                   \
    " CASE WHEN " MP_PAGE_NODE_LAG_SQL " > 0 AND EXISTS (SELECT 1 FROM block b"                    \
    "  WHERE b.id = s.block_id AND b.end_ns <= s.time_ns + " MP_PAGE_NODE_LAG_SQL ")"              \
    " THEN NULL ELSE s.page_node END)"

/* Call both within a transaction. On failure the cause is in sqlite3_errmsg(db). */
bool mp_schema_create(sqlite3 *db);
/* If the capture lacks the table `allocating_call`, adds it, and replaces the table `site` with an
 * empty one, along with the views that use that. */
bool mp_schema_upgrade(sqlite3 *db);
