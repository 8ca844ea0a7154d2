/* A node's address, as a socket's and as text. */
#ifndef AV_SCHED_MESH_ADDRESS_H
#define AV_SCHED_MESH_ADDRESS_H

#include "sched/mesh/mesh.h"

#include <netinet/in.h>

union node_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* `ip` has IPv4 as ::ffff:a.b.c.d. */
union node_address node_address_make(const struct in6_addr *ip, uint16_t port);
struct in6_addr node_address_ip(const union node_address *address);
uint16_t node_address_port(const union node_address *address);

bool node_address_parse(const char *text, union node_address *address);
void node_address_format(const union node_address *address, char node[MESH_NODE_SIZE]);

/* Of a node's text. Many hosts know their own name as such an address. */
bool node_is_loopback(const char *node);

#endif
