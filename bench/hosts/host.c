#include "hosts/host.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct host loopback_host(bool is_v6)
{
    struct host host = {.namespace_fd = -1, .interface = "lo"};
    address_parse(is_v6 ? "::1" : "127.0.0.1", &host.address);
    return host;
}

bool host_at(const union address *address, struct host *host, struct reason *why)
{
    *host = (struct host){.namespace_fd = -1, .address = address_with_port(*address, 0)};
    SET_TEXT(host->interface, "%s", device_option("interface"));
    return host->interface[0] || find_interface(address, host->interface) ||
           explain(why, "no interface has the address %s; name one with --interface",
                   address_format(address).text);
}

bool host_enter(const struct host *host, struct reason *why)
{
    if (host->namespace_fd >= 0 && setns(host->namespace_fd, CLONE_NEWNET) < 0)
        return explain(why, "can't enter a network namespace: %s", strerror(errno));
    set_device_option("interface", host->interface);
    set_device_option("ip-version", address_is_v6(&host->address) ? "6" : "4");
    return true;
}

static const struct anyverbs_option *find_option(const char *name)
{
    const struct anyverbs_option *option = anyverbs_option_at(0);
    for (size_t next = 1; option && strcmp(option->name, name) != 0; next++)
        option = anyverbs_option_at(next);
    return option;
}

bool set_device_option(const char *name, const char *value)
{
    const struct anyverbs_option *option = find_option(name);
    return option && setenv(option->variable, value, 1) == 0;
}

const char *device_option(const char *name)
{
    const struct anyverbs_option *option = find_option(name);
    const char *value = option ? getenv(option->variable) : NULL;
    if (value && value[0])
        return value;
    return option && option->default_value ? option->default_value : "";
}

bool control_interface(const char *interface, unsigned long command, struct ifreq *request)
{
    SET_TEXT(request->ifr_name, "%s", interface);
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    const int status = ioctl(fd, command, request);
    close(fd);
    return status == 0;
}
