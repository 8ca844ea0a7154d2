/* A link's frames. Each starts with this header, in network order; see docs/wire.md.
 *
 *     kind and flags (1)  window (1)  length (2)  session (4)  sequence (4)  ack (4) */
#ifndef AV_LINK_FRAME_H
#define AV_LINK_FRAME_H

#include "core/numbers.h"

#include <stdbool.h>

enum av_frame_kind {
    AV_FRAME_HELLO = 1, /* `sequence` is the sender's token, `ack` echoes ours */
    AV_FRAME_DATA,
    AV_FRAME_STATUS, /* the body maps the frames held past `ack`; `sequence` echoes a probe */
    AV_FRAME_PROBE,  /* asks for a status; `sequence` is its place among the sender's sendings */
    AV_FRAME_KIND_MASK = 0x07,
};

enum av_frame_flag {
    AV_FRAME_ANSWER = 0x08,    /* answer at once */
    AV_FRAME_MORE = 0x10,      /* not the last frame of its batch */
    AV_FRAME_VOID = 0x20,      /* the body starts with a count of revoked bytes that would end it */
    AV_FRAME_WHOLE = 0x40,     /* your batches reach me whole */
    AV_FRAME_DUPLICATE = 0x80, /* I got a frame twice */
};

enum {
    AV_FRAME_HEADER_BYTES = 16,
    AV_FRAME_WINDOW_UNIT = 4,
    AV_LINK_WINDOW = 1024, /* the most frames on their way */
    AV_SMALLEST_FRAME_BYTES = 256,
    AV_LARGEST_FRAME_BYTES = 8972, /* fills a jumbo frame */
    /* What the kernel takes at once. */
    AV_BATCH_BYTES = 65000,
    AV_BATCH_FRAMES = 64,
};

struct av_frame {
    uint8_t kind;
    uint8_t flags;
    uint8_t window;
    uint16_t length; /* of the body; in a train, of all its bodies */
    uint32_t session;
    uint32_t sequence;
    uint32_t ack;
};

static inline void av_frame_encode(const struct av_frame *frame, uint8_t *header)
{
    const uint32_t first = (uint32_t)(frame->kind | frame->flags) << 24 |
                           (uint32_t)frame->window << 16 | frame->length;
    av_put32(av_put32(av_put32(av_put32(header, first), frame->session), frame->sequence),
             frame->ack);
}

static inline struct av_frame av_frame_decode(const uint8_t *header)
{
    const uint32_t first = av_take32(&header);
    struct av_frame frame = {
        .kind = first >> 24 & AV_FRAME_KIND_MASK,
        .flags = (uint8_t)(first >> 24 & ~(uint32_t)AV_FRAME_KIND_MASK),
        .window = (uint8_t)(first >> 16),
        .length = (uint16_t)first,
    };
    frame.session = av_take32(&header);
    frame.sequence = av_take32(&header);
    frame.ack = av_take32(&header);
    return frame;
}

/* Enough to tell a stranger's frame from stray traffic. */
static inline bool av_frame_is_plausible(const uint8_t *datagram, size_t length)
{
    if (length < AV_FRAME_HEADER_BYTES)
        return false;
    const struct av_frame frame = av_frame_decode(datagram);
    return frame.kind >= AV_FRAME_HELLO && frame.kind <= AV_FRAME_PROBE &&
           frame.length <= length - AV_FRAME_HEADER_BYTES;
}

static inline bool av_is_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

#endif
