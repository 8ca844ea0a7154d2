#include "core/host.h"

#include "core/hosts_file.h"
#include "core/interface.h"
#include "core/numbers.h"
#include "core/system.h"
#include "core/text.h"

#include <errno.h>

enum {
    LID_BITS = 16,
    IPV4_BITS = 32,
    IPV6_BITS = 128,
    LID_AT = 14,
    INTERFACE_ID_AT = 8,
};

static unsigned address_bits(const struct av_host *host)
{
    return av_address_is_ipv4(&host->address) ? IPV4_BITS : IPV6_BITS;
}

/* A LID has 16 bits, so of a wider subnet only our own 65,536 addresses have numbers. */
static unsigned numbered_prefix_length(const struct av_host *host)
{
    return AV_MAX(host->prefix_length, address_bits(host) - LID_BITS);
}

static uint32_t number_mask(const struct av_host *host)
{
    const unsigned bits = address_bits(host) - numbered_prefix_length(host);
    return bits < LID_BITS ? (UINT32_C(1) << bits) - 1 : UINT16_MAX;
}

static uint32_t low_bits(const struct av_address *address)
{
    return (uint32_t)address->bytes[LID_AT] << 8 | address->bytes[LID_AT + 1];
}

static struct av_address address_of_number(const struct av_host *host, uint32_t number)
{
    struct av_address address = host->address;
    const uint32_t bits = (low_bits(&address) & ~number_mask(host)) | number;
    address.bytes[LID_AT] = (uint8_t)(bits >> 8);
    address.bytes[LID_AT + 1] = (uint8_t)bits;
    return address;
}

/* An IPv6 address that was made from a MAC or at random shares no 112 bits with any other. */
static bool is_numbered(const struct av_host *host)
{
    if (av_address_is_ipv4(&host->address))
        return true;
    for (unsigned i = AV_MAX(host->prefix_length / 8U, INTERFACE_ID_AT); i < LID_AT; i++)
        if (host->address.bytes[i] != 0)
            return false;
    return true;
}

static bool is_host_number(const struct av_host *host, uint32_t number)
{
    const uint32_t mask = number_mask(host);
    /* A /31 has none. */
    const bool is_broadcast = av_address_is_ipv4(&host->address) && number == mask && mask > 1;
    return number != 0 && number <= mask && number <= AV_MAX_HOST_LID && !is_broadcast &&
           is_numbered(host);
}

static int choose_own_lid(struct av_host *host, const char *hosts_file, struct av_reason *why)
{

    const struct av_hosts_entry *listed = av_hosts_find_address(host->table, &host->address);
    if (listed) {
        host->lid = listed->lid;
        return 0;
    }

    const uint32_t number = low_bits(&host->address) & number_mask(host);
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
    int status = av_interface_describe(settings, &opened, why);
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
        *address = listed->address;
        return 0;
    }
    if (!is_host_number(host, lid))
        return unresolvable(host, lid, why);

    /* A host that the file lists has given up the LID of its number. */
    const struct av_address numbered = address_of_number(host, lid);
    if (av_hosts_find_address(host->table, &numbered))
        return unresolvable(host, lid, why);
    *address = numbered;
    return 0;
}

union av_socket_name av_host_socket_name(const struct av_host *host,
                                         const struct av_address *address, uint16_t port)
{
    union av_socket_name name = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (av_address_is_ipv4(address)) {
        name.ipv4.sin_family = AF_INET;
        name.ipv4.sin_addr.s_addr = av_address_ipv4(address);
    } else {
        memcpy(&name.ipv6.sin6_addr, address->bytes, sizeof address->bytes);
        name.ipv6.sin6_scope_id =
            av_address_is_link_local(address) ? (uint32_t)host->interface_index : 0;
    }
    return name;
}

int av_host_bind(const struct av_host *host, int fd, uint16_t port)
{
    const union av_socket_name name = av_host_socket_name(host, &host->address, port);
    /* A new IPv6 address is refused for a second or two, while the kernel looks for a duplicate. */
    if (name.any.sa_family == AF_INET6)
        (void)av_set_option(fd, IPPROTO_IP, IP_FREEBIND, 1);
    return (int)av_system_result(bind(fd, &name.any, sizeof name));
}
