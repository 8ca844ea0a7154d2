/* The latency and the bandwidth of a connected QP. */
#ifndef AV_PROBE_LINK_FIGURES_H
#define AV_PROBE_LINK_FIGURES_H

#include "probe/link_end.h"

/* The median. The peer must echo meanwhile, until this call tells it to stop. */
av_time measure_round_trip(struct link_end *end, av_time duration);
void echo_pings(struct link_end *end);

/* In bytes a second, towards the peer, which need do nothing. Takes about five stages' time. */
double measure_bandwidth(struct link_end *end, av_time round_trip, av_time stage_time);

#endif
