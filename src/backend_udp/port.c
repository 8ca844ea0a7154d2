#include "backend_udp/port.h"

#include "core/dma.h"
#include "core/node.h"
#include "core/system.h"

#include <linux/errqueue.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

enum {
    SOCKET_BUFFER_BYTES = 2 << 20,
    ERRORS_PER_CALL = 64,
};

static uint32_t header_bytes(const struct av_host *host)
{
    const size_t ip =
        av_address_is_ipv4(&host->address) ? sizeof(struct iphdr) : sizeof(struct ip6_hdr);
    return (uint32_t)(ip + sizeof(struct udphdr));
}

uint32_t av_udp_frame_bytes(const struct av_host *host, uint32_t mtu)
{
    return AV_MIN(mtu - AV_MIN(mtu, header_bytes(host)), AV_LARGEST_FRAME_BYTES);
}

int av_udp_check_mtu(const struct av_host *host, const char *backend, struct av_reason *why)
{
    if (av_udp_frame_bytes(host, host->mtu) >= AV_SMALLEST_FRAME_BYTES)
        return 0;
    return av_fail(why, EMSGSIZE, "%s has an MTU of %u, and %s needs at least %u", host->interface,
                   host->mtu, backend, AV_SMALLEST_FRAME_BYTES + header_bytes(host));
}

uint32_t av_grow_buffer(int fd, int option, int forcing_option)
{
    int granted = 0;
    if (av_set_option(fd, SOL_SOCKET, forcing_option, SOCKET_BUFFER_BYTES) != 0)
        (void)av_set_option(fd, SOL_SOCKET, option, SOCKET_BUFFER_BYTES);
    (void)getsockopt(fd, SOL_SOCKET, option, &granted, &(socklen_t){sizeof granted});
    return (uint32_t)granted;
}

/* The kernel is to report errors, and never to fragment. With a key, it is not to act on ICMP's
 * word. */
static int set_ip_options(int fd, const struct av_transport_config *config)
{
    const bool is_wary = av_key_of(config) != NULL;
    if (av_address_is_ipv4(&config->host->address)) {
        const int error = av_set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
        return error ? error
                     : av_set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER,
                                     is_wary ? IP_PMTUDISC_PROBE : IP_PMTUDISC_DO);
    }
    const int error = av_set_option(fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
    return error ? error
                 : av_set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER,
                                 is_wary ? IPV6_PMTUDISC_PROBE : IPV6_PMTUDISC_DO);
}

int av_udp_open(const struct av_transport_config *config, bool shares_port, struct av_reason *why)
{
    const struct av_host *host = config->host;
    int fd = socket(av_address_family(&host->address), SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int error = fd < 0 ? -errno : av_set_option(fd, SOL_SOCKET, SO_REUSEADDR, shares_port);
    if (!error)
        error = av_host_bind(host, fd, config->port);
    if (!error)
        error = set_ip_options(fd, config);
    if (error) {
        av_close(&fd);
        return av_fail(why, -error, "can't take UDP port %u of %s: %s", config->port,
                       av_address_format(&host->address).text, strerror(-error));
    }
    /* Batches then stay whole, and a network card may join frames into batches. */
    (void)av_set_option(fd, IPPROTO_UDP, UDP_GRO, 1);
    (void)av_grow_buffer(fd, SO_SNDBUF, SO_SNDBUFFORCE);
    return fd;
}

void av_udp_read_errors(const struct av_transport *transport, int fd)
{
    for (unsigned i = 0; i < ERRORS_PER_CALL; i++) {
        union av_socket_name to = {0};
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
        const long quoted = av_recvmsg(fd, &message, MSG_ERRQUEUE);
        if (quoted < 0)
            return;
        const struct av_location location = {av_address_of_name(&to.any), av_port_of_name(&to)};
        struct av_path *path = av_transport_find(transport, &location);
        if (!path ||
            (control.header.cmsg_type != IP_RECVERR && control.header.cmsg_type != IPV6_RECVERR))
            continue;
        struct sock_extended_err error;
        memcpy(&error, &control.bytes[CMSG_LEN(0)], sizeof error);
        if (error.ee_errno == ECONNREFUSED)
            av_link_refused(av_link_of(path), quote, (size_t)quoted);
        else if (error.ee_errno == EMSGSIZE)
            av_link_said_too_long(av_link_of(path),
                                  av_udp_frame_bytes(transport->config.host, error.ee_info));
    }
}

void av_udp_take_sealed(struct av_link_hub *hub, struct av_transport *transport, int fd,
                        const struct av_location *from, const uint8_t *datagram, size_t length,
                        av_time now)
{
    if (!av_link_input_sealed(hub, transport, from, datagram, length, now))
        return;
    uint8_t refusal[AV_PREFIX_BYTES];
    av_prefix_write(hub->key, AV_SEALED_REFUSAL, refusal);
    const union av_socket_name to =
        av_host_socket_name(transport->config.host, &from->address, from->port);
    (void)syscall(SYS_sendto, fd, refusal, sizeof refusal, MSG_DONTWAIT, &to, sizeof to);
}

bool av_batch_gather(const struct av_batch *batch, uint8_t bytes[AV_LARGEST_GATHERED])
{
    if (batch->has_payload || batch->length > AV_LARGEST_GATHERED)
        return false;
    for (unsigned i = 1; i < batch->count; bytes += batch->parts[i++].iov_len)
        av_dma_copy(bytes, batch->parts[i].iov_base, batch->parts[i].iov_len);
    return true;
}

static long send_once(int fd, union av_socket_name *to, struct av_batch *batch)
{
    const socklen_t name_bytes = to ? sizeof *to : 0;
    uint8_t bytes[AV_LARGEST_GATHERED];
    if (!av_batch_is_cut(batch) && av_batch_gather(batch, bytes))
        return av_system_result(
            syscall(SYS_sendto, fd, bytes, (size_t)batch->length, MSG_DONTWAIT, to, name_bytes));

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
        .msg_name = to,
        .msg_namelen = name_bytes,
        .msg_iov = &batch->parts[1],
        .msg_iovlen = batch->count - 1,
        .msg_control = &control,
        .msg_controllen = av_batch_is_cut(batch) ? sizeof control : 0,
    };
    return av_sendmsg(fd, &message);
}

long av_udp_send(int fd, bool is_connected, const struct av_link *link, struct av_batch *batch)
{
    const struct av_transport *transport = link->path.transport;
    const struct av_location *peer = &link->path.location;
    union av_socket_name name;
    union av_socket_name *to = is_connected ? NULL : &name;
    if (to)
        name = av_host_socket_name(transport->config.host, &peer->address, peer->port);
    const long sent = send_once(fd, to, batch);
    if (!av_udp_may_be_old_news(sent))
        return sent;
    av_udp_read_errors(transport, fd);
    return send_once(fd, to, batch);
}

long av_send_one_by_one(struct av_link *link, struct av_batch *batch,
                        long (*send_one)(struct av_link *link, struct av_batch *frame))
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
        const long sent = send_one(link, &frame);
        if (sent < 0)
            return done == 0 || sent == -EFAULT ? sent : 0;
    }
    return 0;
}

int av_udp_judge(const struct av_link *link, long sent, bool *has_warned)
{
    if (sent >= 0 || sent == -ENOBUFS)
        return 0;
    /* `auto` has other ways to try. */
    const bool is_trial =
        !link->is_established && strcmp(link->hub->config->settings->backend, "auto") == 0;
    if (sent != -EAGAIN && sent != -EFAULT && !is_trial && !link->must_break && !*has_warned) {
        av_log_limited(AV_LOG_CAUSE, 0, "can't send UDP to %s, and will keep trying: %s",
                       av_address_format(&link->path.location.address).text, strerror((int)-sent));
        *has_warned = true;
    }
    return (int)sent;
}
