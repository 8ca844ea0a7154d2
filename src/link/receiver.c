#include "link/link.h"

/* Long enough for a reply to carry the report, and well short of the sender's probe. */
#define REPORT_DELAY (100 * AV_MICROSECOND)

enum {
    FRAMES_PER_REPORT = 64,
    WHOLE_BATCHES_TO_TRUST = 4,
};

static struct av_held_frame **place_of(struct av_link_receiver *receiver, uint32_t sequence)
{
    return &receiver->held[sequence % AV_LINK_WINDOW];
}

static bool has_gap(const struct av_link_receiver *receiver)
{
    return av_is_before(receiver->expected, receiver->held_end);
}

void av_link_receiver_reset(struct av_link *link)
{
    struct av_link_receiver *receiver = &link->receiver;
    for (; has_gap(receiver); receiver->expected++) {
        struct av_held_frame **place = place_of(receiver, receiver->expected);
        if (*place)
            av_intake_give_back(&link->hub->intake, *place);
        *place = NULL;
    }
    memset(receiver, 0, offsetof(struct av_link_receiver, held));
}

void av_link_receiver_owe_status(struct av_link *link)
{
    link->receiver.owes_status = true;
    av_peer_wants_flush(link->path.peer);
}

void av_link_receiver_deliver(struct av_link *link, uint8_t flags, const uint8_t *body,
                              uint32_t length)
{
    struct av_peer *peer = link->path.peer;
    bool makes_sense = !link->must_break;
    if (makes_sense && !(flags & AV_FRAME_VOID)) {
        makes_sense = av_peer_deliver(peer, body, length);
    } else if (makes_sense && length >= sizeof(__be32)) {
        const uint32_t omitted = av_take32(&body);
        makes_sense =
            av_peer_deliver(peer, body, length - sizeof(__be32)) && av_peer_omit(peer, omitted);
    } else {
        makes_sense = false;
    }
    if (!makes_sense && !link->must_break) {
        av_log_limited(AV_LOG_CAUSE, 0,
                       "the peer at %s sent frames that make no sense; starting afresh",
                       av_address_format(&link->path.location.address).text);
        av_link_break_soon(link, AV_BREAK_TRANSIENT);
    }
}

static void deliver_held(struct av_link *link)
{
    struct av_link_receiver *receiver = &link->receiver;
    for (; has_gap(receiver) && *place_of(receiver, receiver->expected); receiver->expected++) {
        struct av_held_frame **place = place_of(receiver, receiver->expected);
        av_link_receiver_deliver(link, (*place)->flags, (*place)->body, (*place)->length);
        av_intake_give_back(&link->hub->intake, *place);
        *place = NULL;
    }
}

static void hold(struct av_link *link, uint32_t sequence, uint8_t flags, const uint8_t *body,
                 uint32_t length)
{
    struct av_link_receiver *receiver = &link->receiver;
    struct av_held_frame *frame = av_intake_take(&link->hub->intake);
    if (!frame)
        return;
    frame->length = (uint16_t)length;
    frame->flags = flags;
    memcpy(frame->body, body, length);
    *place_of(receiver, sequence) = frame;
    if (!av_is_before(sequence, receiver->held_end))
        receiver->held_end = sequence + 1;
}

static void take_one(struct av_link *link, uint32_t sequence, uint8_t flags, const uint8_t *body,
                     uint32_t length)
{
    struct av_link_receiver *receiver = &link->receiver;
    if (sequence == receiver->expected && !has_gap(receiver)) {
        av_link_receiver_deliver(link, flags, body, length);
        receiver->held_end = ++receiver->expected;
        return;
    }
    av_link_receiver_owe_status(link);
    if (sequence == receiver->expected) {
        av_link_receiver_deliver(link, flags, body, length);
        receiver->expected++;
        deliver_held(link);
    } else if (sequence - receiver->expected < AV_LINK_WINDOW && !*place_of(receiver, sequence)) {
        hold(link, sequence, flags, body, length);
    } else {
        receiver->saw_duplicate = true;
    }
}

void av_link_receiver_take_data(struct av_link *link, const struct av_frame *frame,
                                const uint8_t *body, av_time now)
{
    uint32_t count = 0;
    for (uint32_t at = 0; at < frame->length; at += link->body_bytes)
        take_one(link, frame->sequence + count++, frame->flags, body + at,
                 AV_MIN(frame->length - at, link->body_bytes));
    av_link_receiver_note_frames(link, count, frame->flags, now);
}

void av_link_receiver_note_frames(struct av_link *link, uint32_t count, uint8_t flags, av_time now)
{
    struct av_link_receiver *receiver = &link->receiver;
    if (receiver->unreported == 0) {
        av_intake_count_sender(&link->hub->intake, &receiver->counted_in, now);
        receiver->report_due = now + REPORT_DELAY;
        av_link_arm(link, receiver->report_due);
    }
    receiver->unreported += count;
    if (receiver->unreported >= FRAMES_PER_REPORT || (flags & AV_FRAME_ANSWER))
        av_link_receiver_owe_status(link);
}

void av_link_receiver_note_batch(struct av_link *link, bool is_whole)
{
    struct av_link_receiver *receiver = &link->receiver;
    if (is_whole) {
        if (link->may_invite_trains && receiver->whole_batches < WHOLE_BATCHES_TO_TRUST)
            receiver->whole_batches++;
    } else if (!receiver->saw_cut_batch) {
        receiver->saw_cut_batch = true;
        if (receiver->whole_batches == WHOLE_BATCHES_TO_TRUST)
            av_link_receiver_owe_status(link);
    }
}

void av_link_receiver_report(struct av_link *link, struct av_frame *frame)
{
    const struct av_link_receiver *receiver = &link->receiver;
    frame->ack = receiver->expected;
    frame->window = av_intake_window(&link->hub->intake);
    if (receiver->whole_batches == WHOLE_BATCHES_TO_TRUST && !receiver->saw_cut_batch)
        frame->flags |= AV_FRAME_WHOLE;
}

void av_link_receiver_reported(struct av_link *link)
{
    struct av_link_receiver *receiver = &link->receiver;
    receiver->unreported = 0;
    /* A header says no more than how far the stream is whole. */
    if (!has_gap(receiver) && !receiver->saw_duplicate && receiver->probe == 0)
        receiver->owes_status = false;
}

void av_link_receiver_flush(struct av_link *link, av_time now)
{
    struct av_link_receiver *receiver = &link->receiver;
    if (!receiver->owes_status)
        return;
    uint8_t bytes[AV_FRAME_HEADER_BYTES + AV_LINK_WINDOW / 8] = {0};
    const uint32_t mapped = receiver->held_end - receiver->expected;
    for (uint32_t i = 0; i < mapped; i++)
        if (*place_of(receiver, receiver->expected + i))
            bytes[AV_FRAME_HEADER_BYTES + i / 8] |= (uint8_t)(1U << i % 8);
    struct av_frame status =
        av_link_header(link, AV_FRAME_STATUS, receiver->saw_duplicate ? AV_FRAME_DUPLICATE : 0);
    status.sequence = receiver->probe;
    status.length = (uint16_t)((mapped + 7) / 8);
    receiver->owes_status = receiver->saw_duplicate = false;
    receiver->unreported = receiver->probe = 0;
    av_link_send_control(link, &status, bytes, now);
}

void av_link_receiver_expire(struct av_link *link, av_time now)
{
    const struct av_link_receiver *receiver = &link->receiver;
    if (receiver->unreported == 0)
        return;
    if (now >= receiver->report_due)
        av_link_receiver_owe_status(link);
    else
        av_link_arm(link, receiver->report_due);
}
