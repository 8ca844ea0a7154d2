#include "cli/info.h"

#include "cli/report.h"

#include <anyverbs/anyverbs.h>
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
    printf("\nports      %u-%u\n", device->first_port, device->last_port);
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
    anyverbs_free_device(device);

    const char *selected = "none";
    const int status = anyverbs_probe_backend(NULL, &selected, why, sizeof why);
    printf("backend    %s\n", selected);
    print_backends();
    if (status < 0)
        die(EXIT_OWN_ERROR, "%s", why);
}
