/* The Ethernet address to which frames for a peer go, from the kernel's tables. */
#ifndef AV_BACKEND_RAW_NEIGHBOUR_H
#define AV_BACKEND_RAW_NEIGHBOUR_H

#include "core/host.h"

/* Returns 0; -EAGAIN while the kernel has not resolved it; -EXDEV if the route leaves by another
 * interface; or another negative errno, as for a peer on this host. `fd` is any IPv4 socket. */
int av_neighbour_find(int fd, const struct av_host *host, const struct av_address *peer,
                      uint8_t mac[ETH_ALEN]);

#endif
