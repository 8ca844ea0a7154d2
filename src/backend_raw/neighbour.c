#include "backend_raw/neighbour.h"

#include "core/system.h"

#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

struct address_attribute {
    struct rtattr header;
    __be32 address;
};

struct route_reply {
    struct nlmsghdr header;
    struct rtmsg route;
    uint8_t attributes[1024];
};

/* Returns the length of the reply's attributes, or a negative errno. */
static long ask_for_route(__be32 from, __be32 to, struct route_reply *reply)
{
    const struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct address_attribute to, from;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32},
        .to = {{sizeof request.to, RTA_DST}, to},
        .from = {{sizeof request.from, RTA_SRC}, from},
    };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return -errno;
    /* The kernel has replied by the time that the send returns. */
    long length = av_send(fd, &request, sizeof request);
    if (length >= 0)
        length = av_recv(fd, reply, sizeof *reply);
    av_close(&fd);
    if (length < (long)offsetof(struct route_reply, attributes) ||
        reply->header.nlmsg_type != RTM_NEWROUTE)
        return -ENETUNREACH;
    return length - (long)offsetof(struct route_reply, attributes);
}

static int find_next_hop(const struct av_host *host, __be32 *hop)
{
    struct route_reply reply = {0};
    const long length = ask_for_route(av_address_ipv4(&host->address), *hop, &reply);
    if (length < 0)
        return (int)length;
    int interface = 0;
    struct rtattr attribute;
    for (size_t at = 0; at + sizeof(struct address_attribute) <= (size_t)length;
         at += RTA_ALIGN(attribute.rta_len)) {
        memcpy(&attribute, &reply.attributes[at], sizeof attribute);
        if (attribute.rta_len < sizeof attribute)
            break;
        if (attribute.rta_type == RTA_OIF)
            memcpy(&interface, &reply.attributes[at + sizeof attribute], sizeof interface);
        else if (attribute.rta_type == RTA_GATEWAY)
            memcpy(hop, &reply.attributes[at + sizeof attribute], sizeof *hop);
    }
    if (reply.route.rtm_type != RTN_UNICAST)
        return -ENETUNREACH;
    return interface == host->interface_index ? 0 : -EXDEV;
}

int av_neighbour_find(int fd, const struct av_host *host, const struct av_address *peer,
                      uint8_t mac[ETH_ALEN])
{
    struct sockaddr_in hop = av_host_socket_name(host, peer, 0).ipv4;
    const int error = find_next_hop(host, &hop.sin_addr.s_addr);
    if (error)
        return error;
    struct arpreq entry = {0};
    memcpy(&entry.arp_pa, &hop, sizeof hop);
    memcpy(entry.arp_dev, host->interface, sizeof entry.arp_dev);
    if (ioctl(fd, SIOCGARP, &entry) != 0 || !(entry.arp_flags & ATF_COM))
        return -EAGAIN;
    memcpy(mac, entry.arp_ha.sa_data, ETH_ALEN);
    return 0;
}
