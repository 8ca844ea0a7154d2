#include "core/interface.h"

#include "inject/inject.h"

#include "core/default_route.h"
#include "core/text.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if_arp.h>

#include <stdio.h>

#include <sys/ioctl.h>
#include <unistd.h>

/* Among interfaces, and then among the addresses of one. */
enum preference {
    UNUSABLE,
    LINK_LOCAL, /* every interface has such an address, so it says nothing of its use */
    LOOPBACK,
    NO_CARRIER,
    CARRIER,
    DEFAULT_ROUTE
};

struct wish {
    const char *name; /* empty: any */
    int family;       /* AF_UNSPEC: either */
    char default_route[IF_NAMESIZE];
};

static bool is_usable(const struct ifaddrs *entry, const struct wish *wish)
{
    if (!entry->ifa_addr || !(entry->ifa_flags & IFF_UP))
        return false;
    const int family = entry->ifa_addr->sa_family;
    return wish->family == AF_UNSPEC ? family == AF_INET || family == AF_INET6
                                     : family == wish->family;
}

static enum preference preference_of(const struct ifaddrs *entry, const struct wish *wish)
{
    if (!is_usable(entry, wish) || (wish->name[0] && strcmp(entry->ifa_name, wish->name) != 0))
        return UNUSABLE;
    const struct av_address address = av_address_of_name(entry->ifa_addr);
    if (av_address_is_link_local(&address))
        return wish->family == AF_INET6 ? LINK_LOCAL : UNUSABLE;
    if (strcmp(entry->ifa_name, wish->default_route) == 0)
        return DEFAULT_ROUTE;
    if (entry->ifa_flags & IFF_LOOPBACK)
        return LOOPBACK;
    return entry->ifa_flags & IFF_RUNNING ? CARRIER : NO_CARRIER;
}

/* IPv4 comes first in the list, and an interface's first address is its primary one. */
static const struct ifaddrs *choose(const struct ifaddrs *all, const struct wish *wish)
{
    const struct ifaddrs *best = NULL;
    enum preference best_preference = UNUSABLE;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        const enum preference preference = preference_of(entry, wish);
        if (preference > best_preference) {
            best = entry;
            best_preference = preference;
        }
    }
    return best;
}

static void list_usable(const struct ifaddrs *all, int family, struct av_reason *why)
{
    bool any = false;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (choose(all, &(struct wish){.name = entry->ifa_name, .family = family}) != entry)
            continue;
        const struct av_address address = av_address_of_name(entry->ifa_addr);
        av_reason_append(why, "%s%s (%s)", any ? ", " : "; --interface can be ", entry->ifa_name,
                         av_address_format(&address).text);
        any = true;
    }
    if (!any)
        av_reason_append(why, "; for programs on this host alone, `ip link set lo up` is enough");
}

static int explain_unusable(const struct ifaddrs *all, const struct wish *wish,
                            struct av_reason *why)
{
    const char *name = wish->name;
    const char *kind = "IP";
    if (wish->family != AF_UNSPEC)
        kind = wish->family == AF_INET ? "IPv4" : "IPv6";
    const struct ifaddrs *entry = all;
    while (entry && strcmp(entry->ifa_name, name) != 0)
        entry = entry->ifa_next;

    int status;
    if (name[0] == '\0')
        status = av_fail(why, ENETDOWN, "no network interface is up with an %s address", kind);
    else if (!entry)
        status = av_fail(why, ENODEV, "there is no network interface '%s'", name);
    else if (!(entry->ifa_flags & IFF_UP))
        status = av_fail(why, ENETDOWN, "the network interface %s is down", name);
    else
        status =
            av_fail(why, EADDRNOTAVAIL, "the network interface %s has no %s address", name, kind);
    if (wish->family == AF_UNSPEC && choose(all, &(struct wish){.name = name, .family = AF_INET6}))
        av_reason_append(why, " but a link-local one, which needs --ip-version 6");
    list_usable(all, wish->family, why);
    return status;
}

static int ask_kernel(const struct av_host *host, unsigned long question, struct ifreq *request)
{
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    memcpy(request->ifr_name, host->interface, IF_NAMESIZE);
    const int status = ioctl(fd, question, request) < 0 ? -errno : 0;
    close(fd);
    return status;
}

static bool may_join_frames(const struct av_host *host)
{
    struct ethtool_value gro = {.cmd = ETHTOOL_GGRO};
    struct ifreq request = {.ifr_data = (char *)&gro};
    return ask_kernel(host, SIOCETHTOOL, &request) < 0 || gro.data != 0;
}

static int describe_link(struct av_host *host)
{
    struct ifreq index = {0};
    struct ifreq mtu = {0};
    struct ifreq hardware = {0};
    int status = ask_kernel(host, SIOCGIFINDEX, &index);
    if (status == 0)
        status = ask_kernel(host, SIOCGIFMTU, &mtu);
    if (status == 0)
        status = ask_kernel(host, SIOCGIFHWADDR, &hardware);
    if (status < 0)
        return status;

    host->interface_index = index.ifr_ifindex;
    host->mtu = (uint32_t)mtu.ifr_mtu;
    host->may_join_frames = !host->is_loopback && may_join_frames(host);
    host->is_ethernet = hardware.ifr_hwaddr.sa_family == ARPHRD_ETHER;
    if (host->is_ethernet)
        memcpy(host->mac, hardware.ifr_hwaddr.sa_data, sizeof host->mac);
    return 0;
}

static uint8_t prefix_length_of(const struct sockaddr *netmask)
{
    const struct av_address mask = av_address_of_name(netmask);
    int length = 0;
    for (size_t i = netmask->sa_family == AF_INET ? AV_IPV4_OFFSET : 0; i < sizeof mask.bytes; i++)
        length += __builtin_popcount(mask.bytes[i]);
    return (uint8_t)length;
}

static int describe(const struct ifaddrs *entry, struct av_host *host, struct av_reason *why)
{
    *host = (struct av_host){
        .is_loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0,
        .address = av_address_of_name(entry->ifa_addr),
        .prefix_length = prefix_length_of(entry->ifa_netmask),
    };
    /* "eth0:1" labels a further address of eth0. */
    (void)snprintf(host->interface, sizeof host->interface, "%.*s",
                   (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
    const int status = describe_link(host);
    if (status < 0)
        return av_fail(why, -status, "can't query the network interface %s: %s", host->interface,
                       av_error_format(-status).text);
    return 0;
}

int av_interface_describe(const struct av_settings *settings, struct av_host *host,
                          struct av_reason *why)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0) {
        const int error = errno;
        return av_fail(why, error, "can't list the network interfaces: %s",
                       av_error_format(error).text);
    }
    struct wish wish = {.name = settings->interface, .family = settings->family};
    if (!wish.name[0])
        av_find_default_route(wish.family, wish.default_route);
    const struct ifaddrs *entry = choose(all, &wish);
    const int status = entry ? describe(entry, host, why) : explain_unusable(all, &wish, why);
    freeifaddrs(all);
    return status;
}

bool av_host_link_is_up(const struct av_host *host)
{
    if (av_inject_port_is_down())
        return false;
    struct ifreq state = {0};
    if (ask_kernel(host, SIOCGIFFLAGS, &state) < 0 || !(state.ifr_flags & IFF_UP))
        return false;
    if (state.ifr_flags & IFF_RUNNING)
        return true;

    /* The flag follows a new carrier up to a second late; the driver knows at once. */
    struct ethtool_value carrier = {.cmd = ETHTOOL_GLINK};
    struct ifreq request = {.ifr_data = (char *)&carrier};
    return ask_kernel(host, SIOCETHTOOL, &request) == 0 && carrier.data != 0;
}
