#include "cli/info.h"

#include "cli/report.h"

#include <anyverbs/anyverbs.h>
#include <stdbool.h>
#include <stdio.h>

static void print_device(const struct anyverbs_device *device)
{
    printf("device     %s\n", device->name);
    printf("interface  %s (MTU %u)\n", device->interface_name, device->interface_mtu);
    printf("address    %s/%u\n", device->address, device->prefix_length);
    printf("LID        %u (0x%04x)%s\n", device->lid, device->lid,
           device->lid_is_local ? ", on this host only: peers need its GID or a --hosts-file" : "");
    printf("GID        ");
    for (size_t i = 0; i < sizeof device->gid; i += 2)
        printf("%s%02x%02x", i ? ":" : "", device->gid[i], device->gid[i + 1]);
    putchar('\n');
}

static void print_choice(void)
{
    const char *name = anyverbs_selected_backend(0);
    if (!name || !anyverbs_selected_backend(1)) {
        printf("backend    %s\n", name ? name : "none");
        return;
    }
    printf("backend    auto: ");
    const char *joint = "";
    for (size_t i = 0; (name = anyverbs_selected_backend(i)); i++) {
        const bool is_local = anyverbs_backend_traits(name) & ANYVERBS_BACKEND_IS_LOCAL;
        printf("%s%s%s", joint, name, is_local ? " on this host" : "");
        joint = is_local ? "; elsewhere " : ", or if that doesn't get through, ";
    }
    putchar('\n');
}

static void print_ports(const struct anyverbs_device *device)
{
    uint32_t traits = 0;
    const char *name;
    for (size_t i = 0; (name = anyverbs_selected_backend(i)); i++)
        traits |= anyverbs_backend_traits(name);
    const bool uses_udp = traits & ANYVERBS_BACKEND_USES_UDP;
    const bool uses_tcp = traits & ANYVERBS_BACKEND_USES_TCP;
    printf("ports      %u-%u\n", device->first_port, device->last_port);
    if (uses_udp || uses_tcp)
        printf("firewall   open those for %s%s%s\n", uses_udp ? "UDP" : "",
               uses_udp && uses_tcp ? " and " : "", uses_tcp ? "TCP" : "");
}

static void print_backends(void)
{
    putchar('\n');
    for (size_t i = 0; anyverbs_backend_name(i); i++) {
        const char *name = anyverbs_backend_name(i);
        char why[ANYVERBS_REASON_SIZE];
        if (anyverbs_probe_backend(name, NULL, why, sizeof why) == 0)
            printf("%-10s works: %s\n", name, anyverbs_backend_summary(i));
        else
            printf("%-10s can't work: %s\n", name, why);
    }
}

void print_info(void)
{
    char why[ANYVERBS_REASON_SIZE];
    struct anyverbs_device *device = NULL;
    if (anyverbs_describe_device(&device, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
    print_device(device);
    print_choice();
    print_ports(device);
    anyverbs_free_device(device);
    print_backends();
    if (anyverbs_probe_backend(NULL, NULL, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
}
