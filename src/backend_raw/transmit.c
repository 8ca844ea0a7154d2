#include "backend_raw/filter.h"
#include "backend_raw/neighbour.h"
#include "backend_raw/raw.h"

#include "core/system.h"

#include <linux/if_packet.h>
#include <linux/virtio_net.h>

#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

#define LOOKUP_WHILE_RESOLVING (200 * AV_MICROSECOND)
#define LOOKUP_AFTER_DOUBT (100 * AV_MILLISECOND)
#define LOOKUP_OF_OTHER_ROUTE (10 * AV_SECOND)

enum {
    UNANSWERED_BEFORE_DOUBT = 6
};

struct packet_header {
    struct virtio_net_hdr offload;
    uint8_t datagram[AV_DATAGRAM_HEADER_BYTES];
};

static struct av_raw_path *path_of(struct av_link *link)
{
    return AV_CONTAINER(link, struct av_raw_path, link);
}

int av_raw_open_senders(struct av_raw *raw, struct av_reason *why)
{
    const struct av_transport_config *config = &raw->transport.config;
    const int udp_fd = raw->udp_fd = av_udp_open(config, false, why);
    if (udp_fd < 0)
        return udp_fd;
    /* The kernel's idea of the path's MTU doesn't bind the packet socket, so it mustn't bind this
     * one. */
    if (av_filter_drop_all(udp_fd) != 0 ||
        av_set_option(udp_fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) != 0)
        return av_fail(why, errno, "can't set up a UDP socket: %s", strerror(errno));
    /* Bound to no protocol, it receives nothing. */
    const struct sockaddr_ll interface = {.sll_family = AF_PACKET,
                                          .sll_ifindex = config->host->interface_index};
    const int fd = raw->packet_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (fd < 0 || av_set_option(fd, SOL_PACKET, PACKET_VNET_HDR, 1) != 0 ||
        bind(fd, (const struct sockaddr *)&interface, sizeof interface) != 0)
        return av_fail(why, errno, "can't make a packet socket on %s: %s", config->host->interface,
                       strerror(errno));
    (void)av_grow_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE);
    return 0;
}

static void unanswered(struct av_link *link, unsigned count)
{
    struct av_raw_path *path = path_of(link);
    av_udp_read_errors(&path->raw->transport, path->raw->udp_fd);
    /* The neighbour may have changed. Sending through the kernel makes it look. */
    if (count >= UNANSWERED_BEFORE_DOUBT && path->has_neighbour) {
        path->has_neighbour = false;
        path->is_in_doubt = true;
    }
}

static void greeted(struct av_link *link)
{
    struct av_raw_path *path = path_of(link);
    path->has_neighbour = false;
    path->next_lookup = 0;
}

static void look_up_neighbour(struct av_raw_path *path, av_time now)
{
    const struct av_transport_config *config = &path->raw->transport.config;
    const struct av_location self = {config->host->address, config->port};
    const struct av_location *peer = &path->link.path.location;
    uint8_t mac[ETH_ALEN];
    const int error = av_neighbour_find(path->raw->udp_fd, config->host, &peer->address, mac);
    if (!error)
        av_datagram_prepare(&path->template, &self, config->host->mac, peer, mac);
    if (error == -EXDEV && !path->has_warned) {
        av_log_limited(
            AV_LOG_CAUSE, 0,
            "the route to %s doesn't leave by %s, the only interface on which raw listens; "
            "name the right one with --interface",
            av_address_format(&peer->address).text, config->host->interface);
        path->has_warned = true;
    }
    path->has_neighbour = !error;
    path->next_lookup =
        now + (error == -EAGAIN || !error ? LOOKUP_WHILE_RESOLVING : LOOKUP_OF_OTHER_ROUTE);
}

static long send_by_packet(const struct av_raw_path *path, struct av_batch *batch)
{
    const bool is_cut = av_batch_is_cut(batch);
    struct {
        struct packet_header header;
        uint8_t body[AV_LARGEST_GATHERED];
    } packet;
    packet.header.offload = (struct virtio_net_hdr){
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
        .gso_type = is_cut ? VIRTIO_NET_HDR_GSO_UDP_L4 : VIRTIO_NET_HDR_GSO_NONE,
        .hdr_len = is_cut ? AV_DATAGRAM_HEADER_BYTES : 0,
        .gso_size = is_cut ? (uint16_t)batch->segment_bytes : 0,
        .csum_start = AV_UDP_OFFSET,
        .csum_offset = AV_UDP_CHECKSUM_OFFSET,
    };
    av_datagram_stamp(&path->template, batch->length, packet.header.datagram);
    if (!av_batch_gather(batch, packet.body)) {
        batch->parts[0] = (struct iovec){&packet.header, sizeof packet.header};
        return av_sendmsg(path->raw->packet_fd,
                          &(struct msghdr){.msg_iov = batch->parts, .msg_iovlen = batch->count});
    }
    return av_send(path->raw->packet_fd, &packet, sizeof packet.header + batch->length);
}

static long send_one(struct av_link *link, struct av_batch *frame)
{
    const struct av_raw_path *path = path_of(link);
    return path->has_neighbour ? send_by_packet(path, frame)
                               : av_udp_send(path->raw->udp_fd, false, link, frame);
}

/* The first batch is the probe: Linux 6.1 refuses it from a packet socket, and from a UDP socket
 * too where the interface doesn't make checksums. */
static long send_many(struct av_raw_path *path, struct av_batch *batch)
{
    if (path->has_neighbour && !path->raw->packet_refuses_batches) {
        const long sent = send_by_packet(path, batch);
        if (sent != -EINVAL)
            return sent;
        path->raw->packet_refuses_batches = true;
    }
    if (!path->udp_refuses_batches) {
        const long sent = av_udp_send(path->raw->udp_fd, false, &path->link, batch);
        if (!av_udp_refused_to_cut(sent))
            return sent;
        path->udp_refuses_batches = true;
    }
    return av_send_one_by_one(&path->link, batch, send_one);
}

static int send_batch(struct av_link *link, struct av_batch *batch, av_time now)
{
    struct av_raw_path *path = path_of(link);
    if (path->is_in_doubt)
        path->next_lookup = now + LOOKUP_AFTER_DOUBT;
    path->is_in_doubt = false;
    if (!path->has_neighbour && now >= path->next_lookup)
        look_up_neighbour(path, now);
    const long sent = av_batch_is_cut(batch) ? send_many(path, batch) : send_one(link, batch);
    return av_udp_judge(link, sent, &path->has_warned);
}

const struct av_carrier av_raw_carrier = {
    .send = send_batch,
    .unanswered = unanswered,
    .greeted = greeted,
    .random = av_random,
};
