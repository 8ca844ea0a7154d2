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
    const unsigned count = endpoint->transport_count;
    struct pollfd waits[AV_MOST_TRANSPORTS + 1];
    for (unsigned i = 0; i <= count; i++)
        waits[i] =
            (struct pollfd){i < count ? endpoint->transports[i]->fd : interrupt_fd, POLLIN, 0};
    bool has_failed = syscall(SYS_ppoll, waits, count + 1, wait, NULL, (size_t)0) < 0;

    struct av_socket_events events = {0};
    for (unsigned i = 0; i < count; i++) {
        has_failed |= (waits[i].revents & POLLNVAL) != 0;
        events.by_rank[i] = waits[i].revents;
    }
    uint64_t interrupts;
    if (waits[count].revents)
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
    for (unsigned rank = 0; rank < lane->endpoint.transport_count; rank++) {
        struct av_transport *transport = lane->endpoint.transports[rank];
        transport->events = (short)(transport->events | events.by_rank[rank]);
    }
}

void av_sockets_look(struct av_lane *lane, av_time now)
{
    lane->next_look = now + LOOK_INTERVAL;
    av_sockets_note(lane, ask_kernel(lane, -1, &(struct timespec){0}));
}
