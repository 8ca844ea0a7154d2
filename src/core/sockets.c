/* A lane's look at its transports' descriptors. */
#include "core/lane.h"
#include "core/system.h"

#include <poll.h>

/* How long a program that polls may leave a new peer, or the end of one, unnoticed. */
#define LOOK_INTERVAL (200 * AV_MICROSECOND)

static struct av_socket_events ask_kernel(const struct av_lane *lane, int interrupt_fd,
                                          const struct timespec *wait)
{
    const struct av_endpoint *endpoint = &lane->endpoint;
    struct pollfd waits[1 + 2 * AV_MOST_TRANSPORTS] = {{interrupt_fd, POLLIN, 0}};
    nfds_t count = 1;
    for (unsigned rank = 0; rank < endpoint->transport_count; rank++) {
        const struct av_transport *transport = endpoint->transports[rank];
        waits[count++] = (struct pollfd){transport->fd, POLLIN, 0};
        waits[count++] =
            (struct pollfd){transport->second_fd ? *transport->second_fd : -1, POLLIN, 0};
    }
    bool has_failed = syscall(SYS_ppoll, waits, count, wait, NULL, (size_t)0) < 0;

    struct av_socket_events events = {0};
    for (unsigned rank = 0; rank < endpoint->transport_count; rank++) {
        const int first = waits[1 + 2 * rank].revents;
        const int second = waits[2 + 2 * rank].revents;
        has_failed |= ((first | second) & POLLNVAL) != 0;
        events.by_rank[rank] =
            (uint8_t)((first ? AV_FD_READY : 0) | (second ? AV_SECOND_FD_READY : 0) |
                      ((first | second) & POLLERR ? AV_FD_ERROR : 0));
    }
    uint64_t interrupts;
    if (waits[0].revents)
        syscall(SYS_read, interrupt_fd, &interrupts, sizeof interrupts);
    if (has_failed && !wait)
        av_nap();
    return events;
}

struct av_socket_events av_sockets_await(const struct av_lane *lane)
{
    return ask_kernel(lane, lane->interrupt_fd, NULL);
}

void av_sockets_note(struct av_lane *lane, struct av_socket_events events)
{
    for (unsigned rank = 0; rank < lane->endpoint.transport_count; rank++)
        lane->endpoint.transports[rank]->events |= events.by_rank[rank];
}

AV_ASIDE void av_sockets_look(struct av_lane *lane, av_time now)
{
    lane->next_look = now + LOOK_INTERVAL;
    av_sockets_note(lane, ask_kernel(lane, -1, &(struct timespec){0}));
}
