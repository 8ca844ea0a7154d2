/* How fast a process communicates, from the figures that it publishes. */
#ifndef COSCHED_TRAFFIC_H
#define COSCHED_TRAFFIC_H

#include "monitor/survey.h"

struct traffic {
    const struct av_sheet *sheet;
    uint64_t events;
    av_time read_at;
};

/* False if the process publishes nothing. */
bool traffic_attach(struct traffic *traffic, pid_t pid);
/* Messages and MPI calls a second, since the last call. */
double traffic_rate(struct traffic *traffic);

#endif
