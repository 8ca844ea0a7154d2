/* Which interface the default route leaves by. */
#ifndef AV_CORE_DEFAULT_ROUTE_H
#define AV_CORE_DEFAULT_ROUTE_H

#include <net/if.h>

/* For AF_UNSPEC, IPv4's if there is one. Leaves `name` alone if there is none, or no /proc. */
void av_find_default_route(int family, char name[IF_NAMESIZE]);

#endif
