#include "link/intake.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>

#define PERIOD (20 * AV_MILLISECOND)

static void share_out(struct av_intake *intake)
{
    const uint32_t senders = AV_MAX(AV_MAX(intake->senders, intake->senders_before), 1);
    const uint32_t frames = AV_MIN(intake->capacity / senders, AV_LINK_WINDOW);
    intake->window = (uint8_t)(AV_MAX(frames / AV_FRAME_WINDOW_UNIT, 1) - 1);
}

int av_intake_open(struct av_intake *intake, uint32_t body_bytes, uint32_t capacity)
{
    const size_t align = alignof(struct av_held_frame);
    const size_t stride = (sizeof(struct av_held_frame) + body_bytes + align - 1) / align * align;
    *intake = (struct av_intake){
        .capacity = capacity,
        .pool = malloc(capacity * stride),
        .stride = stride,
        .untouched = capacity,
    };
    share_out(intake);
    return intake->pool ? 0 : -ENOMEM;
}

void av_intake_close(struct av_intake *intake)
{
    free(intake->pool);
}

void av_intake_count_sender(struct av_intake *intake, uint32_t *counted_in, av_time now)
{
    if (now >= intake->period_ends) {
        intake->senders_before = intake->senders;
        intake->senders = 0;
        intake->period++;
        intake->period_ends = now + PERIOD;
    }
    if (*counted_in != intake->period) {
        *counted_in = intake->period;
        intake->senders++;
        share_out(intake);
    }
}

struct av_held_frame *av_intake_take(struct av_intake *intake)
{
    struct av_held_frame *frame = intake->free_frames;
    if (frame)
        intake->free_frames = frame->next_free;
    else if (intake->untouched > 0)
        frame = (void *)&intake->pool[(intake->capacity - intake->untouched--) * intake->stride];
    return frame;
}

void av_intake_give_back(struct av_intake *intake, struct av_held_frame *frame)
{
    frame->next_free = intake->free_frames;
    intake->free_frames = frame;
}
