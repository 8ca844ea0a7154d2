#include "backend_raw/raw.h"

#include "backend_raw/filter.h"
#include "core/system.h"

#include <stdlib.h>

/* Closing a packet socket takes the kernel some milliseconds. So we first ask for a type that there
 * isn't, which Linux looks at only after the capability. */
static int try_packet_socket(void)
{
    int fd = socket(AF_PACKET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 && errno == ESOCKTNOSUPPORT)
        return 0;
    if (fd < 0)
        fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    const int error = fd < 0 ? errno : 0;
    av_close(&fd);
    return error;
}

static int probe(const struct av_host *host, struct av_reason *why)
{
    if (!av_address_is_ipv4(&host->address))
        return av_fail(why, EAFNOSUPPORT,
                       "raw needs an IPv4 address, and %s is not one; udp and tcp work over IPv6",
                       av_address_format(&host->address).text);
    if (!host->is_ethernet && !host->is_loopback)
        return av_fail(why, EPROTONOSUPPORT,
                       "%s is not an Ethernet interface: name one with --interface, or use "
                       "--backend tcp",
                       host->interface);
    if (av_udp_check_mtu(host, "raw", why) != 0)
        return -EMSGSIZE;
    const int error = try_packet_socket();
    if (error == EPERM || error == EACCES)
        return av_fail(why, EPERM,
                       "raw needs CAP_NET_RAW: run as root, or with that capability ambient "
                       "(setpriv --inh-caps +net_raw --ambient-caps +net_raw), or in a namespace "
                       "of your own (unshare -Urn); --backend tcp needs no privileges");
    if (error)
        return av_fail(why, error, "can't make a packet socket: %s; try --backend tcp",
                       strerror(error));
    return av_filter_probe(why);
}

static void close_transport(struct av_transport *transport)
{
    struct av_raw *raw = AV_CONTAINER(transport, struct av_raw, transport);
    /* The port goes first: peers then hear at once that we are gone. */
    av_close(&raw->udp_fd);
    av_close(&raw->packet_fd);
    av_raw_close_ring(raw);
    av_link_hub_close(&raw->hub);
    free(raw);
}

static int open_transport(const struct av_transport_config *config, struct av_transport **transport,
                          struct av_reason *why)
{
    struct av_raw *raw = calloc(1, sizeof *raw);
    if (!raw)
        return av_fail(why, ENOMEM, "out of memory");
    raw->transport = (struct av_transport){.config = *config, .fd = -1};
    raw->packet_fd = raw->udp_fd = -1;

    const uint32_t frame_bytes = av_udp_frame_bytes(config->host, config->host->mtu);
    uint32_t capacity = 0;
    int error = av_raw_open_senders(raw, why);
    if (!error)
        error = av_raw_open_ring(raw, frame_bytes, &capacity, why);
    if (!error && av_link_hub_open(&raw->hub, &av_raw_carrier, &raw->transport.config, frame_bytes,
                                   capacity) != 0)
        error = av_fail(why, ENOMEM, "out of memory");
    if (error)
        close_transport(&raw->transport);
    else
        *transport = &raw->transport;
    return error;
}

static struct av_path *open_path(const struct av_path *base)
{
    struct av_raw_path *path = av_link_allocate(sizeof *path, offsetof(struct av_raw_path, link));
    if (!path)
        return NULL;
    path->raw = AV_CONTAINER(base->transport, struct av_raw, transport);
    av_link_open(&path->link, &path->raw->hub, base);
    return &path->link.path;
}

static void close_path(struct av_path *path)
{
    av_link_close(av_link_of(path));
    free(AV_CONTAINER(path, struct av_raw_path, link.path));
}

const struct av_backend av_backend_raw = {
    .name = "raw",
    .summary = "Ethernet frames through AF_PACKET; needs CAP_NET_RAW",
    .traits = ANYVERBS_BACKEND_USES_UDP,
    .reverse_fragments = true,
    .has_frames = true,
    .probe = probe,
    .open = open_transport,
    .close = close_transport,
    .receive = av_raw_receive,
    .open_path = open_path,
    .close_path = close_path,
    .connect = av_link_connect,
    .queue = av_link_queue,
    .flush = av_link_flush,
    .revoke = av_link_revoke,
    .settle = av_link_settle,
    .is_confirmed = av_link_is_confirmed,
};
