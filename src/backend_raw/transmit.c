#include "backend_raw/filter.h"
#include "backend_raw/neighbour.h"
#include "backend_raw/raw.h"
#include "core/dma.h"
#include "core/system.h"

#include <linux/errqueue.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <netinet/udp.h>

#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5
#endif

#define LOOKUP_WHILE_RESOLVING (200 * AV_MICROSECOND)
#define LOOKUP_AFTER_DOUBT (100 * AV_MILLISECOND)
#define LOOKUP_OF_OTHER_ROUTE (10 * AV_SECOND)

enum {
    /* Up to here, gathering a frame ourselves is quicker than a list of parts. */
    LARGEST_GATHERED = 512,
    UNANSWERED_BEFORE_DOUBT = 6,
    ERRORS_PER_CALL = 64,
};

struct packet_header {
    struct virtio_net_hdr offload;
    uint8_t datagram[AV_DATAGRAM_HEADER_BYTES];
};

static struct av_raw_path *path_of(struct av_link *link)
{
    return AV_CONTAINER(link, struct av_raw_path, link);
}

static int open_udp(struct av_raw *raw)
{
    const struct av_transport_config *config = &raw->transport.config;
    const struct sockaddr_in name = av_address_socket(&config->host->address, config->port);
    const int fd = raw->udp_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&name, sizeof name) != 0 ||
        av_filter_drop_all(fd) != 0 || av_set_option(fd, IPPROTO_IP, IP_RECVERR, 1) != 0 ||
        av_set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) != 0)
        return -errno;
    /* Or the IP stack would cut up every batch, only to drop the parts. It also lets a network
     * card join our frames into batches. */
    (void)av_set_option(fd, IPPROTO_UDP, UDP_GRO, 1);
    (void)av_raw_grow_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE);
    return 0;
}

int av_raw_open_senders(struct av_raw *raw, struct av_reason *why)
{
    const struct av_transport_config *config = &raw->transport.config;
    const int error = open_udp(raw);
    if (error)
        return av_fail(why, -error, "can't take UDP port %u of %s: %s", config->port,
                       av_address_format(&config->host->address).text, strerror(-error));
    /* Bound to no protocol, it receives nothing. */
    const struct sockaddr_ll interface = {.sll_family = AF_PACKET,
                                          .sll_ifindex = config->host->interface_index};
    const int fd = raw->packet_fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (fd < 0 || av_set_option(fd, SOL_PACKET, PACKET_VNET_HDR, 1) != 0 ||
        bind(fd, (const struct sockaddr *)&interface, sizeof interface) != 0)
        return av_fail(why, errno, "can't make a packet socket on %s: %s", config->host->interface,
                       strerror(errno));
    (void)av_raw_grow_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE);
    return 0;
}

/* ICMP errors come to the port's socket even for frames that it didn't send. */
static void read_errors(struct av_raw *raw)
{
    for (unsigned i = 0; i < ERRORS_PER_CALL; i++) {
        struct sockaddr_in to = {0};
        union {
            struct cmsghdr header;
            uint8_t bytes[CMSG_SPACE(sizeof(struct sock_extended_err) + sizeof to)];
        } control = {0};
        uint8_t quote[AV_FRAME_HEADER_BYTES];
        struct msghdr message = {.msg_name = &to,
                                 .msg_namelen = sizeof to,
                                 .msg_iov = &(struct iovec){quote, sizeof quote},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        const long quoted = av_recvmsg(raw->udp_fd, &message, MSG_ERRQUEUE);
        if (quoted < 0)
            return;
        const struct av_location location = {av_address_from_ipv4(to.sin_addr.s_addr),
                                             ntohs(to.sin_port)};
        struct av_path *path = av_endpoint_find(raw->transport.config.endpoint, &location);
        if (!path || control.header.cmsg_type != IP_RECVERR)
            continue;
        struct sock_extended_err error;
        memcpy(&error, &control.bytes[CMSG_LEN(0)], sizeof error);
        if (error.ee_errno == ECONNREFUSED)
            av_link_refused(av_link_of(path), quote, (size_t)quoted);
        else if (error.ee_errno == EMSGSIZE)
            av_link_shrink_frames(av_link_of(path),
                                  error.ee_info - AV_IP_HEADER_BYTES - AV_UDP_HEADER_BYTES);
    }
}

static void unanswered(struct av_link *link, unsigned count)
{
    struct av_raw_path *path = path_of(link);
    read_errors(path->raw);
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
        av_warn("the route to %s doesn't leave by %s, the only interface on which raw listens; "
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
    const bool is_cut = batch->length > batch->segment_bytes;
    struct {
        struct packet_header header;
        uint8_t body[LARGEST_GATHERED];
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
    if (batch->has_payload || batch->length > LARGEST_GATHERED) {
        batch->parts[0] = (struct iovec){&packet.header, sizeof packet.header};
        return av_sendmsg(path->raw->packet_fd,
                          &(struct msghdr){.msg_iov = batch->parts, .msg_iovlen = batch->count});
    }
    uint8_t *at = packet.body;
    for (unsigned i = 1; i < batch->count; at += batch->parts[i++].iov_len)
        av_dma_copy(at, batch->parts[i].iov_base, batch->parts[i].iov_len);
    return av_send(path->raw->packet_fd, &packet, sizeof packet.header + batch->length);
}

static long send_by_udp(const struct av_raw_path *path, struct av_batch *batch)
{
    const struct av_location *peer = &path->link.path.location;
    struct sockaddr_in name = av_address_socket(&peer->address, peer->port);
    const uint16_t segment_bytes = (uint16_t)batch->segment_bytes;
    union {
        struct cmsghdr header;
        uint8_t bytes[CMSG_SPACE(sizeof segment_bytes)];
    } control = {.bytes = {0}};
    control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof segment_bytes),
                                      .cmsg_level = SOL_UDP,
                                      .cmsg_type = UDP_SEGMENT};
    memcpy(&control.bytes[CMSG_LEN(0)], &segment_bytes, sizeof segment_bytes);
    const struct msghdr message = {
        .msg_name = &name,
        .msg_namelen = sizeof name,
        .msg_iov = &batch->parts[1],
        .msg_iovlen = batch->count - 1,
        .msg_control = &control,
        .msg_controllen = batch->length > batch->segment_bytes ? sizeof control : 0,
    };
    const long sent = av_sendmsg(path->raw->udp_fd, &message);
    if (sent != -ECONNREFUSED && sent != -EHOSTUNREACH && sent != -EMSGSIZE)
        return sent;
    /* That may be news of an earlier datagram, to any peer. */
    read_errors(path->raw);
    return av_sendmsg(path->raw->udp_fd, &message);
}

static long send_one(const struct av_raw_path *path, struct av_batch *frame)
{
    return path->has_neighbour ? send_by_packet(path, frame) : send_by_udp(path, frame);
}

/* What fails after the first frame is left to count as lost. */
static long send_one_by_one(const struct av_raw_path *path, struct av_batch *batch)
{
    struct av_batch frame = {.segment_bytes = batch->segment_bytes, .has_payload = true};
    struct iovec *part = &batch->parts[1];
    for (uint32_t done = 0; done < batch->length; done += frame.length) {
        frame.length = AV_MIN(batch->length - done, batch->segment_bytes);
        frame.count = 1;
        for (size_t wanted = frame.length; wanted > 0; part += part->iov_len == 0) {
            const size_t used = AV_MIN(wanted, part->iov_len);
            frame.parts[frame.count++] = (struct iovec){part->iov_base, used};
            *part = (struct iovec){(uint8_t *)part->iov_base + used, part->iov_len - used};
            wanted -= used;
        }
        const long sent = send_one(path, &frame);
        if (sent < 0)
            return done == 0 || sent == -EFAULT ? sent : 0;
    }
    return 0;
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
        const long sent = send_by_udp(path, batch);
        if (sent != -EINVAL && sent != -EIO && sent != -EPERM)
            return sent;
        path->udp_refuses_batches = true;
    }
    return send_one_by_one(path, batch);
}

static int send_batch(struct av_link *link, struct av_batch *batch, av_time now)
{
    struct av_raw_path *path = path_of(link);
    if (path->is_in_doubt)
        path->next_lookup = now + LOOKUP_AFTER_DOUBT;
    path->is_in_doubt = false;
    if (!path->has_neighbour && now >= path->next_lookup)
        look_up_neighbour(path, now);
    const long sent =
        batch->length > batch->segment_bytes ? send_many(path, batch) : send_one(path, batch);
    if (sent >= 0 || sent == -ENOBUFS)
        return 0;
    if (sent != -EAGAIN && sent != -EFAULT && !path->has_warned) {
        av_warn("can't send to %s, and will keep trying: %s",
                av_address_format(&link->path.location.address).text, strerror((int)-sent));
        path->has_warned = true;
    }
    return (int)sent;
}

const struct av_carrier av_raw_carrier = {
    .send = send_batch,
    .unanswered = unanswered,
    .greeted = greeted,
    .random = av_random,
};
