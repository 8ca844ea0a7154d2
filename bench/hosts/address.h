/* IPv4 and IPv6 socket addresses. */
#ifndef BENCH_HOSTS_ADDRESS_H
#define BENCH_HOSTS_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    GID_SIZE = 16
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + IF_NAMESIZE];
};

bool address_is_v6(const union address *address);
socklen_t address_size(const union address *address);
uint16_t address_port(const union address *address);
union address address_with_port(union address address, uint16_t port);
struct address_text address_format(const union address *address);
/* Takes only numeric addresses. */
bool address_parse(const char *text, union address *address);
/* The address's form as a GID, in which IPv4 is mapped to IPv6. */
struct in6_addr address_as_gid(const union address *address);

/* Both give IPv4 addresses as such, even from an IPv6 socket. */
union address own_address_of(int socket_fd);
union address peer_address_of(int socket_fd);

/* Finds the interface that has this address. */
bool find_interface(const union address *address, char name[IF_NAMESIZE]);
/* Whether `peer` is in the subnet of this host's address `own`. */
bool is_neighbour(const union address *own, const union address *peer);

#endif
