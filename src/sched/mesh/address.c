#include "sched/mesh/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    IPV4_OFFSET = 12
};

union node_address node_address_make(const struct in6_addr *ip, uint16_t port)
{
    union node_address address = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *ip}};
    if (IN6_IS_ADDR_V4MAPPED(ip)) {
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&address.v4.sin_addr, ip->s6_addr + IPV4_OFFSET, sizeof address.v4.sin_addr);
    }
    return address;
}

struct in6_addr node_address_ip(const union node_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return address->v6.sin6_addr;
    struct in6_addr ip = {.s6_addr = {[IPV4_OFFSET - 2] = 0xff, 0xff}};
    memcpy(ip.s6_addr + IPV4_OFFSET, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return ip;
}

uint16_t node_address_port(const union node_address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

void node_address_format(const union node_address *address, char node[MESH_NODE_SIZE])
{
    const bool is_v6 = address->any.sa_family == AF_INET6;
    char ip[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family,
              is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, ip, sizeof ip);
    const uint16_t port = node_address_port(address);
    if (port == MESH_DEFAULT_PORT)
        snprintf(node, MESH_NODE_SIZE, "%s", ip);
    else
        snprintf(node, MESH_NODE_SIZE, is_v6 ? "[%s]:%u" : "%s:%u", ip, port);
}

static bool split(const char *text, char host[NI_MAXHOST], uint16_t *port)
{
    const char *end = strchr(text, *text == '[' ? ']' : ':');
    const char *rest = end;
    if (*text == '[') {
        if (!end)
            return false;
        text++;
        rest++;
    } else if (!end || strchr(end + 1, ':')) {
        end = rest = text + strlen(text);
    }
    if (end == text || end - text >= NI_MAXHOST)
        return false;
    snprintf(host, NI_MAXHOST, "%.*s", (int)(end - text), text);
    *port = MESH_DEFAULT_PORT;
    if (!*rest)
        return true;
    if (*rest != ':' || rest[1 + strspn(rest + 1, "0123456789")])
        return false;
    const unsigned long number = strtoul(rest + 1, NULL, 10);
    *port = (uint16_t)number;
    return number > 0 && number <= UINT16_MAX;
}

bool node_address_parse(const char *text, union node_address *address)
{
    char host[NI_MAXHOST];
    uint16_t port = 0;
    struct in6_addr ip = {.s6_addr = {[IPV4_OFFSET - 2] = 0xff, 0xff}};
    if (!split(text, host, &port) || (inet_pton(AF_INET, host, ip.s6_addr + IPV4_OFFSET) != 1 &&
                                      inet_pton(AF_INET6, host, &ip) != 1))
        return false;
    *address = node_address_make(&ip, port);
    return true;
}

bool node_is_loopback(const char *node)
{
    return strncmp(node, "127.", 4) == 0 || strcmp(node, "::1") == 0 ||
           strncmp(node, "[::1]", 5) == 0;
}

bool mesh_is_node(const char *text)
{
    union node_address address;
    if (!node_address_parse(text, &address))
        return false;
    char node[MESH_NODE_SIZE];
    node_address_format(&address, node);
    return strcmp(node, text) == 0;
}

/* As the device does, it takes IPv4 where there is a choice. */
static const struct addrinfo *choose(const struct addrinfo *found)
{
    const char *const version = getenv("ANYVERBS_IP_VERSION");
    const int family = version && strcmp(version, "6") == 0 ? AF_INET6 : AF_INET;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == family)
            return each;
    return found;
}

bool mesh_resolve(const char *host, char node[MESH_NODE_SIZE], char *why, size_t why_size)
{
    char name[NI_MAXHOST];
    uint16_t port = 0;
    if (!split(host, name, &port)) {
        snprintf(why, why_size, "'%s' is not HOST, HOST:PORT or [HOST]:PORT", host);
        return false;
    }
    struct addrinfo *found = NULL;
    const int error =
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error) {
        snprintf(why, why_size, "can't find the host '%s': %s", name, gai_strerror(error));
        return false;
    }
    union node_address address = {.v6 = {0}};
    const struct addrinfo *const chosen = choose(found);
    memcpy(&address, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    const struct in6_addr ip = node_address_ip(&address);
    address = node_address_make(&ip, port);
    node_address_format(&address, node);
    return true;
}
