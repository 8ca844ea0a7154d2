#include "hosts/network.h"

#include "base/process.h"
#include "hosts/namespaces.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define HOST_INTERFACE "eth0"
#define ROUTER_PORT "port"

enum {
    ROUTER_NUMBER = 1,
    FIRST_HOST_NUMBER = 2,
    BURST_BYTES = 16 * KIB,
    SENT_FRAMES_COLUMN = 9, /* in /proc/net/dev */
    RECEIVED_FRAMES_COLUMN = 1,
};

static struct host place(int namespace_fd, const char *interface, bool is_v6, unsigned subnet,
                         unsigned number)
{
    struct host host = {.namespace_fd = namespace_fd};
    struct address_text address;
    SET_TEXT(host.interface, "%s", interface);
    SET_TEXT(address.text, is_v6 ? "fd77:%u::%u" : "10.77.%u.%u", subnet, number);
    address_parse(address.text, &host.address);
    return host;
}

static bool visit(int namespace_fd, struct reason *why)
{
    return setns(namespace_fd, CLONE_NEWNET) == 0 ||
           explain(why, "can't enter a network namespace: %s", strerror(errno));
}

static bool add_host(struct network *network, bool is_v6, unsigned subnet, struct reason *why)
{
    const int fd = enter_new_network(why);
    if (fd < 0)
        return false;
    /* No link-local address, which libfabric would choose and then fail to reach. */
    write_setting("/proc/sys/net/ipv6/conf/default/addr_gen_mode", "1");
    const unsigned index = network->host_count++;
    network->hosts[index] = place(fd, HOST_INTERFACE, is_v6, subnet, FIRST_HOST_NUMBER + index);
    return true;
}

static bool bring_up(const struct host *end, struct reason *why)
{
    return visit(end->namespace_fd, why) &&
           run_command(why, "ip", "address add %s/%s dev %s", address_format(&end->address).text,
                       address_is_v6(&end->address) ? "64 nodad" : "24", end->interface) &&
           run_command(why, "ip", "link set %s up", end->interface);
}

static bool await_carrier(const struct host *end, struct reason *why)
{
    if (!visit(end->namespace_fd, why))
        return false;
    for (const uint64_t deadline = now() + 5 * SECOND; now() < deadline; sleep_for(MILLISECOND)) {
        struct ifreq request = {0};
        if (control_interface(end->interface, SIOCGIFFLAGS, &request) &&
            (request.ifr_flags & IFF_RUNNING))
            return true;
    }
    return explain(why, "a veth pair got no carrier");
}

/* Ends in the namespace of `near`. */
static bool lay_cable(const struct host *near, const struct host *far, struct reason *why)
{
    /* With one index at both ends, the carrier would come a second late. */
    static unsigned index = 100;
    index += 2;
    return visit(near->namespace_fd, why) &&
           run_command(why, "ip",
                       "link add %s index %u type veth peer name %s index %u "
                       "netns /proc/self/fd/%d",
                       near->interface, index, far->interface, index + 1, far->namespace_fd) &&
           bring_up(near, why) && bring_up(far, why) && await_carrier(far, why) &&
           await_carrier(near, why);
}

bool network_open_pair(struct network *network, bool is_v6, struct reason *why)
{
    *network = (struct network){.router_fd = -1};
    bool is_open = true;
    while (is_open && network->host_count < 2)
        is_open = add_host(network, is_v6, 0, why);
    if (is_open && lay_cable(&network->hosts[0], &network->hosts[1], why))
        return true;
    network_close(network);
    return false;
}

static bool add_routed_host(struct network *network, bool is_v6, struct reason *why)
{
    const unsigned index = network->host_count;
    char name[IF_NAMESIZE];
    SET_TEXT(name, ROUTER_PORT "%u", index);
    const struct host port = place(network->router_fd, name, is_v6, index, ROUTER_NUMBER);
    return add_host(network, is_v6, index, why) && lay_cable(&network->hosts[index], &port, why) &&
           run_command(why, "ip", "route add default via %s", address_format(&port.address).text) &&
           run_command(why, "ethtool",
                       "-K " HOST_INTERFACE " tx off tso off tx-udp-segmentation off");
}

static bool impair(const struct impairment *impairment, struct reason *why)
{
    if (impairment->loss_percent > 0 &&
        !run_command(why, "nft",
                     "add table inet bench { chain loss { type filter hook forward priority 0 ; "
                     "numgen random mod 1000000 < %.0f drop ; } ; }",
                     impairment->loss_percent * 10000))
        return false;
    return impairment->megabits == 0 ||
           run_command(why, "tc",
                       "qdisc add dev " ROUTER_PORT "0 root tbf rate %umbit burst %d limit %u",
                       impairment->megabits, BURST_BYTES, impairment->queue_bytes);
}

/* A bridge would not do: a frame in its queue still counts against the sender's socket, which
 * holds the sender back as no real switch can. */
bool network_open_routed(struct network *network, unsigned host_count, bool is_v6,
                         const struct impairment *impairment, struct reason *why)
{
    const char *forwarding =
        is_v6 ? "/proc/sys/net/ipv6/conf/all/forwarding" : "/proc/sys/net/ipv4/ip_forward";
    *network = (struct network){.router_fd = enter_new_network(why)};
    bool is_open = network->router_fd >= 0 &&
                   (write_setting(forwarding, "1") ||
                    explain(why, "can't write %s: %s", forwarding, strerror(errno)));
    while (is_open && network->host_count < host_count)
        is_open = add_routed_host(network, is_v6, why);
    if (is_open && visit(network->router_fd, why) && impair(impairment, why))
        return true;
    network_close(network);
    return false;
}

void network_close(struct network *network)
{
    for (unsigned i = 0; i < network->host_count; i++) {
        if (network->hosts[i].namespace_fd >= 0)
            close(network->hosts[i].namespace_fd);
    }
    if (network->router_fd >= 0)
        close(network->router_fd);
    *network = (struct network){.router_fd = -1};
}

static uint64_t read_column(char *numbers, unsigned column)
{
    uint64_t value = 0;
    for (unsigned i = 0; i <= column; i++)
        value = strtoull(numbers, &numbers, 10);
    return value;
}

struct frame_counts network_count_frames(const struct network *network)
{
    struct frame_counts counts = {0};
    struct reason why;
    FILE *table = visit(network->router_fd, &why) ? fopen("/proc/self/net/dev", "re") : NULL;
    if (!table)
        return counts;
    for (char line[512]; fgets(line, sizeof line, table);) {
        char *colon = strchr(line, ':');
        if (colon && strstr(line, ROUTER_PORT "0:"))
            counts.delivered = read_column(colon + 1, SENT_FRAMES_COLUMN);
        else if (colon && strstr(line, ROUTER_PORT))
            counts.offered += read_column(colon + 1, RECEIVED_FRAMES_COLUMN);
    }
    fclose(table);
    return counts;
}
