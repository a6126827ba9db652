/* block_tree.h: blocks of any size and alignment, in address order. Private to the block map, whose
 * functions these follow. */
#pragma once

#include "record/track/block_map.h"

struct mp_block_tree;

struct mp_block_tree *mp_block_tree_open(void);
struct mp_block_tree *mp_block_tree_fork(struct mp_block_tree *tree);
void mp_block_tree_close(struct mp_block_tree *tree);

/* Evicts every block that the new one overlaps. */
void mp_block_tree_add(struct mp_block_tree *tree, const struct mp_live_block *block,
                       mp_block_visitor *evicted, void *context);
bool mp_block_tree_remove(struct mp_block_tree *tree, uint64_t start,
                          struct mp_live_block *removed);
/* Removes every block that overlaps [start, end). */
void mp_block_tree_remove_range(struct mp_block_tree *tree, uint64_t start, uint64_t end,
                                mp_block_visitor *removed, void *context);
void mp_block_tree_remove_smaller(struct mp_block_tree *tree, uint64_t size,
                                  mp_block_visitor *removed, void *context);
bool mp_block_tree_find(const struct mp_block_tree *tree, uint64_t address,
                        struct mp_live_block *found);
void mp_block_tree_set_row(struct mp_block_tree *tree, uint64_t start, uint32_t row);
