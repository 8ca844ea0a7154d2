/* How many frames a link may have on their way: it doubles each round trip until the first loss,
 * then grows slowly, and shrinks once for each round trip that lost any: by little if losses are
 * rare and no queue shows. */
#ifndef AV_LINK_CONGESTION_H
#define AV_LINK_CONGESTION_H

#include "core/timer.h"

#include <stdbool.h>

struct av_congestion {
    uint32_t window;
    uint32_t threshold;
    uint32_t credit;
    av_time least_round_trip;
    uint32_t frames_since_loss;
    uint32_t gap_sum; /* of the latest such counts, the older ones fading */
    bool is_limiting; /* a window that isn't used has proved nothing, and doesn't grow */
    bool is_recovering;
    uint32_t recovery_end; /* losses of sendings before this one are paid for */
    av_time round_trip;    /* smoothed; 0 until measured */
};

void av_congestion_init(struct av_congestion *congestion);
void av_congestion_measure(struct av_congestion *congestion, av_time round_trip);
void av_congestion_confirmed(struct av_congestion *congestion, uint32_t frames);
/* `sending` is the lost one's number; `next_sending` is the first not yet used. */
void av_congestion_lost(struct av_congestion *congestion, uint32_t sending, uint32_t next_sending);

#endif
