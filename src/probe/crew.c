#include "probe/crew.h"

#include "core/system.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A process that gives up at its own timeout can say more than we can. */
#define GRACE (2 * AV_SECOND)

struct crew crew_make(uint32_t size, av_time timeout)
{
    const struct crew crew = {allocate(size, sizeof *crew.members), size, timeout, av_clock()};
    for (uint32_t rank = 0; rank < size; rank++)
        crew.members[rank].fd = -1;
    return crew;
}

void crew_free(struct crew *crew)
{
    for (uint32_t rank = 0; rank < crew->size; rank++)
        if (crew->members[rank].fd >= 0)
            close(crew->members[rank].fd);
    free(crew->members);
}

static void tell_all(const struct crew *crew, const struct message *message)
{
    for (uint32_t rank = 0; rank < crew->size; rank++)
        if (crew->members[rank].fd >= 0)
            send_message(crew->members[rank].fd, message);
}

void crew_dismiss(const struct crew *crew)
{
    tell_all(crew, &(struct message){.kind = MESSAGE_DONE});
}

void crew_fail(const struct crew *crew, const char *format, ...)
{
    struct message message = {.kind = MESSAGE_FAILED};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.reason, sizeof message.reason, format, arguments);
    va_end(arguments);
    /* First, since a launcher may end us as soon as another process has failed. */
    remark("%s", message.reason);
    tell_all(crew, &message);
    exit(EXIT_OWN_ERROR);
}

static noreturn void lose(const struct crew *crew, uint32_t rank, int error)
{
    crew_fail(crew, "rank %u on %s was lost before the probe was over: %s", rank,
              crew->members[rank].hello.name,
              error == -EPIPE || error == -ECONNRESET ? "it has ended" : strerror(-error));
}

void crew_order(struct crew *crew, uint32_t rank, const struct message *order)
{
    const int error = send_message(crew->members[rank].fd, order);
    if (error)
        lose(crew, rank, error);
    crew->members[rank].awaited = order->kind;
}

static void hear(struct crew *crew, uint32_t rank)
{
    struct member *member = &crew->members[rank];
    const int error = receive_part(member->fd, &member->answer, &member->filled);
    if (error == -EAGAIN)
        return;
    if (error)
        lose(crew, rank, error);
    if (!member->awaited || member->answer.kind != member->awaited)
        lose(crew, rank, -EPROTO);
    member->filled = 0;
    member->awaited = 0;
}

/* `crew->size` if there is none. */
static uint32_t first_debtor(const struct crew *crew)
{
    uint32_t rank = 0;
    while (rank < crew->size && !crew->members[rank].awaited)
        rank++;
    return rank;
}

void crew_await(struct crew *crew)
{
    struct pollfd *watched = allocate(crew->size, sizeof *watched);
    for (uint32_t rank = 0; rank < crew->size; rank++)
        watched[rank] = (struct pollfd){.fd = crew->members[rank].fd, .events = POLLIN};
    const av_time deadline = av_clock() + crew->timeout + GRACE;
    for (uint32_t debtor; (debtor = first_debtor(crew)) < crew->size;) {
        if (av_clock() >= deadline)
            crew_fail(crew, "rank %u on %s did not answer within %u s", debtor,
                      crew->members[debtor].hello.name, (unsigned)(crew->timeout / AV_SECOND));
        if (av_clock() >= crew->last_sign_of_life + crew->timeout) {
            tell_all(crew, &(struct message){.kind = MESSAGE_STILL_HERE});
            crew->last_sign_of_life = av_clock();
        }
        if (poll(watched, crew->size,
                 milliseconds_until(earlier(deadline, crew->last_sign_of_life + crew->timeout))) <=
            0)
            continue;
        for (uint32_t rank = 0; rank < crew->size; rank++)
            if (watched[rank].revents)
                hear(crew, rank);
    }
    free(watched);
}
