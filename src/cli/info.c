#include "cli/info.h"

#include "cli/environment.h"
#include "tool/ending.h"

#include <anyverbs/anyverbs.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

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

static void print_lid(struct ibv_context *context, uint8_t number, const struct ibv_port_attr *port)
{
    struct anyverbs_roce_port *roce;
    if (port->link_layer != IBV_LINK_LAYER_ETHERNET) {
        printf(", LID %u", port->lid);
    } else if (anyverbs_open_roce_port(context, number, &roce, NULL, 0) == 0) {
        printf(", on %s; for VAPI, LID %u and GID index %u", roce->interface_name, roce->lid,
               roce->gid_index);
        anyverbs_close_roce_port(roce);
    }
}

static void print_real_port(struct ibv_context *context, uint8_t number)
{
    struct ibv_port_attr port;
    printf("real       %s port %u: ", context->device->name, number);
    const int error = ibv_query_port(context, number, &port);
    if (error) {
        printf("can't query it: %s\n", strerror(error));
        return;
    }
    const char *kind = port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
    if (context->device->transport_type == IBV_TRANSPORT_IWARP)
        kind = "iWARP";
    printf("%s, %s, MTU %u", kind, ibv_port_state_str(port.state), 128U << port.active_mtu);
    print_lid(context, number, &port);
    putchar('\n');
}

static void print_real_device(struct ibv_device *device)
{
    struct ibv_context *context = ibv_open_device(device);
    struct ibv_device_attr attr = {0};
    const int error = context ? ibv_query_device(context, &attr) : errno;
    if (error)
        printf("real       %s: can't open it: %s\n", device->name, strerror(error));
    for (unsigned port = 1; context && port <= attr.phys_port_cnt; port++)
        print_real_port(context, (uint8_t)port);
    if (context)
        ibv_close_device(context);
}

static void print_real_devices(void)
{
    struct ibv_device **devices;
    if (anyverbs_list_real_devices(&devices, NULL, 0) < 0)
        return;
    for (size_t i = 0; devices[i]; i++)
        print_real_device(devices[i]);
    ibv_free_device_list(devices);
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
    if (device->first_port == device->last_port) {
        printf("ports      %u\nfirewall   open that for UDP\n", device->first_port);
        return;
    }
    printf("ports      %u-%u\n", device->first_port, device->last_port);
    if (uses_udp || uses_tcp)
        printf("firewall   open those for %s%s%s\n", uses_udp ? "UDP" : "",
               uses_udp && uses_tcp ? " and " : "", uses_tcp ? "TCP" : "");
}

static void print_key(const struct anyverbs_device *device)
{
    if (device->key_file)
        printf("key        fingerprint %s, from %s; %s where the peer has it too\n",
               device->key_fingerprint, device->key_file, device->key_cipher);
    else
        printf("key        none: traffic is not authenticated or encrypted; see --key-file\n");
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

static void print_software_device(void)
{
    char why[ANYVERBS_REASON_SIZE];
    struct anyverbs_device *device = NULL;
    if (anyverbs_describe_device(&device, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
    print_device(device);
    print_choice();
    print_ports(device);
    print_key(device);
    anyverbs_free_device(device);
}

void print_info(void)
{
    if (selects_real_devices())
        print_choice();
    else
        print_software_device();
    print_real_devices();
    print_backends();
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_probe_backend(NULL, NULL, why, sizeof why) < 0)
        die(EXIT_OWN_ERROR, "%s", why);
}
