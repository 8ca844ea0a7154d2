/* The room that a transport has for arriving frames, shared out among its links: in the carrier,
 * and here for those that come early. */
#ifndef AV_LINK_INTAKE_H
#define AV_LINK_INTAKE_H

#include "core/timer.h"
#include "link/frame.h"

struct av_held_frame {
    struct av_held_frame *next_free;
    uint16_t length;
    uint8_t flags;
    uint8_t body[];
};

struct av_intake {
    uint32_t capacity;
    uint8_t window; /* each link's share, as the header has it */

    /* Senders are counted over short periods. */
    av_time period_ends;
    uint32_t period;
    uint32_t senders;
    uint32_t senders_before;

    uint8_t *pool;
    size_t stride;
    uint32_t untouched; /* frames at the pool's end that never were used */
    struct av_held_frame *free_frames;
};

static inline uint32_t av_window_frames(uint8_t window)
{
    return (window + 1U) * AV_FRAME_WINDOW_UNIT;
}

static inline uint8_t av_intake_window(const struct av_intake *intake)
{
    return intake->window;
}

int av_intake_open(struct av_intake *intake, uint32_t body_bytes, uint32_t capacity);
void av_intake_close(struct av_intake *intake);

/* `*counted_in` is the link's own record of the period in which it was last counted. */
void av_intake_count_sender(struct av_intake *intake, uint32_t *counted_in, av_time now);

/* NULL if all are in use. */
struct av_held_frame *av_intake_take(struct av_intake *intake);
void av_intake_give_back(struct av_intake *intake, struct av_held_frame *frame);

#endif
