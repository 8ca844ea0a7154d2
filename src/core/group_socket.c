#include "core/group_socket.h"

#include "core/system.h"

#include <anyverbs/anyverbs.h>

enum {
    VERSION = 1,
    BUFFER_BYTES = 4 << 20, /* as far as the system allows */
    MOST_HOPS = 64,
};

static const uint8_t magic[4] = {'A', 'V', 'M', 'C'};

/* Loopback carries no IPv6 multicast. */
static bool uses_ipv4(const struct av_host *host)
{
    return av_address_is_ipv4(&host->address) || host->is_loopback;
}

/* FNV-1a. Groups that collide share an IP group, and are told apart by their labels. */
static uint32_t digest(const struct av_address *group)
{
    uint32_t hash = UINT32_C(2166136261);
    for (size_t i = 0; i < sizeof group->bytes; i++)
        hash = (hash ^ group->bytes[i]) * UINT32_C(16777619);
    return hash;
}

/* Both ranges are for use within an organisation: 239.192.0.0/14, and ff18::/16. */
static union av_socket_name name_of(const struct av_node *node, const struct av_address *group)
{
    struct av_address address = {{0xff, 0x18}};
    if (uses_ipv4(av_node_host_now(node)))
        address = av_address_from_ipv4(htobe32(UINT32_C(0xefc00000) | (digest(group) & 0x3ffff)));
    else
        av_put32(&address.bytes[AV_IPV4_OFFSET], digest(group) | UINT32_C(1) << 31);
    return av_host_socket_name(av_node_host_now(node), &address,
                               (uint16_t)(node->settings.port_base + AV_SLOTS - 1));
}

static int open_socket(const struct av_host *host)
{
    return (int)av_system_result(
        socket(uses_ipv4(host) ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

static int open_sender(const struct av_node *node)
{
    const struct av_host *host = av_node_host_now(node);
    const struct av_backends *backends = av_node_backends_now(node);
    const bool stays_on_host =
        backends->count == 1 && (backends->at[0]->traits & ANYVERBS_BACKEND_IS_LOCAL);
    const int hops = stays_on_host ? 0 : MOST_HOPS;
    int fd = open_socket(host);
    if (fd < 0)
        return fd;
    int error;
    if (uses_ipv4(host)) {
        const struct ip_mreqn way = {
            .imr_address.s_addr = av_address_is_ipv4(&host->address)
                                      ? av_address_ipv4(&host->address)
                                      : htobe32(INADDR_LOOPBACK),
            .imr_ifindex = host->interface_index,
        };
        error =
            (int)av_system_result(setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &way, sizeof way));
        error = error ? error : av_set_option(fd, IPPROTO_IP, IP_MULTICAST_TTL, hops);
    } else {
        error = av_set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, host->interface_index);
        error = error ? error : av_set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, hops);
    }
    (void)av_set_option(fd, SOL_SOCKET, SO_SNDBUF, BUFFER_BYTES);
    if (error)
        av_close(&fd);
    return error ? error : fd;
}

bool av_group_socket_send(const struct av_node *node, int *fd, const struct av_route *route,
                          const uint8_t *piece, uint32_t length)
{
    if (*fd < 0)
        *fd = open_sender(node);
    struct av_group_label label = {
        .version = htobe32(VERSION), .group = route->address, .source = node->host.address};
    memcpy(label.magic, magic, sizeof magic);
    union av_socket_name name = name_of(node, &route->address);
    struct iovec parts[] = {{&label, sizeof label}, {(void *)(uintptr_t)piece, length}};
    struct msghdr message = {
        .msg_name = &name, .msg_namelen = sizeof name, .msg_iov = parts, .msg_iovlen = 2};
    uint8_t sealed[AV_LARGEST_GROUP_DATAGRAM];
    if (node->key) {
        memcpy(mempcpy(&sealed[AV_GROUP_HEADER_BYTES], &label, sizeof label), piece, length);
        parts[0] = (struct iovec){sealed,
                                  av_group_seal(node->key, node->group_sender, (uint64_t)time(NULL),
                                                sealed, sizeof label + length)};
        message.msg_iovlen = 1;
    }
    return *fd >= 0 && parts[0].iov_len > 0 && av_sendmsg(*fd, &message) >= 0;
}

static int subscribe(int fd, const struct av_host *host, const union av_socket_name *name)
{
    struct group_req request = {.gr_interface = (uint32_t)host->interface_index};
    memcpy(&request.gr_group, name, sizeof *name);
    const int level = uses_ipv4(host) ? IPPROTO_IP : IPPROTO_IPV6;
    (void)av_set_option(fd, SOL_SOCKET, SO_RCVBUF, BUFFER_BYTES);
    /* Else it would also hear the group on interfaces where others have joined it. */
    if (uses_ipv4(host))
        (void)av_set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
    if (av_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) != 0 ||
        bind(fd, &name->any, sizeof *name) != 0 ||
        setsockopt(fd, level, MCAST_JOIN_GROUP, &request, sizeof request) != 0)
        return -errno;
    return 0;
}

int av_group_socket_join(const struct av_node *node, const struct av_address *group)
{
    const union av_socket_name name = name_of(node, group);
    int fd = open_socket(av_node_host_now(node));
    const int error = fd < 0 ? fd : subscribe(fd, av_node_host_now(node), &name);
    if (error)
        av_close(&fd);
    return error ? error : fd;
}

static const uint8_t *payload_of(const uint8_t *bytes, size_t length, struct av_piece *piece)
{
    const uint32_t header_length =
        length >= AV_PIECE_BASE_BYTES ? av_piece_header_length(bytes) : 0;
    const bool is_datagram = header_length > 0 && header_length <= length &&
                             av_piece_decode(bytes, piece) && piece->service == AV_SERVICE_UD &&
                             piece->length == length - header_length;
    return is_datagram ? &bytes[header_length] : NULL;
}

static bool is_labelled(const uint8_t *bytes, long length)
{
    return length >= (long)sizeof(struct av_group_label) && memcmp(bytes, magic, sizeof magic) == 0;
}

/* Returns the length of the label and the piece, or a negative errno. */
static long unseal(struct av_group_socket *group, const struct av_address *from, uint8_t *bytes,
                   long length)
{
    if (is_labelled(bytes, length))
        av_report_keyless_peer(from);
    const long opened =
        av_group_open(group->key, &group->memory, (uint64_t)time(NULL), bytes, (size_t)length);
    if (opened == -ETIME)
        av_report_untimely_multicast(from);
    return opened;
}

bool av_group_socket_receive(struct av_group_socket *group, struct av_group_message *message)
{
    struct av_group_label *label = &message->label;
    uint8_t *bytes = message->bytes;
    union av_socket_name name = {0};
    long length =
        av_recvmsg(group->fd,
                   &(struct msghdr){.msg_name = &name,
                                    .msg_namelen = sizeof name,
                                    .msg_iov = &(struct iovec){bytes, sizeof message->bytes},
                                    .msg_iovlen = 1},
                   0);
    if (length < 0)
        return false;
    message->payload = NULL;
    const struct av_address from = av_address_of_name(&name.any);
    if (av_report_foreign_prefix(group->key, &from, bytes, (size_t)length))
        return true;
    if (group->key) {
        length = unseal(group, &from, bytes, length);
        bytes += AV_GROUP_HEADER_BYTES;
    }
    if (!is_labelled(bytes, length))
        return true;
    memcpy(label, bytes, sizeof *label);
    if (be32toh(label->version) == VERSION && av_address_equal(&label->group, &group->address))
        message->payload =
            payload_of(bytes + sizeof *label, (size_t)length - sizeof *label, &message->piece);
    return true;
}
