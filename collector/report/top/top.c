#include "report/top/top.h"

#include "report/top/screen_lines.h"
#include "report/top/top_state.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

enum { RELOAD_MS = 1000, RELOAD_COST_FACTOR = 4, ESCAPE = 27, DELETE = 127, ESCAPE_WAIT_MS = 50 };

static void put_line(const struct mp_top *top, int y, const char *text, attr_t style)
{
    g_autoptr(GString) line = g_string_new(text);
    while (mp_terminal_width(line->str) > top->terminal.width)
        g_string_truncate(line, (size_t)(g_utf8_prev_char(line->str + line->len) - line->str));
    attrset(style);
    mvhline(y, 0, ' ' | style, COLS);
    mvaddstr(y, 0, line->str);
    attrset(A_NORMAL);
}

static void draw_tabs(const struct mp_top *top, int y)
{
    move(y, 0);
    for (size_t tab = 0; tab < MP_TOP_TABS; tab++) {
        bool is_current = tab == top->tab;
        attrset(is_current ? A_REVERSE : A_NORMAL);
        printw(is_current ? "[%zu %s]" : " %zu %s ", tab + 1, mp_top_tabs[tab].view->name);
    }
    attrset(A_BOLD);
    printw("  %s", !top->is_live ? "finished" : top->frozen ? "frozen" : "live");
    if (top->recent_only && top->is_live)
        printw(", last %d s", MP_TOP_RECENT_SECONDS);
    attrset(A_NORMAL);
}

static void draw_table(struct mp_top *top, int y, int height)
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

static void draw_page(struct mp_top *top, const GPtrArray *lines, int y, int height)
{
    top->first_detail = CLAMP(top->first_detail, 0, MAX((int)lines->len - height, 0));
    for (int i = 0; i < height && top->first_detail + i < (int)lines->len; i++)
        put_line(top, y + i, lines->pdata[top->first_detail + i], A_NORMAL);
}

static void draw_footer(const struct mp_top *top)
{
    g_autoptr(GString) footer = g_string_new(NULL);
    if (top->page != MP_PAGE_TABLE)
        g_string_append(footer, "Esc back  q quit");
    else if (top->typing || top->filter->len)
        g_string_append_printf(footer, "/%s%s", top->filter->str,
                               top->typing ? "_  Enter keep  Esc clear" : "  Esc clear  q quit");
    else
        g_string_append(footer,
                        "q quit  Enter open  / filter  s sort  r reverse  t recent  f freeze");
    if (top->page == MP_PAGE_TABLE && !top->typing && top->snapshot->warnings->len)
        g_string_append(footer, "  w warnings");
    put_line(top, LINES - 1, footer->str, A_DIM);
}

static void draw(struct mp_top *top)
{
    erase();
    int y = 0;
    for (guint i = 0; i < top->snapshot->header->len && y < LINES / 3; i++)
        put_line(top, y++, top->snapshot->header->pdata[i], A_NORMAL);
    draw_tabs(top, y++);
    int height = MAX(LINES - 1 - y, 1);
    if (top->page == MP_PAGE_TABLE)
        draw_table(top, y, height);
    else
        draw_page(top, top->page == MP_PAGE_ROW ? top->details : top->snapshot->warnings, y,
                  height);
    draw_footer(top);
    refresh();
}

static void type_into_filter(struct mp_top *top, int key)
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
    mp_top_select_rows(top);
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

static void handle_table_key(struct mp_top *top, int key)
{
    top->cursor += movement(key);
    top->typing = key == '/';
    top->reversed ^= key == 'r';
    top->frozen ^= key == 'f';
    top->recent_only ^= key == 't';
    if (key == ESCAPE)
        g_string_truncate(top->filter, 0);
    mp_top_select_rows(top);
    if (key == 's') {
        mp_top_sort_by_next_column(top);
    } else if (key == 't') {
        mp_top_reload(top);
    } else if (key == '\n' || key == KEY_ENTER) {
        mp_top_open_row(top);
    } else if (key == 'w' && top->snapshot->warnings->len) {
        top->page = MP_PAGE_WARNINGS;
        top->first_detail = 0;
    }
}

static void handle_key(struct mp_top *top, int key)
{
    if (key == KEY_RESIZE) {
        top->terminal.width = (size_t)MAX(COLS, 1);
        if (top->page == MP_PAGE_ROW)
            mp_top_open_row(top);
    } else if (top->typing) {
        type_into_filter(top, key);
    } else if (key >= '1' && key < '1' + MP_TOP_TABS) {
        mp_top_switch_tab(top, (size_t)(key - '1'));
    } else if (key == '\t' || key == KEY_RIGHT || key == KEY_BTAB || key == KEY_LEFT) {
        mp_top_switch_tab(top, top->tab + (key == '\t' || key == KEY_RIGHT ? 1 : MP_TOP_TABS - 1));
    } else if (top->page == MP_PAGE_TABLE) {
        handle_table_key(top, key);
    } else if (key == ESCAPE || key == '\n' || key == KEY_BACKSPACE) {
        top->page = MP_PAGE_TABLE;
    } else {
        top->first_detail += movement(key);
    }
}

static bool terminal_is_gone(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

static void event_loop(struct mp_top *top)
{
    int64_t reload_at_us = 0;
    for (int key = ERR; (key != 'q' || top->typing) && !terminal_is_gone(); key = getch()) {
        if (key != ERR)
            handle_key(top, key);
        int64_t now_us = g_get_monotonic_time();
        if (now_us >= reload_at_us) {
            if (top->is_live && !top->frozen && top->page == MP_PAGE_TABLE)
                mp_top_reload(top);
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
    struct mp_top top = {
        .path = capture_path,
        .terminal = {.width = (size_t)MAX(COLS, 1), .unicode = g_get_charset(NULL)},
        .filter = g_string_new(NULL)};
    mp_top_switch_tab(&top, 0);
    event_loop(&top);
    mp_top_clear(&top);
    endwin();
    delscreen(screen);
    return true;
}
