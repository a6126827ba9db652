#include "report/top/top.h"

#include "capture/reader.h"
#include "report/top/screen_lines.h"
#include "util/clock.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

enum { RELOAD_MS = 1000, RELOAD_COST_FACTOR = 4, ESCAPE = 27, DELETE = 127, ESCAPE_WAIT_MS = 50 };

enum { TABS = 4, RECENT_SECONDS = 5 };

struct top_tab {
    const struct mp_view *view;
    /* An opened row also shows this view, filtered to the row. NULL for none. */
    const struct mp_view *related_view;
    enum mp_criterion related_by;
};

static const struct top_tab tabs[TABS] = {
    {&mp_objects_view, &mp_functions_view, MP_BY_OBJECT},
    {&mp_functions_view, &mp_objects_view, MP_BY_FUNCTION},
    {&mp_threads_view, &mp_objects_view, MP_BY_THREAD},
    {.view = &mp_sched_view},
};

enum top_page { PAGE_TABLE, PAGE_ROW, PAGE_WARNINGS };

/* The state of the screen. It owns everything except the path. */
struct top_screen {
    const char *path;
    struct mp_terminal terminal;
    size_t tab;
    enum top_page page;
    int sorted_column;
    bool reversed, recent_only, frozen, typing, is_live;
    GString *filter;
    struct mp_view_snapshot *snapshot;
    GPtrArray *rows;    /* of the snapshot, sorted and filtered */
    GPtrArray *details; /* the lines of an opened row */
    int cursor, first_row, first_detail;
};

/* Adds the limit to recent samples, if it is on, and clears the criteria afterwards. */
static struct mp_view_snapshot *load(const struct top_screen *top, const struct mp_view *view,
                                     struct mp_criteria *criteria)
{
    uint64_t since_ns = mp_now_ns() - MP_MILLISECONDS(RECENT_SECONDS * 1000);
    struct mp_query_options options = {.naming.depth = MP_DEFAULT_DEPTH};
    struct mp_query *query = NULL;
    struct mp_error ignored;
    if (top->recent_only && top->is_live &&
        (query = mp_query_open(top->path, &options, &ignored))) {
        g_autofree char *range = g_strdup_printf(
            "%" G_GUINT64_FORMAT "ms-",
            (since_ns - MIN(since_ns, mp_query_start_ns(query))) / MP_MILLISECONDS(1));
        criteria->relative = mp_criteria_add(criteria, MP_BY_TIME, range, &ignored);
        mp_query_close(query);
    }
    options.criteria = criteria;
    struct mp_view_snapshot *snapshot =
        mp_view_snapshot_load(top->path, view, &options, &top->terminal);
    mp_criteria_clear(criteria);
    return snapshot;
}

static const struct mp_snapshot_row *row_at_cursor(const struct top_screen *top)
{
    return top->rows && (guint)top->cursor < top->rows->len ? top->rows->pdata[top->cursor] : NULL;
}

static void select_rows(struct top_screen *top)
{
    if (top->rows)
        g_ptr_array_unref(top->rows);
    top->rows =
        mp_view_snapshot_select(top->snapshot, top->filter->str, top->sorted_column, top->reversed);
    top->cursor = CLAMP(top->cursor, 0, MAX((int)top->rows->len - 1, 0));
}

/* Reads the capture again, keeping the cursor on its row. */
static void reload(struct top_screen *top)
{
    /* The cursor follows its row, unless it is at the top, where it shows whichever leads now. */
    const struct mp_snapshot_row *selected = top->cursor > 0 ? row_at_cursor(top) : NULL;
    struct mp_view_snapshot *previous = top->snapshot;
    top->is_live = mp_reader_state(top->path) != MP_CAPTURE_FINISHED;
    top->snapshot = load(top, tabs[top->tab].view, &(struct mp_criteria){0});
    select_rows(top);
    /* Of several rows with that name, take the nearest at or above the old position, if any. */
    for (int i = (int)top->rows->len - 1, old_cursor = top->cursor;
         selected && selected->name && i >= 0; i--) {
        const struct mp_snapshot_row *row = top->rows->pdata[i];
        if (g_strcmp0(row->name, selected->name) != 0 || g_strcmp0(row->tid, selected->tid) != 0)
            continue;
        top->cursor = i;
        if (i <= old_cursor)
            break;
    }
    mp_view_snapshot_free(previous);
}

static void switch_tab(struct top_screen *top, size_t tab)
{
    top->tab = tab % TABS;
    top->page = PAGE_TABLE;
    top->sorted_column = MP_SNAPSHOT_UNSORTED;
    top->reversed = false;
    top->cursor = top->first_row = 0;
    g_string_truncate(top->filter, 0);
    reload(top);
}

static void sort_by_next_column(struct top_screen *top)
{
    size_t column = top->sorted_column == MP_SNAPSHOT_UNSORTED ? 0 : (size_t)top->sorted_column + 1;
    while (column < top->snapshot->column_count && !mp_screen_shows_column(top->snapshot, column))
        column++;
    top->sorted_column = column < top->snapshot->column_count ? (int)column : MP_SNAPSHOT_UNSORTED;
    top->cursor = 0;
    select_rows(top);
}

static void add_related(struct top_screen *top, const struct top_tab *tab, const char *value)
{
    enum { MAX_RELATED_ROWS = 10 };
    struct mp_criteria criteria = {0};
    struct mp_error ignored;
    if (!mp_criteria_add(&criteria, tab->related_by, value, &ignored))
        return;
    struct mp_view_snapshot *snapshot = load(top, tab->related_view, &criteria);
    g_autoptr(GPtrArray) rows = mp_view_snapshot_select(snapshot, "", MP_SNAPSHOT_UNSORTED, false);
    g_ptr_array_set_size(rows, (int)MIN(rows->len, MAX_RELATED_ROWS));
    if (rows->len) {
        mp_screen_add_table(top->details, snapshot, rows, MP_SNAPSHOT_UNSORTED, &top->terminal);
        g_ptr_array_add(top->details, g_strdup(""));
    }
    mp_view_snapshot_free(snapshot);
}

static void open_row(struct top_screen *top)
{
    const struct mp_snapshot_row *row = row_at_cursor(top);
    const struct top_tab *tab = &tabs[top->tab];
    if (!row)
        return;
    g_ptr_array_set_size(top->details, 0);
    const char *value = tab->related_by == MP_BY_THREAD ? row->tid : row->name;
    if (tab->related_view && value)
        add_related(top, tab, value);
    mp_screen_add_fields(top->details, top->snapshot, row);
    top->page = PAGE_ROW;
    top->first_detail = 0;
}

static void put_line(const struct top_screen *top, int y, const char *text, attr_t style)
{
    g_autoptr(GString) line = g_string_new(text);
    while (mp_terminal_width(line->str) > top->terminal.width)
        g_string_truncate(line, (size_t)(g_utf8_prev_char(line->str + line->len) - line->str));
    attrset(style);
    mvhline(y, 0, ' ' | style, COLS);
    mvaddstr(y, 0, line->str);
    attrset(A_NORMAL);
}

static void draw_tabs(const struct top_screen *top, int y)
{
    move(y, 0);
    for (size_t tab = 0; tab < TABS; tab++) {
        bool is_current = tab == top->tab;
        attrset(is_current ? A_REVERSE : A_NORMAL);
        printw(is_current ? "[%zu %s]" : " %zu %s ", tab + 1, tabs[tab].view->name);
    }
    attrset(A_BOLD);
    printw("  %s", !top->is_live ? "finished" : top->frozen ? "frozen" : "live");
    if (top->recent_only && top->is_live)
        printw(", last %d s", RECENT_SECONDS);
    attrset(A_NORMAL);
}

static void draw_table(struct top_screen *top, int y, int height)
{
    int count = (int)top->rows->len, max_rows = MAX(height - 1, 1);
    if (count == 0) {
        const char *reason = top->snapshot->rows->len ? "no row matches" : top->snapshot->note;
        put_line(top, y, reason ? reason : "no samples yet", A_NORMAL);
        return;
    }
    top->first_row = CLAMP(top->first_row, MAX(top->cursor - max_rows + 1, 0), top->cursor);
    g_autoptr(GPtrArray) visible = g_ptr_array_new();
    for (int i = top->first_row; i < MIN(count, top->first_row + max_rows); i++)
        g_ptr_array_add(visible, top->rows->pdata[i]);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    mp_screen_add_table(lines, top->snapshot, visible, top->sorted_column, &top->terminal);
    for (int i = 0; i < (int)lines->len; i++) {
        bool is_selected = top->first_row + i - 1 == top->cursor;
        put_line(top, y + i, lines->pdata[i], i == 0 ? A_BOLD : is_selected ? A_REVERSE : A_NORMAL);
    }
}

static void draw_page(struct top_screen *top, const GPtrArray *lines, int y, int height)
{
    top->first_detail = CLAMP(top->first_detail, 0, MAX((int)lines->len - height, 0));
    for (int i = 0; i < height && top->first_detail + i < (int)lines->len; i++)
        put_line(top, y + i, lines->pdata[top->first_detail + i], A_NORMAL);
}

static void draw_footer(const struct top_screen *top)
{
    g_autoptr(GString) footer = g_string_new(NULL);
    if (top->page != PAGE_TABLE)
        g_string_append(footer, "Esc back  q quit");
    else if (top->typing || top->filter->len)
        g_string_append_printf(footer, "/%s%s", top->filter->str,
                               top->typing ? "_  Enter keep  Esc clear" : "  Esc clear  q quit");
    else
        g_string_append(footer,
                        "q quit  Enter open  / filter  s sort  r reverse  t recent  f freeze");
    if (top->page == PAGE_TABLE && !top->typing && top->snapshot->warnings->len)
        g_string_append(footer, "  w warnings");
    put_line(top, LINES - 1, footer->str, A_DIM);
}

static void draw(struct top_screen *top)
{
    erase();
    int y = 0;
    for (guint i = 0; i < top->snapshot->header->len && y < LINES / 3; i++)
        put_line(top, y++, top->snapshot->header->pdata[i], A_NORMAL);
    draw_tabs(top, y++);
    int height = MAX(LINES - 1 - y, 1);
    if (top->page == PAGE_TABLE)
        draw_table(top, y, height);
    else
        draw_page(top, top->page == PAGE_ROW ? top->details : top->snapshot->warnings, y, height);
    draw_footer(top);
    refresh();
}

static void type_into_filter(struct top_screen *top, int key)
{
    GString *filter = top->filter;
    if (key == ESCAPE)
        g_string_truncate(filter, 0);
    else if ((key == KEY_BACKSPACE || key == DELETE || key == '\b') && filter->len)
        g_string_truncate(filter, filter->len - 1);
    else if (key >= ' ' && key < DELETE)
        g_string_append_c(filter, (char)key);
    top->typing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
    top->cursor = 0;
    select_rows(top);
}

/* How many lines the key moves the cursor by; 0 for any other key. */
static int movement(int key)
{
    enum { FAR = 1 << 20 };
    const int moves[][2] = {
        {KEY_UP, -1},     {'k', -1},      {KEY_DOWN, 1},         {'j', 1}, {KEY_PPAGE, -LINES / 2},
        {KEY_HOME, -FAR}, {KEY_END, FAR}, {KEY_NPAGE, LINES / 2}};
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (moves[i][0] == key)
            return moves[i][1];
    }
    return 0;
}

static void handle_table_key(struct top_screen *top, int key)
{
    top->cursor += movement(key);
    top->typing = key == '/';
    top->reversed ^= key == 'r';
    top->frozen ^= key == 'f';
    top->recent_only ^= key == 't';
    if (key == ESCAPE)
        g_string_truncate(top->filter, 0);
    select_rows(top);
    if (key == 's') {
        sort_by_next_column(top);
    } else if (key == 't') {
        reload(top);
    } else if (key == '\n' || key == KEY_ENTER) {
        open_row(top);
    } else if (key == 'w' && top->snapshot->warnings->len) {
        top->page = PAGE_WARNINGS;
        top->first_detail = 0;
    }
}

static void handle_key(struct top_screen *top, int key)
{
    if (key == KEY_RESIZE) {
        top->terminal.width = (size_t)MAX(COLS, 1);
        if (top->page == PAGE_ROW)
            open_row(top);
    } else if (top->typing) {
        type_into_filter(top, key);
    } else if (key >= '1' && key < '1' + TABS) {
        switch_tab(top, (size_t)(key - '1'));
    } else if (key == '\t' || key == KEY_RIGHT || key == KEY_BTAB || key == KEY_LEFT) {
        switch_tab(top, top->tab + (key == '\t' || key == KEY_RIGHT ? 1 : TABS - 1));
    } else if (top->page == PAGE_TABLE) {
        handle_table_key(top, key);
    } else if (key == ESCAPE || key == '\n' || key == KEY_BACKSPACE) {
        top->page = PAGE_TABLE;
    } else {
        top->first_detail += movement(key);
    }
}

static bool terminal_is_gone(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

static void event_loop(struct top_screen *top)
{
    int64_t reload_at_us = 0;
    for (int key = ERR; (key != 'q' || top->typing) && !terminal_is_gone(); key = getch()) {
        if (key != ERR)
            handle_key(top, key);
        int64_t now_us = g_get_monotonic_time();
        if (now_us >= reload_at_us) {
            if (top->is_live && !top->frozen && top->page == PAGE_TABLE)
                reload(top);
            /* A large capture is read less often, to leave the CPU to the program. */
            int64_t cost_us = g_get_monotonic_time() - now_us;
            reload_at_us = now_us + MAX(RELOAD_MS * 1000, RELOAD_COST_FACTOR * cost_us);
        }
        draw(top);
        timeout((int)((reload_at_us - now_us) / 1000) + 1);
    }
}

bool mp_top_run(const char *capture_path, struct mp_error *err)
{
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return mp_fail(err, "set TERM, for instance to xterm",
                       "cannot drive a terminal of type '%s'",
                       g_getenv("TERM") ? g_getenv("TERM") : "");
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
    set_escdelay(ESCAPE_WAIT_MS);
    struct top_screen top = {
        .path = capture_path,
        .terminal = {.width = (size_t)MAX(COLS, 1), .unicode = g_get_charset(NULL)},
        .filter = g_string_new(NULL),
        .details = g_ptr_array_new_with_free_func(g_free)};
    switch_tab(&top, 0);
    event_loop(&top);
    g_ptr_array_unref(top.rows);
    g_ptr_array_unref(top.details);
    mp_view_snapshot_free(top.snapshot);
    g_string_free(top.filter, TRUE);
    endwin();
    delscreen(screen);
    return true;
}
