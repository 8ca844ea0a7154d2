#include "output/progress.h"

#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

struct progress progress_start(size_t turn_count)
{
    return (struct progress){.turn_count = turn_count, .is_terminal = isatty(STDERR_FILENO)};
}

static size_t percent_done(const struct progress *progress)
{
    return 100 * progress->turns_begun / GREATER(progress->turn_count, 1);
}

void progress_begin_round(struct progress *progress, const char *experiment, unsigned round,
                          unsigned rounds)
{
    SET_TEXT(progress->round, "%s, round %u of %u", experiment, round + 1, rounds);
    if (!progress->is_terminal)
        fprintf(stderr, "[%3zu%%] %s\n", percent_done(progress), progress->round);
}

void progress_show_turn(struct progress *progress, const char *name, uint32_t size)
{
    if (progress->is_terminal)
        fprintf(stderr, CLEAR_LINE "[%3zu%%] %s: %s, %s ", percent_done(progress), progress->round,
                name, format_size(size).text);
    progress->turns_begun++;
}

void progress_clear(const struct progress *progress)
{
    if (progress->is_terminal)
        fputs(CLEAR_LINE, stderr);
}
