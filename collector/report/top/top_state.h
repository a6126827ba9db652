/* top_state.h: the state of the live screen, without the drawing and the keys. It owns everything
 * except the path. Use from one thread at a time. */
#pragma once

#include "report/top/view_snapshot.h"

enum { MP_TOP_TABS = 4, MP_TOP_RECENT_SECONDS = 5 };

struct mp_top_tab {
    const struct mp_view *view;
    /* An opened row also shows this view, filtered to the row. NULL for none. */
    const struct mp_view *related_view;
    enum mp_criterion related_by;
};
extern const struct mp_top_tab mp_top_tabs[MP_TOP_TABS];

enum mp_top_page { MP_PAGE_TABLE, MP_PAGE_ROW, MP_PAGE_WARNINGS };

struct mp_top {
    const char *path;
    struct mp_terminal terminal;
    size_t tab;
    enum mp_top_page page;
    int sorted_column;
    bool reversed, recent_only, frozen, typing, is_live;
    GString *filter;
    struct mp_view_snapshot *snapshot;
    GPtrArray *rows;    /* of the snapshot, sorted and filtered */
    GPtrArray *details; /* the lines of an opened row */
    int cursor, first_row, first_detail;
};

/* Reads the capture again, keeping the cursor on its row. */
void mp_top_reload(struct mp_top *top);
/* Sorts and filters the rows again. */
void mp_top_select_rows(struct mp_top *top);
void mp_top_switch_tab(struct mp_top *top, size_t tab);
void mp_top_sort_by_next_column(struct mp_top *top);
void mp_top_open_row(struct mp_top *top);
void mp_top_clear(struct mp_top *top);
