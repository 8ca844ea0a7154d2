#include "link/congestion.h"

#include "link/frame.h"

/* A round trip this much over the least shows a queue. */
#define QUEUEING AV_MILLISECOND

enum {
    FIRST_WINDOW = 32,
    /* Losses that are no closer than this, with no queue, are taken for noise on the link. */
    FRAMES_BETWEEN_STRAY_LOSSES = 32,
    LONGEST_GAP = 256,
    GAPS_AVERAGED = 16,
    GROWTH_AFTER_STRAY_LOSS = 4,
    SMALLEST_WINDOW = 4,
};

void av_congestion_init(struct av_congestion *congestion)
{
    *congestion = (struct av_congestion){.window = FIRST_WINDOW,
                                         .threshold = AV_LINK_WINDOW,
                                         .least_round_trip = AV_NEVER,
                                         .gap_sum = GAPS_AVERAGED * FRAMES_BETWEEN_STRAY_LOSSES};
}

void av_congestion_measure(struct av_congestion *congestion, av_time round_trip)
{
    congestion->least_round_trip = AV_MIN(congestion->least_round_trip, round_trip);
    /* A peer that was descheduled must not slow our probes for long. */
    const av_time usual = congestion->round_trip;
    if (usual == 0)
        congestion->round_trip = AV_MAX(round_trip, 1);
    else
        congestion->round_trip =
            (7 * usual + AV_MIN(round_trip, 4 * usual + AV_MILLISECOND)) / 8 + 1;
}

static bool is_uncongested(const struct av_congestion *congestion)
{
    return congestion->gap_sum > GAPS_AVERAGED * FRAMES_BETWEEN_STRAY_LOSSES &&
           congestion->round_trip - AV_MIN(congestion->least_round_trip, congestion->round_trip) <
               QUEUEING;
}

void av_congestion_confirmed(struct av_congestion *congestion, uint32_t frames)
{
    congestion->frames_since_loss = AV_MIN(congestion->frames_since_loss + frames, LONGEST_GAP);
    if (!congestion->is_limiting)
        return;
    if (congestion->window < congestion->threshold) {
        congestion->window = AV_MIN(congestion->window + frames, congestion->threshold);
        return;
    }
    congestion->credit += frames * (is_uncongested(congestion) ? GROWTH_AFTER_STRAY_LOSS : 1);
    if (congestion->credit >= congestion->window) {
        const uint32_t growth = congestion->credit / congestion->window;
        congestion->credit %= congestion->window;
        congestion->window = AV_MIN(congestion->window + growth, AV_LINK_WINDOW);
    }
}

void av_congestion_lost(struct av_congestion *congestion, uint32_t sending, uint32_t next_sending)
{
    congestion->gap_sum += congestion->frames_since_loss - congestion->gap_sum / GAPS_AVERAGED;
    congestion->frames_since_loss = 0;
    if (congestion->is_recovering && av_is_before(sending, congestion->recovery_end))
        return;
    const bool was_doubling = congestion->window < congestion->threshold;
    uint32_t kept = congestion->window * 7 / 10;
    if (was_doubling)
        kept = congestion->window / 2;
    else if (is_uncongested(congestion))
        kept = congestion->window * 15 / 16;
    congestion->window = congestion->threshold = AV_MAX(kept, SMALLEST_WINDOW);
    congestion->credit = 0;
    congestion->is_recovering = true;
    congestion->recovery_end = next_sending;
}
