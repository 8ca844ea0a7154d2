#include "plan/site.h"

#include "hosts/namespaces.h"

#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

static void describe_machine(struct circumstances *circumstances)
{
    struct utsname system = {0};
    uname(&system);
    SET_TEXT(circumstances->host, "%s", system.nodename);
    SET_TEXT(circumstances->kernel, "%s", system.release);

    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        circumstances->cores = (unsigned)CPU_COUNT(&cores);

    struct tm date;
    strftime(circumstances->started, sizeof circumstances->started, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&(time_t){time(NULL)}, &date));

    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, circumstances->congestion_control,
                   &(socklen_t){sizeof circumstances->congestion_control - 1});
        close(fd);
    }
}

/* We must be in the host's namespace. */
static void describe_path(struct circumstances *circumstances, const struct host *host,
                          const char *kind)
{
    struct ifreq request = {0};
    if (control_interface(host->interface, SIOCGIFMTU, &request))
        circumstances->mtu = (unsigned)request.ifr_mtu;
    SET_TEXT(circumstances->interface, "%s", host->interface);
    SET_TEXT(circumstances->path, "%s, IPv%d", kind, address_is_v6(&host->address) ? 6 : 4);
}

void site_open(struct site *site, const struct options *options,
               struct circumstances *circumstances)
{
    *site = (struct site){
        .has_server = options->server != NULL,
        .is_v6 = strcmp(device_option("ip-version"), "6") == 0,
    };
    describe_machine(circumstances);
    struct reason *why = &site->why_no_namespaces;
    if (options->server) {
        const struct job defaults = default_job(options, 1);
        site->server = find_server(options->server, (uint16_t)options->port, &defaults);
        SET_TEXT(circumstances->peer, "%s", options->server);
        describe_path(circumstances, &site->server.own_host, "two hosts");
        explain(why, "it needs a run without a host");
    } else if (options->uses_loopback) {
        explain(why, "it needs network namespaces, which --loopback rules out");
    } else if (isolate_network(why) && network_open_pair(&site->network, site->is_v6, why)) {
        describe_path(circumstances, &site->network.hosts[0], "two network namespaces on veth");
        return;
    } else {
        notify("both ends will run on loopback, because %s", why->text);
    }
    site->network =
        (struct network){.hosts = {loopback_host(site->is_v6)}, .host_count = 1, .router_fd = -1};
    if (!options->server)
        describe_path(circumstances, &site->network.hosts[0], "loopback");
}

void site_close(struct site *site)
{
    network_close(&site->network);
}
