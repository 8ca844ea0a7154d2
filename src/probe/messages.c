#include "probe/messages.h"

#include "core/system.h"

#include <poll.h>

int milliseconds_until(av_time deadline)
{
    const av_time now = av_clock();
    return deadline <= now ? 0 : (int)earlier((deadline - now) / AV_MILLISECOND + 1, INT32_MAX);
}

bool await_event(int fd, short events, av_time deadline)
{
    struct pollfd watched = {.fd = fd, .events = events};
    while (poll(&watched, 1, milliseconds_until(deadline)) <= 0)
        if (av_clock() >= deadline)
            return false;
    return true;
}

/* So little is ever under way that a full socket means a peer that has long stopped reading. */
int send_message(int fd, const struct message *message)
{
    struct message stamped = *message;
    stamped.version = PROTOCOL_VERSION;
    const long sent = av_send(fd, &stamped, sizeof stamped);
    return sent < 0 ? (int)sent : sent == sizeof stamped ? 0 : -ENOBUFS;
}

int receive_part(int fd, struct message *message, size_t *filled)
{
    const long count = av_recv(fd, (char *)message + *filled, sizeof *message - *filled);
    if (count <= 0)
        return count == 0 ? -EPIPE : (int)count;
    *filled += (size_t)count;
    return *filled < sizeof *message ? -EAGAIN : 0;
}

int receive_message(int fd, struct message *message, av_time deadline)
{
    size_t filled = 0;
    int error = -EAGAIN;
    while (error == -EAGAIN)
        error = await_event(fd, POLLIN, deadline) ? receive_part(fd, message, &filled) : -ETIMEDOUT;
    return error;
}
