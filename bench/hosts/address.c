#include "hosts/address.h"

#include "base/basics.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>

enum {
    MAPPED_PREFIX_SIZE = 12
};

bool address_is_v6(const union address *address)
{
    return address->any.sa_family == AF_INET6;
}

socklen_t address_size(const union address *address)
{
    return address_is_v6(address) ? sizeof address->v6 : sizeof address->v4;
}

uint16_t address_port(const union address *address)
{
    return ntohs(address_is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

union address address_with_port(union address address, uint16_t port)
{
    if (address_is_v6(&address))
        address.v6.sin6_port = htons(port);
    else
        address.v4.sin_port = htons(port);
    return address;
}

struct address_text address_format(const union address *address)
{
    struct address_text result = {"?"};
    getnameinfo(&address->any, address_size(address), result.text, sizeof result.text, NULL, 0,
                NI_NUMERICHOST);
    return result;
}

static union address copy_address(const struct sockaddr *source)
{
    union address address = {.any.sa_family = source->sa_family};
    memcpy(&address, source, address_size(&address));
    return address;
}

bool address_parse(const char *text, union address *address)
{
    struct addrinfo *found;
    if (getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        return false;
    *address = copy_address(found->ai_addr);
    freeaddrinfo(found);
    return true;
}

struct in6_addr address_as_gid(const union address *address)
{
    if (address_is_v6(address))
        return address->v6.sin6_addr;
    struct in6_addr gid = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(gid.s6_addr + MAPPED_PREFIX_SIZE, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return gid;
}

static union address unmap(union address address)
{
    if (!address_is_v6(&address) || !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        return address;
    union address plain = {.v4 = {.sin_family = AF_INET, .sin_port = address.v6.sin6_port}};
    memcpy(&plain.v4.sin_addr, address.v6.sin6_addr.s6_addr + MAPPED_PREFIX_SIZE,
           sizeof plain.v4.sin_addr);
    return plain;
}

union address own_address_of(int socket_fd)
{
    union address address = {.v6 = {0}};
    getsockname(socket_fd, &address.any, &(socklen_t){sizeof address});
    return unmap(address);
}

union address peer_address_of(int socket_fd)
{
    union address address = {.v6 = {0}};
    getpeername(socket_fd, &address.any, &(socklen_t){sizeof address});
    return unmap(address);
}

static bool look_up(const union address *address, char name[IF_NAMESIZE], struct in6_addr *mask)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return false;
    const struct in6_addr wanted = address_as_gid(address);
    bool found = false;
    for (const struct ifaddrs *entry = all; entry && !found; entry = entry->ifa_next) {
        if (!entry->ifa_addr || entry->ifa_addr->sa_family != address->any.sa_family)
            continue;
        const union address candidate = copy_address(entry->ifa_addr);
        const union address netmask = copy_address(entry->ifa_netmask);
        const struct in6_addr gid = address_as_gid(&candidate);
        found = memcmp(&gid, &wanted, sizeof gid) == 0;
        if (found) {
            format_into(name, IF_NAMESIZE, "%s", entry->ifa_name);
            *mask = address_as_gid(&netmask);
        }
    }
    freeifaddrs(all);
    return found;
}

bool find_interface(const union address *address, char name[IF_NAMESIZE])
{
    struct in6_addr mask;
    return look_up(address, name, &mask);
}

bool is_neighbour(const union address *own, const union address *peer)
{
    char name[IF_NAMESIZE];
    struct in6_addr mask;
    if (!look_up(own, name, &mask))
        return false;
    const struct in6_addr first = address_as_gid(own);
    const struct in6_addr second = address_as_gid(peer);
    for (size_t i = 0; i < GID_SIZE; i++) {
        if ((first.s6_addr[i] ^ second.s6_addr[i]) & mask.s6_addr[i])
            return false;
    }
    return true;
}
