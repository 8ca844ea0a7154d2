#include "core/host.h"

#include "core/hosts_file.h"
#include "core/interface.h"
#include "core/text.h"

#include <errno.h>

enum {
    LID_BITS = 16,
    IPV4_BITS = 32
};

/* A LID has 16 bits, so of a wider subnet only our own /16 has numbers. */
static unsigned numbered_prefix_length(const struct av_host *host)
{
    return host->prefix_length > IPV4_BITS - LID_BITS ? host->prefix_length : IPV4_BITS - LID_BITS;
}

static uint32_t number_mask(const struct av_host *host)
{
    return (UINT32_C(1) << (IPV4_BITS - numbered_prefix_length(host))) - 1;
}

static struct av_address address_of_number(const struct av_host *host, uint32_t number)
{
    const uint32_t subnet = ntohl(av_address_ipv4(&host->address)) & ~number_mask(host);
    return av_address_from_ipv4(htonl(subnet | number));
}

static bool is_host_number(const struct av_host *host, uint32_t number)
{
    const uint32_t mask = number_mask(host);
    const bool is_broadcast = number == mask && mask > 1; /* a /31 has none */
    return number != 0 && number <= mask && number <= AV_MAX_HOST_LID && !is_broadcast;
}

static int choose_own_lid(struct av_host *host, const char *hosts_file, struct av_reason *why)
{
    const __be32 ipv4 = av_address_ipv4(&host->address);
    const struct av_hosts_entry *listed = av_hosts_find_ipv4(host->table, ipv4);
    if (listed) {
        host->lid = listed->lid;
        return 0;
    }

    const uint32_t number = ntohl(ipv4) & number_mask(host);
    host->lid = is_host_number(host, number) ? (uint16_t)number : AV_LOCAL_LID;
    const struct av_hosts_entry *rival = av_hosts_find_lid(host->table, host->lid);
    if (rival)
        return av_fail(why, EINVAL,
                       "%.300s:%u: LID %u is also this host's number in its subnet; "
                       "add a line that gives %s another",
                       hosts_file, rival->line, host->lid, av_address_format(&host->address).text);
    return 0;
}

int av_host_open(struct av_host *host, const struct av_settings *settings, struct av_reason *why)
{
    struct av_host opened = {0};
    int status = av_interface_describe(settings->interface, &opened, why);
    if (status == 0 && settings->hosts_file[0] != '\0')
        status = av_hosts_table_load(settings->hosts_file, &opened.table, why);
    if (status == 0)
        status = choose_own_lid(&opened, settings->hosts_file, why);
    if (status == 0)
        *host = opened;
    else
        av_host_close(&opened);
    return status;
}

void av_host_close(struct av_host *host)
{
    av_hosts_table_free(host->table);
    host->table = NULL;
}

static int unresolvable(const struct av_host *host, uint16_t lid, struct av_reason *why)
{
    const struct av_address subnet = address_of_number(host, 0);
    av_fail(why, EHOSTUNREACH, "LID %u (0x%04x) is no host of the subnet %s/%u on %s; ", lid, lid,
            av_address_format(&subnet).text, numbered_prefix_length(host), host->interface);
    if (lid == 0 || lid > AV_LOCAL_LID)
        av_reason_append(why, "it is not a unicast LID, so no --hosts-file can list it either");
    else if (lid == AV_LOCAL_LID)
        av_reason_append(why, "the peer's address gives it no LID, so list it in a --hosts-file");
    else
        av_reason_append(why, "list it in a --hosts-file, or address the peer by GID");
    return -EHOSTUNREACH;
}

int av_host_resolve_lid(const struct av_host *host, uint16_t lid, struct av_address *address,
                        struct av_reason *why)
{
    if (lid == host->lid) {
        *address = host->address;
        return 0;
    }
    const struct av_hosts_entry *listed = av_hosts_find_lid(host->table, lid);
    if (listed) {
        *address = av_address_from_ipv4(listed->ipv4);
        return 0;
    }
    if (!is_host_number(host, lid))
        return unresolvable(host, lid, why);

    /* A host that the file lists has given up the LID of its number. */
    const struct av_address numbered = address_of_number(host, lid);
    if (av_hosts_find_ipv4(host->table, av_address_ipv4(&numbered)))
        return unresolvable(host, lid, why);
    *address = numbered;
    return 0;
}
