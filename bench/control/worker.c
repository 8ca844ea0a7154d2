#include "control/worker.h"

#include "control/channel.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct worker *self;
static struct scoreboard *board;

void worker_begin(const struct worker *worker, struct scoreboard *scoreboard)
{
    self = worker;
    board = scoreboard;
}

static noreturn void conclude(enum status status, const char *text)
{
    if (!atomic_flag_test_and_set(&board->has_verdict)) {
        explain(&board->outcome.why, "%s", text);
        board->outcome.status = status;
    }
    if (status != STATUS_OK && self->channel >= 0)
        send_message(self->channel, status == STATUS_SKIPPED ? MESSAGE_SKIPPED : MESSAGE_FAILED,
                     text, strlen(text));
    _exit(EXIT_SUCCESS);
}

void succeed(void)
{
    conclude(STATUS_OK, "");
}

void give_up(enum status status, const char *format, ...)
{
    char text[REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    make_printable(text);
    conclude(status, text);
}

int must(int result, const char *action)
{
    if (result < 0)
        fail_case("can't %s: %s", action, strerror(errno));
    return result;
}

void require_peer(const struct worker *worker, const uint8_t gid[GID_SIZE], const char *what)
{
    const struct in6_addr client = address_as_gid(&worker->peer);
    if (worker->distrusts_address && memcmp(gid, &client, GID_SIZE) != 0)
        fail_case("the %s is not that of the client's address, %s", what,
                  address_format(&worker->peer).text);
}

void report(enum metric metric, double value)
{
    if (is_leader(self))
        board->outcome.values[metric] = value;
}

void meet_team(const struct worker *worker)
{
    if (!is_leader(worker)) {
        meet(worker->channel);
        return;
    }
    for (unsigned rank = 1; rank < worker->team_size; rank++)
        receive_number(worker->channels[rank], 0);
    for (unsigned rank = 1; rank < worker->team_size; rank++)
        send_number(worker->channels[rank], 0);
}

uint64_t start_together(const struct worker *worker)
{
    meet_team(worker);
    /* Those who are told first may take the leader's core while it tells the others. */
    const uint64_t start = now();
    meet_team(worker);
    return start;
}

void take_core(const struct worker *worker, bool stays)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    unsigned to_pass = worker->rank % (unsigned)CPU_COUNT(&allowed);
    size_t core = 0;
    while (!CPU_ISSET(core, &allowed) || to_pass-- > 0)
        core++;
    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    CPU_SET(core, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
    if (!stays)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
