/* Bare TCP and UDP. */
#include "control/channel.h"
#include "measure/bare.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_BATCH_BYTES = 65000,
    MAX_BATCH_SEGMENTS = 64,
    UDP_IPV4_HEADERS = 28,
    UDP_IPV6_HEADERS = 48,
    WANTED_RECEIVE_BUFFER = 4 * MIB,
};

static size_t udp_batch_bytes;

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

size_t bytes_moved(ssize_t result, const char *action)
{
    if (result < 0 && (errno == EAGAIN || errno == ENOBUFS || errno == EINTR))
        return 0;
    must(result < 0 ? -1 : 0, action);
    return (size_t)result;
}

static size_t put_bytes(int fd, const uint8_t *bytes, size_t size)
{
    return bytes_moved(send(fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL), "send");
}

static size_t get_bytes(int fd, uint8_t *bytes, size_t room, bool may_sleep)
{
    const ssize_t result = recv(fd, bytes, room, may_sleep ? 0 : MSG_DONTWAIT);
    /* The peer has closed. A thread leaves it to the main one to find out if that was early. */
    while (may_sleep && (result == 0 || (result < 0 && errno == ECONNRESET)))
        pause();
    return bytes_moved(result, "receive");
}

int open_bound_socket(const struct worker *worker, int type)
{
    const union address *own = &worker->host.address;
    const int fd = must(socket(own->any.sa_family, type | SOCK_CLOEXEC, 0), "open a socket");
    must(bind(fd, &own->any, address_size(own)), "bind a socket");
    return fd;
}

static void announce_port(int fd, int channel)
{
    const union address own = own_address_of(fd);
    send_number(channel, address_port(&own));
}

static void connect_to_announced_port(const struct worker *worker, int fd, int channel)
{
    const union address peer =
        address_with_port(worker->peer, (uint16_t)receive_number(channel, UINT16_MAX));
    must(connect(fd, &peer.any, address_size(&peer)), "connect a bare socket");
}

/* Unless the job names one, CUBIC: BBR's pacing would keep TCP below its limit. */
static void choose_congestion_control(int fd, const char *wanted)
{
    const char *name = wanted[0] ? wanted : "cubic";
    if (setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name)) < 0 && wanted[0])
        skip_case("can't use the congestion control %s: %s", name, strerror(errno));
}

static int accept_peer(int listener, int channel)
{
    must(listen(listener, 1), "listen");
    announce_port(listener, channel);
    meet(channel);
    const int fd = must(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept a connection");
    close(listener);
    return fd;
}

int connect_tcp(const struct worker *worker, int channel, bool listens)
{
    const int fd = open_bound_socket(worker, SOCK_STREAM);
    choose_congestion_control(fd, worker->job.congestion_control);
    if (listens)
        return accept_peer(fd, channel);
    connect_to_announced_port(worker, fd, channel);
    meet(channel);
    return fd;
}

static int open_tcp(const struct worker *worker)
{
    /* A server never connects to a port of its client's choosing. */
    const int fd = connect_tcp(worker, worker->channel, !is_leader(worker));
    const union address caller = peer_address_of(fd);
    const struct in6_addr gid = address_as_gid(&caller);
    require_peer(worker, gid.s6_addr, "TCP connection");
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, worker->job.pattern == PING_PONG);
    return fd;
}

static int open_udp(const struct worker *worker)
{
    const int fd = open_bound_socket(worker, SOCK_DGRAM);
    announce_port(fd, worker->channel);
    connect_to_announced_port(worker, fd, worker->channel);
    set_option(fd, SOL_SOCKET, SO_RCVBUF, WANTED_RECEIVE_BUFFER);

    const bool is_v6 = address_is_v6(&worker->peer);
    int mtu = 0;
    must(getsockopt(fd, is_v6 ? IPPROTO_IPV6 : IPPROTO_IP, is_v6 ? IPV6_MTU : IP_MTU, &mtu,
                    &(socklen_t){sizeof mtu}),
         "read the path's MTU");
    const int segment =
        LESSER(mtu - (is_v6 ? UDP_IPV6_HEADERS : UDP_IPV4_HEADERS), MAX_BATCH_BYTES);
    udp_batch_bytes = (size_t)segment;
    if (worker->job.size > udp_batch_bytes && set_option(fd, SOL_UDP, UDP_SEGMENT, segment) == 0) {
        udp_batch_bytes *= LESSER(MAX_BATCH_BYTES / udp_batch_bytes, MAX_BATCH_SEGMENTS);
        set_option(fd, SOL_UDP, UDP_GRO, 1);
    }
    return fd;
}

static size_t put_udp(int fd, const uint8_t *bytes, size_t size)
{
    return put_bytes(fd, bytes, LESSER(size, udp_batch_bytes));
}

const struct bare_socket bare_tcp = {open_tcp, put_bytes, get_bytes};
const struct bare_socket bare_udp = {open_udp, put_udp, get_bytes};
