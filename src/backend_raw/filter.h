/* Kernel filters, so that a process sees only its own frames. */
#ifndef AV_BACKEND_RAW_FILTER_H
#define AV_BACKEND_RAW_FILTER_H

#include "core/host.h"

/* All return 0 or a negative errno. */
int av_filter_probe(struct av_reason *why);
/* Passes UDP for the host's address and `port` that arrives on its interface or on loopback. */
int av_filter_attach(int fd, const struct av_host *host, uint16_t port, struct av_reason *why);
int av_filter_drop_all(int fd);

#endif
