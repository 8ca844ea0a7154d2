/* A short datagram is read into a buffer with one system call. A batch is worth a second: a peek at
 * its first frame, which says where the kernel is to put the rest. */
#include "backend_udp/udp.h"
#include "core/system.h"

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

/* Returns the datagram's whole length, or a negative errno. `*link` is NULL for stray traffic. */
static long read_from(struct av_udp *udp, int fd, struct iovec room, int flags,
                      struct av_link **link)
{
    const bool is_known = fd == udp->pair_fd && udp->paired && udp->pair_is_pure;
    union av_socket_name name = {0};
    socklen_t size = sizeof name;
    const long got = av_system_result(syscall(SYS_recvfrom, fd, room.iov_base, room.iov_len,
                                              MSG_DONTWAIT | flags, is_known ? NULL : &name,
                                              is_known ? NULL : &size));
    *link = is_known ? udp->paired : NULL;
    if (got > 0 && !is_known) {
        const struct av_location from = {av_address_of_name(&name.any), av_port_of_name(&name)};
        *link = av_link_from(&udp->transport, &from, room.iov_base, (size_t)got);
    }
    return got;
}

static bool is_worth_a_peek(const struct av_udp *udp, long length)
{
    return length >= FRAMES_WORTH_A_PEEK * (long)udp->hub.frame_bytes ||
           length > AV_BATCH_BYTES / 2;
}

static long take_by_buffer(struct av_udp *udp, int fd, av_time now)
{
    struct av_link *link;
    const long got = read_from(udp, fd, (struct iovec){udp->buffer, sizeof udp->buffer}, 0, &link);
    if (got > 0 && link)
        av_link_input(link, udp->buffer, (size_t)got, now);
    return got;
}

static long take_after_peek(struct av_udp *udp, int fd, av_time now)
{
    struct av_link *link;
    const struct iovec head = {udp->head, udp->hub.frame_bytes};
    const long length = read_from(udp, fd, head, MSG_PEEK | MSG_TRUNC, &link);
    if (length < 0)
        return length;
    if (!link || !is_worth_a_peek(udp, length) || length > (long)sizeof udp->buffer)
        return take_by_buffer(udp, fd, now);
    struct queued_batch queued = {
        .batch = {.head = udp->head,
                  .head_length = head.iov_len,
                  .length = (size_t)length,
                  .buffer = udp->buffer,
                  .read = read_queued},
        .fd = fd,
    };
    av_link_input_unread(link, &queued.batch, now);
    return length;
}

/* Nothing may land before it has proved genuine. */
static long take_sealed(struct av_udp *udp, int fd, av_time now)
{
    union av_socket_name name = {0};
    const long got = av_system_result(syscall(SYS_recvfrom, fd, udp->buffer, sizeof udp->buffer,
                                              MSG_DONTWAIT, &name, &(socklen_t){sizeof name}));
    if (got > 0) {
        const struct av_location from = {av_address_of_name(&name.any), av_port_of_name(&name)};
        av_udp_take_sealed(&udp->hub, &udp->transport, udp->transport.fd, &from, udp->buffer,
                           (size_t)got, now);
    }
    return got;
}

/* Returns whether anything came. */
static bool take_some(struct av_udp *udp, int fd, long budget, av_time now)
{
    long spent = 0;
    long got = 0;
    while (spent < budget) {
        if (udp->hub.key)
            got = take_sealed(udp, fd, now);
        else
            got =
                udp->peeks_left > 0 ? take_after_peek(udp, fd, now) : take_by_buffer(udp, fd, now);
        if (got < 0)
            break;
        if (is_worth_a_peek(udp, got))
            udp->peeks_left = PEEKS_AFTER_BATCH;
        else if (udp->peeks_left > 0)
            udp->peeks_left--;
        spent += CALL_BYTES + got;
    }
    if (got == -EAGAIN && fd == udp->pair_fd)
        udp->pair_is_pure = true;
    else if (got < 0 && got != -EAGAIN)
        av_udp_read_errors(&udp->transport, fd);
    return spent > 0;
}

bool av_udp_receive(struct av_transport *transport, unsigned events, av_time now)
{
    struct av_udp *udp = av_udp_of(transport);
    /* After a pause a message most likely comes alone, and asking for more would delay it. */
    const long budget = udp->had_arrival ? BYTES_PER_CALL : 1;
    if (udp->paired && (transport->open_paths != 1 || !udp->paired->is_established))
        av_udp_unpair(udp);
    bool arrived = false;
    if (udp->paired || (events & AV_SECOND_FD_READY))
        arrived = take_some(udp, udp->pair_fd, budget, now);
    if (!udp->paired || (events & AV_FD_READY))
        arrived |= take_some(udp, transport->fd, udp->paired ? BYTES_PER_CALL : budget, now);
    if (events & AV_FD_ERROR) {
        av_udp_read_errors(transport, transport->fd);
        av_udp_read_errors(transport, udp->pair_fd);
    }
    udp->had_arrival = arrived;
    return arrived;
}
