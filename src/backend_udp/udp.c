#include "backend_udp/udp.h"

#include "core/system.h"

#include <stdlib.h>

/* Under `auto`, tcp is tried too after this long. A peer that answers both gets udp. */
#define HEAD_START (50 * AV_MILLISECOND)

enum {
    /* What the kernel charges to the socket's buffer for a datagram, beyond half again its bytes.
     */
    DATAGRAM_OVERHEAD = 100
};

struct udp_path {
    bool sends_one_by_one;
    bool has_warned;
    struct av_link link;
};

static struct udp_path *path_of(struct av_link *link)
{
    return AV_CONTAINER(link, struct udp_path, link);
}

/* The longest frame that the kernel would send there, by its routes and by what ICMP has told it.
 * UINT32_MAX if it doesn't say. */
static uint32_t frame_bytes_on(const struct av_path *path)
{
    const struct av_host *host = path->transport->config.host;
    const union av_socket_name to =
        av_host_socket_name(host, &path->location.address, path->location.port);
    const bool is_ipv4 = to.any.sa_family == AF_INET;
    int fd = socket(to.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int mtu = 0;
    if (fd >= 0 && av_host_bind(host, fd, 0) == 0 && syscall(SYS_connect, fd, &to, sizeof to) == 0)
        (void)getsockopt(fd, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6, is_ipv4 ? IP_MTU : IPV6_MTU, &mtu,
                         &(socklen_t){sizeof mtu});
    av_close(&fd);
    return mtu > 0 ? av_udp_frame_bytes(host, (uint32_t)mtu) : UINT32_MAX;
}

static long send_at_once(struct av_link *link, struct av_batch *batch)
{
    struct av_udp *udp = av_udp_of(link->path.transport);
    const int fd = av_udp_socket_for(udp, link);
    return av_udp_send(fd, udp->paired == link, link, batch);
}

static int send_batch(struct av_link *link, struct av_batch *batch, av_time now)
{
    (void)now;
    struct udp_path *path = path_of(link);
    const bool is_cut = av_batch_is_cut(batch);
    long sent = is_cut && path->sends_one_by_one ? av_send_one_by_one(link, batch, send_at_once)
                                                 : send_at_once(link, batch);
    if (sent == -EMSGSIZE || sent == -EINVAL)
        av_link_shrink_frames(link, frame_bytes_on(&link->path));
    if (is_cut && av_udp_refused_to_cut(sent) && !path->sends_one_by_one && !link->must_break) {
        path->sends_one_by_one = true;
        sent = av_send_one_by_one(link, batch, send_at_once);
    }
    return av_udp_judge(link, sent, &path->has_warned);
}

static void unanswered(struct av_link *link, unsigned count)
{
    (void)count;
    struct av_udp *udp = av_udp_of(link->path.transport);
    av_udp_read_errors(&udp->transport, udp->paired == link ? udp->pair_fd : udp->transport.fd);
}

static void greeted(struct av_link *link)
{
    (void)link;
}

static const struct av_carrier carrier = {
    .send = send_batch,
    .unanswered = unanswered,
    .greeted = greeted,
    .random = av_random,
};

static int probe(const struct av_host *host, struct av_reason *why)
{
    int fd = socket(av_address_family(&host->address), SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return av_fail(why, errno, "can't make a UDP socket: %s", strerror(errno));
    av_close(&fd);
    return av_udp_check_mtu(host, "udp", why);
}

static void close_transport(struct av_transport *transport)
{
    struct av_udp *udp = av_udp_of(transport);
    av_udp_close_sockets(udp);
    av_link_hub_close(&udp->hub);
    free(udp);
}

static int open_transport(const struct av_transport_config *config, struct av_transport **transport,
                          struct av_reason *why)
{
    struct av_udp *udp = calloc(1, sizeof *udp);
    if (!udp)
        return av_fail(why, ENOMEM, "out of memory");
    udp->transport.config = *config;

    uint32_t queue_bytes = 0;
    int error = av_udp_open_sockets(udp, &queue_bytes, why);
    const uint32_t frame_bytes = av_udp_frame_bytes(config->host, config->host->mtu);
    const uint32_t capacity = AV_MAX(queue_bytes / (frame_bytes * 3 / 2 + DATAGRAM_OVERHEAD), 1);
    if (!error &&
        av_link_hub_open(&udp->hub, &carrier, &udp->transport.config, frame_bytes, capacity) != 0)
        error = av_fail(why, ENOMEM, "out of memory");
    if (error)
        close_transport(&udp->transport);
    else
        *transport = &udp->transport;
    return error;
}

static struct av_path *open_path(const struct av_path *base)
{
    struct udp_path *path = av_link_allocate(sizeof *path, offsetof(struct udp_path, link));
    if (!path)
        return NULL;
    av_link_open(&path->link, &av_udp_of(base->transport)->hub, base);
    av_link_shrink_frames(&path->link, frame_bytes_on(base));
    return &path->link.path;
}

static void close_path(struct av_path *path)
{
    struct av_udp *udp = av_udp_of(path->transport);
    if (udp->paired == av_link_of(path))
        av_udp_unpair(udp);
    av_link_close(av_link_of(path));
    free(path_of(av_link_of(path)));
}

const struct av_backend av_backend_udp = {
    .name = "udp",
    .summary = "UDP datagrams; needs no privileges",
    .traits = ANYVERBS_BACKEND_USES_UDP,
    .reverse_fragments = true,
    .has_frames = true,
    .head_start = HEAD_START,
    .probe = probe,
    .open = open_transport,
    .close = close_transport,
    .receive = av_udp_receive,
    .open_path = open_path,
    .close_path = close_path,
    .connect = av_link_connect,
    .queue = av_link_queue,
    .flush = av_link_flush,
    .revoke = av_link_revoke,
    .settle = av_link_settle,
    .is_confirmed = av_link_is_confirmed,
};
