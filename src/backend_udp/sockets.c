#include "backend_udp/udp.h"
#include "core/system.h"

/* Nothing comes from there. */
enum {
    DISCARD_PORT = 9
};

static int aim_pair(struct av_udp *udp, const struct av_address *address, uint16_t port)
{
    const union av_socket_name to = av_host_socket_name(udp->transport.config.host, address, port);
    udp->pair_is_pure = false;
    return (int)av_system_result(syscall(SYS_connect, udp->pair_fd, &to, sizeof to));
}

static int park_pair(struct av_udp *udp)
{
    return aim_pair(udp, &udp->transport.config.host->address, DISCARD_PORT);
}

/* The port is open to sharing only for that moment. We can do without the socket. */
static void open_pair(struct av_udp *udp)
{
    struct av_reason ignored;
    (void)av_set_option(udp->transport.fd, SOL_SOCKET, SO_REUSEADDR, 1);
    udp->pair_fd = av_udp_open(&udp->transport.config, true, &ignored);
    (void)av_set_option(udp->transport.fd, SOL_SOCKET, SO_REUSEADDR, 0);
    udp->pairing_failed = udp->pair_fd < 0 || park_pair(udp) != 0 ||
                          av_set_option(udp->pair_fd, SOL_SOCKET, SO_REUSEADDR, 0) != 0;
    if (udp->pairing_failed) {
        av_close(&udp->pair_fd);
        return;
    }
    (void)av_grow_buffer(udp->pair_fd, SO_RCVBUF, SO_RCVBUFFORCE);
    udp->transport.second_fd = &udp->pair_fd;
}

int av_udp_open_sockets(struct av_udp *udp, uint32_t *queue_bytes, struct av_reason *why)
{
    udp->pair_fd = -1;
    udp->transport.fd = av_udp_open(&udp->transport.config, false, why);
    if (udp->transport.fd < 0)
        return udp->transport.fd;
    *queue_bytes = av_grow_buffer(udp->transport.fd, SO_RCVBUF, SO_RCVBUFFORCE);
    udp->owner = getpid();
    open_pair(udp);
    return 0;
}

void av_udp_close_sockets(struct av_udp *udp)
{
    av_close(&udp->pair_fd);
    av_close(&udp->transport.fd);
}

void av_udp_unpair(struct av_udp *udp)
{
    udp->paired = NULL;
    /* In the child of a fork, the socket is still the parent's. */
    if (getpid() == udp->owner)
        (void)park_pair(udp);
}

int av_udp_socket_for(struct av_udp *udp, struct av_link *link)
{
    if (!udp->paired && udp->transport.open_paths == 1 && link->is_established &&
        !udp->pairing_failed) {
        udp->pairing_failed =
            aim_pair(udp, &link->path.location.address, link->path.location.port) != 0;
        udp->paired = udp->pairing_failed ? NULL : link;
        /* Some of the peer's frames may be on the other socket. */
        udp->transport.events |= AV_FD_READY;
    }
    return udp->paired == link ? udp->pair_fd : udp->transport.fd;
}
