/* Finding the process at the other end of each flow. */
#ifndef AV_REPORT_LINKS_H
#define AV_REPORT_LINKS_H

#include "report/snapshot.h"

/* Sets `peer` and `reverse` of the links. */
void find_peers(struct snapshot *snapshot);

static inline bool has_gid(const struct av_port_name *port)
{
    return !av_address_equal(&port->gid, &(struct av_address){{0}});
}

#endif
