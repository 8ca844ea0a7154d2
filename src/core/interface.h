/* Choosing a network interface, and asking the kernel about it. */
#ifndef AV_CORE_INTERFACE_H
#define AV_CORE_INTERFACE_H

#include "core/host.h"

/* Fills all of `host` but its LID and table. An empty name leaves the choice to us. Returns 0 or
 * a negative errno. */
int av_interface_describe(const char *name, struct av_host *host, struct av_reason *why);

#endif
