/* Having the kernel put a batch's payload straight into the program's buffer.
 *
 * The first frame, which the carrier shows us, holds the fragment's header. Once the core has
 * checked that, it can say where the other frames' bodies belong. */
#include "core/dma.h"
#include "link/link.h"

#include <errno.h>

struct plan {
    uint32_t frames;     /* after the first */
    uint32_t body_bytes; /* in those */
    bool has_headers;    /* false in a train */
    unsigned count;
    struct iovec parts[2 + 2 * AV_BATCH_FRAMES + AV_MAX_LANDING_SPANS];
    uint8_t headers[AV_BATCH_FRAMES][AV_FRAME_HEADER_BYTES];
};

static bool measure(const struct av_link *link, const struct av_unread_batch *batch,
                    const struct av_frame *first, struct plan *plan)
{
    const uint32_t frame_bytes = AV_FRAME_HEADER_BYTES + link->body_bytes;
    if (first->kind != AV_FRAME_DATA || (first->flags & AV_FRAME_VOID) ||
        batch->head_length < frame_bytes || batch->length <= frame_bytes ||
        first->sequence != link->receiver.expected ||
        link->receiver.held_end != link->receiver.expected)
        return false;
    const uint32_t rest = (uint32_t)batch->length - frame_bytes;
    plan->has_headers = first->length == link->body_bytes;
    if (!plan->has_headers && first->length != link->body_bytes + rest)
        return false;
    const uint32_t step = plan->has_headers ? frame_bytes : link->body_bytes;
    plan->frames = (rest + step - 1) / step;
    if (plan->has_headers && rest - (plan->frames - 1) * step <= AV_FRAME_HEADER_BYTES)
        return false;
    plan->body_bytes = rest - (plan->has_headers ? plan->frames * AV_FRAME_HEADER_BYTES : 0);
    return plan->frames <= AV_BATCH_FRAMES;
}

/* False unless all the bodies are payload of the open piece. */
static bool scatter(const struct av_link *link, struct plan *plan)
{
    struct iovec spans[AV_MAX_LANDING_SPANS];
    struct iovec *span = spans;
    const struct iovec *end = spans + av_peer_landing(link->path.peer, spans);
    uint32_t left = plan->body_bytes;
    for (uint32_t frame = 0; left > 0; frame++) {
        size_t wanted = plan->has_headers ? AV_MIN(left, link->body_bytes) : left;
        left -= (uint32_t)wanted;
        if (plan->has_headers)
            plan->parts[plan->count++] =
                (struct iovec){plan->headers[frame], AV_FRAME_HEADER_BYTES};
        while (wanted > 0) {
            if (span == end)
                return false;
            const size_t used = AV_MIN(wanted, span->iov_len);
            plan->parts[plan->count++] = (struct iovec){span->iov_base, used};
            *span = (struct iovec){(uint8_t *)span->iov_base + used, span->iov_len - used};
            span += span->iov_len == 0;
            wanted -= used;
        }
    }
    return true;
}

/* Copies what was scattered, from the header of `frame` on. Returns its length. */
static size_t gather(const struct plan *plan, uint32_t frame, uint8_t *buffer)
{
    const struct iovec *part = &plan->parts[2];
    while (part->iov_base != plan->headers[frame])
        part++;
    size_t length = 0;
    for (; part < &plan->parts[plan->count]; length += part++->iov_len)
        av_dma_copy(buffer + length, part->iov_base, part->iov_len);
    return length;
}

/* A network card may have joined frames that don't follow each other. Those are taken back, and
 * what they left in the open piece is overwritten when the right ones come. */
static void accept_landed(struct av_link *link, const struct plan *plan, uint8_t flags,
                          uint8_t *buffer, av_time now)
{
    struct av_link_receiver *receiver = &link->receiver;
    uint32_t frames = plan->has_headers ? 0 : plan->frames;
    uint32_t bytes = plan->has_headers ? 0 : plan->body_bytes;
    for (; frames < plan->frames; frames++) {
        const struct av_frame frame = av_frame_decode(plan->headers[frames]);
        if (frame.kind != AV_FRAME_DATA || (frame.flags & AV_FRAME_VOID) ||
            frame.session != link->session || frame.sequence != receiver->expected + frames ||
            frame.length != AV_MIN(plan->body_bytes - bytes, link->body_bytes))
            break;
        bytes += frame.length;
        flags = frame.flags;
    }
    const size_t misplaced = frames < plan->frames ? gather(plan, frames, buffer) : 0;
    if (bytes > 0)
        av_peer_landed(link->path.peer, bytes);
    receiver->held_end = receiver->expected += frames;
    av_link_receiver_note_frames(link, frames, flags, now);
    av_link_receiver_note_batch(link, !(flags & AV_FRAME_MORE));
    av_link_input(link, buffer, misplaced, now);
}

static int read_into_buffer(struct av_unread_batch *batch)
{
    struct iovec parts[] = {{0}, {batch->buffer, batch->length}};
    return batch->read(batch, &parts[1], 1);
}

/* For a batch whose first frame has been taken. */
static void take_rest_from_buffer(struct av_link *link, struct av_unread_batch *batch,
                                  struct av_frame first, const struct plan *plan, av_time now)
{
    const size_t taken = AV_FRAME_HEADER_BYTES + link->body_bytes;
    if (read_into_buffer(batch) != 0)
        return;
    if (plan->has_headers) {
        av_link_input(link, batch->buffer + taken, batch->length - taken, now);
    } else {
        first.sequence++;
        first.length = (uint16_t)plan->body_bytes;
        av_link_receiver_take_data(link, &first, batch->buffer + taken, now);
    }
}

void av_link_input_unread(struct av_link *link, struct av_unread_batch *batch, av_time now)
{
    struct plan plan;
    const struct av_frame first = av_frame_decode(batch->head);
    if (!measure(link, batch, &first, &plan) || !av_link_take_header(link, &first, now)) {
        if (read_into_buffer(batch) == 0)
            av_link_input(link, batch->buffer, batch->length, now);
        return;
    }
    av_link_receiver_deliver(link, first.flags, batch->head + AV_FRAME_HEADER_BYTES,
                             link->body_bytes);
    link->receiver.held_end = ++link->receiver.expected;
    av_link_receiver_note_frames(link, 1, first.flags, now);

    plan.parts[1] = (struct iovec){batch->buffer, AV_FRAME_HEADER_BYTES + link->body_bytes};
    plan.count = 2;
    if (link->must_break || !scatter(link, &plan)) {
        take_rest_from_buffer(link, batch, first, &plan, now);
        return;
    }
    const int error = batch->read(batch, &plan.parts[1], plan.count - 1);
    if (error == -EFAULT)
        av_peer_landing_faulted(link->path.peer);
    else if (!error)
        accept_landed(link, &plan, first.flags, batch->buffer, now);
}
