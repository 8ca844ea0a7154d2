/* This host on the network: its interface, address and LID, and the way from a LID to a host. */
#ifndef AV_CORE_HOST_H
#define AV_CORE_HOST_H

#include "core/address.h"
#include "core/log.h"
#include "core/settings.h"

#include <net/ethernet.h>

struct av_hosts_table;

struct av_host {
    char interface[IF_NAMESIZE];
    int interface_index;
    uint32_t mtu;
    bool is_loopback;
    bool is_ethernet;
    bool may_join_frames; /* GRO is on, or the driver doesn't say */
    uint8_t mac[ETH_ALEN];
    struct av_address address;
    uint8_t prefix_length; /* of the subnet, in the bits of its own family */
    uint16_t lid;
    struct av_hosts_table *table; /* NULL without a hosts file */
};

/* These return 0 or a negative errno. */
int av_host_open(struct av_host *host, const struct av_settings *settings, struct av_reason *why);
void av_host_close(struct av_host *host);
int av_host_resolve_lid(const struct av_host *host, uint16_t lid, struct av_address *address,
                        struct av_reason *why);

/* Link-local addresses are taken to be on the host's interface. */
union av_socket_name av_host_socket_name(const struct av_host *host,
                                         const struct av_address *address, uint16_t port);
/* To the host's address. Returns 0 or a negative errno. */
int av_host_bind(const struct av_host *host, int fd, uint16_t port);

/* Asks the kernel whether the interface is up and has a carrier now. */
bool av_host_link_is_up(const struct av_host *host);

#endif
