/* Choosing a network interface, and asking the kernel about it. */
#ifndef AV_CORE_INTERFACE_H
#define AV_CORE_INTERFACE_H

#include "core/host.h"

/* Fills all of `host` but its LID and table. Returns 0 or a negative errno. */
int av_interface_describe(const struct av_settings *settings, struct av_host *host,
                          struct av_reason *why);

#endif
