#include "backend_roce/roce.h"

#include "backend_udp/port.h"
#include "core/system.h"

#include <infiniband/verbs.h>
#include <netinet/udp.h>
#include <stdlib.h>

/* 0 if none fits. */
static uint8_t port_mtu(const struct av_host *host)
{
    const uint32_t overhead =
        av_roce_envelope_length(&host->address) + AV_ROCE_MAX_HEADER_BYTES + AV_ROCE_CRC_BYTES;
    uint8_t mtu = IBV_MTU_4096;
    while (mtu >= IBV_MTU_256 && av_mtu_bytes(mtu) + overhead > host->mtu)
        mtu--;
    return mtu;
}

static void set_receiving_options(int fd, const struct av_host *host)
{
    const bool is_ipv4 = av_address_is_ipv4(&host->address);
    const int level = is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    (void)av_set_option(fd, level, is_ipv4 ? IP_RECVTOS : IPV6_RECVTCLASS, 1);
    (void)av_set_option(fd, level, is_ipv4 ? IP_RECVTTL : IPV6_RECVHOPLIMIT, 1);
    (void)av_set_option(fd, IPPROTO_UDP, UDP_GRO, 1);
    (void)av_set_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);
    (void)av_grow_buffer(fd, SO_RCVBUF, SO_RCVBUFFORCE);
}

/* Returns a descriptor, or a negative errno. */
static int open_shared_port(const struct av_host *host, struct av_reason *why)
{
    int fd = socket(av_address_family(&host->address), SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int error = fd < 0 ? -errno : av_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (!error) {
        set_receiving_options(fd, host);
        error = av_host_bind(host, fd, AV_ROCE_PORT);
    }
    if (!error)
        return fd;
    av_close(&fd);
    if (error == -EADDRINUSE)
        return av_fail(why, EBUSY,
                       "UDP port %u of %s is taken, by the kernel's Soft-RoCE or by another user; "
                       "use --backend rdma for the former, or another --interface",
                       AV_ROCE_PORT, av_address_format(&host->address).text);
    return av_fail(why, -error, "can't take UDP port %u of %s: %s", AV_ROCE_PORT,
                   av_address_format(&host->address).text, strerror(-error));
}

static int probe(const struct av_host *host, struct av_reason *why)
{
    if (port_mtu(host) == 0)
        return av_fail(why, EMSGSIZE,
                       "%s has an MTU of %u, too small for RoCE's least of 256 and its headers",
                       host->interface, host->mtu);
    const int error = av_roce_load_crc(why);
    int fd = error ? error : open_shared_port(host, why);
    if (fd < 0)
        return fd;
    av_close(&fd);
    return 0;
}

static void close_transport(struct av_transport *transport)
{
    struct av_roce *roce = av_roce_of(transport);
    av_timer_cancel(transport->config.timers, &roce->retry);
    av_timer_cancel(transport->config.timers, &roce->steering.timer);
    av_close(&transport->fd);
    av_close(&roce->own_fd);
    av_close(&roce->management_fd);
    free(roce);
}

static int open_transport(const struct av_transport_config *config, struct av_transport **transport,
                          struct av_reason *why)
{
    int own_fd = av_udp_open(config, false, why);
    if (own_fd < 0)
        return own_fd;
    struct av_roce *roce = calloc(1, sizeof *roce);
    const int fd =
        roce ? open_shared_port(config->host, why) : av_fail(why, ENOMEM, "out of memory");
    if (!roce || fd < 0) {
        av_close(&own_fd);
        free(roce);
        return fd;
    }
    set_receiving_options(own_fd, config->host);
    roce->transport =
        (struct av_transport){.config = *config, .fd = fd, .second_fd = &roce->own_fd};
    roce->own_fd = own_fd;
    roce->management_fd = -1;
    av_roce_sending_open(roce);
    av_roce_inbox_open(&roce->inbox);
    av_roce_steering_open(roce);
    *transport = &roce->transport;
    return 0;
}

static struct av_path *open_path(const struct av_path *base)
{
    struct av_roce_path *path = calloc(1, sizeof *path);
    if (!path)
        return NULL;
    path->path = *base;
    av_list_init(&path->in_waiting);
    av_wire_open(&path->faulty_wire, &av_roce_wire_end, &path->path,
                 base->transport->config.timers);
    return &path->path;
}

static void close_path(struct av_path *base)
{
    struct av_roce_path *path = av_roce_path_of(base);
    av_wire_close(&path->faulty_wire);
    av_list_remove(&path->in_waiting);
    free(path);
}

static void connect_path(struct av_path *path, av_time now)
{
    (void)now;
    av_path_opened(path);
}

/* Payloads are copied as they are queued. */
static void revoke_nothing(struct av_path *path, const void *owner)
{
    (void)path;
    (void)owner;
}

static const struct av_packet_link packets = {
    .port = AV_ROCE_PORT,
    .mtu = port_mtu,
    .queue = av_roce_queue,
    .is_gone = av_roce_is_gone,
};

const struct av_backend av_backend_roce = {
    .name = "roce",
    .summary = "standard RoCEv2, which real adapters speak; needs no privileges",
    .connects_early = true,
    .has_frames = true,
    .packets = &packets,
    .probe = probe,
    .open = open_transport,
    .close = close_transport,
    .receive = av_roce_receive,
    .open_path = open_path,
    .close_path = close_path,
    .connect = connect_path,
    .flush = av_roce_flush,
    .revoke = revoke_nothing,
    .settle = av_roce_settle,
};
