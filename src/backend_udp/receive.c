/* A short datagram is read into a buffer with one system call. A batch is worth a second: a peek at
 * its first frame, which says where the kernel is to put the rest. */
#include "backend_udp/udp.h"
#include "core/system.h"

#include <poll.h>

enum {
    PEEKS_AFTER_BATCH = 3,
    FRAMES_WORTH_A_PEEK = 8,
    BYTES_PER_CALL = 256 * 1024,
    /* What a system call costs, as bytes copied. */
    CALL_BYTES = 8192,
};

struct queued_batch {
    struct av_unread_batch batch;
    int fd;
};

static int read_queued(struct av_unread_batch *batch, struct iovec *parts, unsigned count)
{
    const int fd = AV_CONTAINER(batch, struct queued_batch, batch)->fd;
    long got;
    /* An ICMP error that came since the peek is reported first, and the batch stays. */
    do
        got = av_recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, 0);
    while (got == -ECONNREFUSED || got == -EHOSTUNREACH || got == -EMSGSIZE);
    if (got < 0)
        return (int)got;
    return (size_t)got == batch->length ? 0 : -EIO;
}

/* Returns the datagram's whole length, or a negative errno. */
static long read_from(int fd, uint8_t *bytes, size_t room, int flags, struct av_location *from)
{
    union av_socket_name name;
    socklen_t size = sizeof name;
    const long got = av_system_result(
        syscall(SYS_recvfrom, fd, bytes, room, MSG_DONTWAIT | flags, &name, &size));
    if (got >= 0)
        *from = (struct av_location){av_address_of_name(&name.any), av_port_of_name(&name)};
    return got;
}

static bool is_worth_a_peek(const struct av_udp *udp, long length)
{
    return length >= FRAMES_WORTH_A_PEEK * (long)udp->hub.frame_bytes ||
           length > AV_BATCH_BYTES / 2;
}

static long take_by_buffer(struct av_udp *udp, av_time now)
{
    struct av_location from;
    const long got = read_from(udp->transport.fd, udp->buffer, sizeof udp->buffer, 0, &from);
    struct av_link *link =
        got > 0 ? av_link_from(&udp->transport, &from, udp->buffer, (size_t)got) : NULL;
    if (link)
        av_link_input(link, udp->buffer, (size_t)got, now);
    return got;
}

static long take_after_peek(struct av_udp *udp, av_time now)
{
    struct av_location from;
    const uint32_t head_bytes = udp->hub.frame_bytes;
    const long length =
        read_from(udp->transport.fd, udp->head, head_bytes, MSG_PEEK | MSG_TRUNC, &from);
    if (length < 0)
        return length;
    struct av_path *path =
        is_worth_a_peek(udp, length) ? av_transport_find(&udp->transport, &from) : NULL;
    if (!path || length > (long)sizeof udp->buffer)
        return take_by_buffer(udp, now);
    struct queued_batch queued = {
        .batch = {.head = udp->head,
                  .head_length = head_bytes,
                  .length = (size_t)length,
                  .buffer = udp->buffer,
                  .read = read_queued},
        .fd = udp->transport.fd,
    };
    av_link_input_unread(av_link_of(path), &queued.batch, now);
    return length;
}

bool av_udp_receive(struct av_transport *transport, av_time now)
{
    struct av_udp *udp = AV_CONTAINER(transport, struct av_udp, transport);
    /* After a pause a message most likely comes alone, and asking for more would delay it. */
    const long budget = udp->had_arrival ? BYTES_PER_CALL : 1;
    long spent = 0;
    long got = 0;
    while (spent < budget) {
        got = udp->peeks_left > 0 ? take_after_peek(udp, now) : take_by_buffer(udp, now);
        if (got < 0)
            break;
        if (is_worth_a_peek(udp, got))
            udp->peeks_left = PEEKS_AFTER_BATCH;
        else if (udp->peeks_left > 0)
            udp->peeks_left--;
        spent += CALL_BYTES + got;
    }
    if ((got < 0 && got != -EAGAIN) || (transport->events & POLLERR))
        av_udp_read_errors(transport, transport->fd);
    udp->had_arrival = spent > 0;
    return spent > 0;
}
