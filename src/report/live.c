#include "report/live.h"

#include "core/system.h"
#include "report/listing.h"
#include "report/watch.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"
#include "util/utf8.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

enum {
    SIDEWAYS_STEP = 16,
    LEAST_ROWS_WITH_BAR = 3,
    KEY_CONTROL_L = 12,
};

struct view {
    struct watch watch;
    struct listing listing;
    struct folding folding;
    bool is_folded_by_hand;
    size_t cursor;
    size_t first_line;
    size_t first_column;
};

static volatile sig_atomic_t ending_signal;

static size_t body_rows(void)
{
    return LINES >= LEAST_ROWS_WITH_BAR ? (size_t)LINES - 1 : 1;
}

static bool would_all_fit(const struct snapshot *snapshot)
{
    const size_t lines_of_a_job = 7;
    size_t count = 0;
    for (size_t i = 0; i < snapshot->job_count; i++) {
        const struct job *job = &snapshot->jobs[i];
        count += lines_of_a_job + job->region_count + 2 * job->rank_count + job->flow_count;
    }
    return count <= body_rows();
}

/* The count of lines if it has none. */
static size_t first_line_of(const struct listing *listing, struct subject subject)
{
    size_t line = 0;
    while (line < listing->count && !is_same_subject(listing->lines[line].subject, subject))
        line++;
    return line;
}

/* The cursor stays with its job or rank while lines come and go. */
static void list_again(struct view *view)
{
    if (!view->is_folded_by_hand)
        view->folding.shows_qps = would_all_fit(&view->watch.snapshot);
    struct listing listing = listing_make(&view->watch.snapshot, &view->folding);
    if (view->listing.count > 0 && view->listing.lines[view->cursor].subject.id != 0) {
        const struct subject subject = view->listing.lines[view->cursor].subject;
        size_t offset = view->cursor - first_line_of(&view->listing, subject);
        size_t line = first_line_of(&listing, subject);
        for (; offset > 0 && line + 1 < listing.count; offset--)
            line += is_same_subject(listing.lines[line + 1].subject, subject);
        if (line < listing.count)
            view->cursor = line;
    }
    listing_free(&view->listing);
    view->listing = listing;
    if (view->cursor >= listing.count)
        view->cursor = listing.count - 1;
}

/* Fills the row. A character that the locale lacks becomes '?', and a line that goes on, '>'. */
static void draw_text(int row, const char *text, size_t skipped, attr_t style)
{
    attr_set(style, 0, NULL);
    mvhline(row, 0, ' ' | style, COLS);
    const size_t edge = skipped + (size_t)COLS;
    for (size_t column = 0; *text != '\0';) {
        const size_t length = av_utf8_length(text);
        wchar_t wide[2] = {0};
        if (mbrtowc(wide, text, length, &(mbstate_t){0}) != length || wcwidth(wide[0]) < 0)
            wide[0] = L'?';
        const size_t width = (size_t)wcwidth(wide[0]);
        text += length;
        if (column + width + (*text != '\0') > edge) {
            mvaddch(row, COLS - 1, '>');
            break;
        }
        if (column >= skipped)
            mvaddwstr(row, (int)(column - skipped), wide);
        column += width;
    }
}

static void scroll_to_cursor(struct view *view)
{
    const size_t rows = body_rows();
    const size_t last_first = view->listing.count > rows ? view->listing.count - rows : 0;
    if (view->first_line > last_first)
        view->first_line = last_first;
    if (view->first_line > view->cursor)
        view->first_line = view->cursor;
    if (view->first_line + rows <= view->cursor)
        view->first_line = view->cursor - rows + 1;
}

static void draw(struct view *view)
{
    scroll_to_cursor(view);
    erase();
    for (size_t row = 0; row < body_rows() && view->first_line + row < view->listing.count; row++) {
        const struct line *line = &view->listing.lines[view->first_line + row];
        const attr_t style = line->kind == LINE_HEADING ? A_DIM
                             : line->kind == LINE_PLAIN ? A_NORMAL
                                                        : A_BOLD;
        const bool has_cursor = view->first_line + row == view->cursor && line->subject.id != 0;
        draw_text((int)row, line->text, view->first_column, has_cursor ? A_REVERSE : style);
    }
    if (LINES >= LEAST_ROWS_WITH_BAR) {
        char *bar =
            format_text("q quit  arrows scroll  Enter fold  a all QPs   %s, line %zu of %zu",
                        say_count(view->watch.snapshot.job_count, "job", "jobs").text,
                        view->cursor + 1, view->listing.count);
        draw_text(LINES - 1, bar, 0, A_REVERSE);
        free(bar);
    }
    refresh();
}

static void turn_fold(struct view *view)
{
    struct folding *folding = &view->folding;
    const struct subject subject = view->listing.lines[view->cursor].subject;
    view->is_folded_by_hand = true;
    view->cursor = first_line_of(&view->listing, subject);
    for (size_t i = 0; i < folding->turned_count; i++) {
        if (is_same_subject(folding->turned[i], subject)) {
            folding->turned[i] = folding->turned[--folding->turned_count];
            return;
        }
    }
    folding->turned = grow(folding->turned, folding->turned_count, sizeof subject);
    folding->turned[folding->turned_count++] = subject;
}

static void move_up(struct view *view, size_t lines)
{
    view->cursor -= lines < view->cursor ? lines : view->cursor;
}

static void move_down(struct view *view, size_t lines)
{
    const size_t below = view->listing.count - 1 - view->cursor;
    view->cursor += lines < below ? lines : below;
}

static void move_right(struct view *view)
{
    for (size_t i = 0; i < view->listing.count; i++) {
        if (text_width(view->listing.lines[i].text) > view->first_column + (size_t)COLS) {
            view->first_column += SIDEWAYS_STEP;
            return;
        }
    }
}

static void obey(struct view *view, int key)
{
    if (key == KEY_UP || key == 'k')
        move_up(view, 1);
    else if (key == KEY_DOWN || key == 'j')
        move_down(view, 1);
    else if (key == KEY_PPAGE)
        move_up(view, body_rows());
    else if (key == KEY_NPAGE)
        move_down(view, body_rows());
    else if (key == KEY_HOME || key == 'g')
        move_up(view, SIZE_MAX);
    else if (key == KEY_END || key == 'G')
        move_down(view, SIZE_MAX);
    else if (key == KEY_LEFT || key == 'h')
        view->first_column -= view->first_column > 0 ? SIDEWAYS_STEP : 0;
    else if (key == KEY_RIGHT || key == 'l')
        move_right(view);
    else if (key == KEY_CONTROL_L)
        clearok(curscr, TRUE);
    else if (key == KEY_RESIZE)
        list_again(view);
}

static void obey_folding(struct view *view, int key)
{
    if (key == '\n' || key == KEY_ENTER || key == ' ') {
        turn_fold(view);
        list_again(view);
    } else if (key == 'a') {
        view->is_folded_by_hand = true;
        view->folding.shows_qps = !view->folding.shows_qps;
        view->folding.turned_count = 0;
        list_again(view);
    }
}

static bool has_hung_up(int fd)
{
    struct pollfd terminal = {.fd = fd};
    return poll(&terminal, 1, 0) > 0;
}

static void leave_screen(void)
{
    if (!isendwin())
        endwin();
}

static void note_signal(int number)
{
    ending_signal = number;
}

/* ncurses' own handler would exit with 1, and hide the signal from the shell. */
static void catch_unless_ignored(int number)
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = note_signal}, NULL);
}

/* Where stdin is no terminal, the keys come from the one that shows the view. */
static void enter_screen(void)
{
    FILE *keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!keys)
        die(EXIT_OWN_ERROR, "there is no terminal to read keys from; use --once");
    SCREEN *screen = newterm(NULL, stdout, keys);
    if (!screen || !tigetstr("cup")) {
        const char *name = getenv("TERM");
        if (screen)
            endwin();
        die(EXIT_OWN_ERROR, "can't draw on a terminal with TERM='%s'; set TERM, or use --once",
            name ? name : "");
    }
    atexit(leave_screen);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
}

void show_live(av_time interval)
{
    struct view view = {0};
    watch_look(&view.watch);
    catch_unless_ignored(SIGINT);
    catch_unless_ignored(SIGTERM);
    enter_screen();
    list_again(&view);
    av_time due = av_clock() + interval;
    while (!ending_signal && !has_hung_up(STDOUT_FILENO)) {
        draw(&view);
        const av_time now = av_clock();
        timeout(due > now ? (int)((due - now) / AV_MILLISECOND) + 1 : 0);
        const int key = getch();
        if (key == 'q' || key == 'Q')
            break;
        obey(&view, key);
        obey_folding(&view, key);
        if (av_clock() >= due) {
            watch_look(&view.watch);
            list_again(&view);
            due = av_clock() + interval;
        }
    }
    leave_screen();
    listing_free(&view.listing);
    snapshot_free(&view.watch.snapshot);
    free(view.folding.turned);
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
}
