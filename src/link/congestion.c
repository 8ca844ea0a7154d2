#include "link/congestion.h"

#include "link/frame.h"

enum {
    FIRST_WINDOW = 32,
    SMALLEST_WINDOW = 4,
};

void av_congestion_init(struct av_congestion *congestion)
{
    *congestion = (struct av_congestion){.window = FIRST_WINDOW, .threshold = AV_LINK_WINDOW};
}

void av_congestion_measure(struct av_congestion *congestion, av_time round_trip)
{
    /* A peer that was descheduled must not slow our probes for long. */
    const av_time usual = congestion->round_trip;
    if (usual == 0)
        congestion->round_trip = AV_MAX(round_trip, 1);
    else
        congestion->round_trip =
            (7 * usual + AV_MIN(round_trip, 4 * usual + AV_MILLISECOND)) / 8 + 1;
}

void av_congestion_confirmed(struct av_congestion *congestion, uint32_t frames)
{
    if (!congestion->is_limiting)
        return;
    if (congestion->window < congestion->threshold) {
        congestion->window = AV_MIN(congestion->window + frames, congestion->threshold);
        return;
    }
    congestion->credit += frames;
    if (congestion->credit >= congestion->window) {
        congestion->credit = 0;
        congestion->window = AV_MIN(congestion->window + 1, AV_LINK_WINDOW);
    }
}

void av_congestion_lost(struct av_congestion *congestion, uint32_t sending, uint32_t next_sending)
{
    if (congestion->is_recovering && av_is_before(sending, congestion->recovery_end))
        return;
    const bool was_doubling = congestion->window < congestion->threshold;
    const uint32_t kept = was_doubling ? congestion->window / 2 : congestion->window * 7 / 10;
    congestion->window = congestion->threshold = AV_MAX(kept, SMALLEST_WINDOW);
    congestion->credit = 0;
    congestion->is_recovering = true;
    congestion->recovery_end = next_sending;
}
