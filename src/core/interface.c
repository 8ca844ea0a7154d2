#include "core/interface.h"

#include "core/text.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The columns of /proc/net/route. */
enum {
    NAME,
    DESTINATION,
    GATEWAY,
    FLAGS,
    REFERENCES,
    USES,
    METRIC,
    MASK,
    ROUTE_COLUMNS
};

enum preference {
    UNUSABLE,
    LOOPBACK,
    NO_CARRIER,
    CARRIER,
    DEFAULT_ROUTE
};

/* Leaves `name` alone if there is no default route, or no /proc. */
static void find_default_route(char name[IF_NAMESIZE])
{
    FILE *routes = fopen("/proc/thread-self/net/route", "re");
    if (!routes)
        return;
    unsigned long best_metric = ULONG_MAX;
    char line[256];
    while (fgets(line, sizeof line, routes)) {
        const char *column[ROUTE_COLUMNS];
        char *rest = NULL;
        for (int i = 0; i < ROUTE_COLUMNS; i++)
            column[i] = strtok_r(i == 0 ? line : NULL, " \t", &rest);
        if (!column[MASK] || strcmp(column[MASK], "00000000") != 0 || column[NAME][0] == '*')
            continue;
        const unsigned long metric = strtoul(column[METRIC], NULL, 10);
        if (!(strtoul(column[FLAGS], NULL, 16) & RTF_REJECT) && metric < best_metric) {
            best_metric = metric;
            (void)snprintf(name, IF_NAMESIZE, "%s", column[NAME]);
        }
    }
    (void)fclose(routes);
}

static bool is_usable(const struct ifaddrs *entry)
{
    return entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET && (entry->ifa_flags & IFF_UP);
}

static __be32 ipv4_of(const struct sockaddr *address)
{
    struct sockaddr_in internet;
    memcpy(&internet, address, sizeof internet);
    return internet.sin_addr.s_addr;
}

static enum preference preference_of(const struct ifaddrs *entry, const char *default_route)
{
    if (!is_usable(entry))
        return UNUSABLE;
    if (strcmp(entry->ifa_name, default_route) == 0)
        return DEFAULT_ROUTE;
    if (entry->ifa_flags & IFF_LOOPBACK)
        return LOOPBACK;
    return entry->ifa_flags & IFF_RUNNING ? CARRIER : NO_CARRIER;
}

static const struct ifaddrs *choose_default(const struct ifaddrs *all)
{
    char default_route[IF_NAMESIZE] = "";
    find_default_route(default_route);
    const struct ifaddrs *best = NULL;
    enum preference best_preference = UNUSABLE;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        const enum preference preference = preference_of(entry, default_route);
        if (preference > best_preference) {
            best = entry;
            best_preference = preference;
        }
    }
    return best;
}

/* An interface's first address is its primary one. */
static const struct ifaddrs *find_usable(const struct ifaddrs *all, const char *name)
{
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (is_usable(entry) && strcmp(entry->ifa_name, name) == 0)
            return entry;
    }
    return NULL;
}

static void list_usable(const struct ifaddrs *all, struct av_reason *why)
{
    bool any = false;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        if (!is_usable(entry) || find_usable(all, entry->ifa_name) != entry)
            continue;
        const struct av_address address = av_address_from_ipv4(ipv4_of(entry->ifa_addr));
        av_reason_append(why, "%s%s (%s)", any ? ", " : "; --interface can be ", entry->ifa_name,
                         av_address_format(&address).text);
        any = true;
    }
    if (!any)
        av_reason_append(why, "; for programs on this host alone, `ip link set lo up` is enough");
}

static int explain_unusable(const struct ifaddrs *all, const char *name, struct av_reason *why)
{
    const struct ifaddrs *entry = all;
    while (entry && strcmp(entry->ifa_name, name) != 0)
        entry = entry->ifa_next;

    int status;
    if (name[0] == '\0')
        status = av_fail(why, ENETDOWN, "no network interface is up with an IPv4 address");
    else if (!entry)
        status = av_fail(why, ENODEV, "there is no network interface '%s'", name);
    else if (!(entry->ifa_flags & IFF_UP))
        status = av_fail(why, ENETDOWN, "the network interface %s is down", name);
    else
        status = av_fail(why, EADDRNOTAVAIL, "the network interface %s has no IPv4 address", name);
    list_usable(all, why);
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

static int describe(const struct ifaddrs *entry, struct av_host *host, struct av_reason *why)
{
    *host = (struct av_host){
        .is_loopback = (entry->ifa_flags & IFF_LOOPBACK) != 0,
        .address = av_address_from_ipv4(ipv4_of(entry->ifa_addr)),
        .prefix_length = (uint8_t)__builtin_popcount(ipv4_of(entry->ifa_netmask)),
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

int av_interface_describe(const char *name, struct av_host *host, struct av_reason *why)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0) {
        const int error = errno;
        return av_fail(why, error, "can't list the network interfaces: %s",
                       av_error_format(error).text);
    }
    const struct ifaddrs *entry = name[0] ? find_usable(all, name) : choose_default(all);
    const int status = entry ? describe(entry, host, why) : explain_unusable(all, name, why);
    freeifaddrs(all);
    return status;
}

bool av_host_link_is_up(const struct av_host *host)
{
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
