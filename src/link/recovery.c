/* Finding what was lost. A frame counts as lost only on evidence: one that was sent after it has
 * arrived. Silence brings a probe, never a guess, so a peer that is merely slow gets nothing twice.
 */
#include "link/link.h"

/* Beyond the round trips: the receiver delays its report by a third of this. */
#define PROBE_SLACK (300 * AV_MICROSECOND)
#define LEAST_ALLOWANCE (20 * AV_MICROSECOND)
#define MOST_ALLOWANCE (2 * AV_MILLISECOND)
#define BLACK_HOLE_TIME AV_SECOND

enum {
    BLACK_HOLE_LOSSES = 24,
    LOSSES_TO_BELIEVE_ICMP = 3,
};

/* Frames wait for a verdict only once the path has been seen to reorder. */
static void allow_for_reordering(struct av_link_sender *sender)
{
    const av_time round_trip = sender->congestion.round_trip;
    sender->reorder_allowance =
        AV_MIN(sender->reorder_allowance * 3 / 2 + round_trip / 4 + LEAST_ALLOWANCE,
               round_trip + MOST_ALLOWANCE);
}

static void note_arrival_of(struct av_link_sender *sender, uint32_t sending)
{
    if (av_is_before(sender->latest_arrived, sending))
        sender->latest_arrived = sending;
}

/* Returns when the frame was sent, if that tells the round trip; else 0. */
static av_time confirm(struct av_link_sender *sender, struct av_slot *slot)
{
    if (slot->state == AV_SLOT_HELD)
        return 0;
    if (slot->state == AV_SLOT_LOST) {
        sender->lost--;
        allow_for_reordering(sender);
    } else {
        sender->on_their_way--;
    }
    slot->state = AV_SLOT_HELD;
    /* Of a frame sent twice, we can't tell which one arrived. */
    if (slot->was_resent)
        return 0;
    note_arrival_of(sender, slot->sending);
    return slot->sent_at;
}

static void note_progress(struct av_link *link, uint32_t frames, av_time sent_at, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    struct av_congestion *congestion = &sender->congestion;
    if (sent_at)
        av_congestion_measure(congestion, now - sent_at);
    if (!av_is_before(sender->latest_arrived, congestion->recovery_end))
        congestion->is_recovering = false;
    av_congestion_confirmed(congestion, frames);
    sender->quiet_since = now;
    link->unanswered = 0;
    av_peer_heard(link->path.peer);
    if (sender->unsent != sender->end || sender->lost > 0)
        av_peer_wants_flush(link->path.peer);
    if (sender->was_full) {
        sender->was_full = false;
        av_peer_has_room(link->path.peer);
    }
}

void av_link_sender_take_report(struct av_link *link, const struct av_frame *frame, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    if (frame->ack - sender->oldest > sender->unsent - sender->oldest)
        return; /* an old frame's */
    sender->peer_window = av_window_frames(frame->window);
    sender->may_send_trains = frame->flags & AV_FRAME_WHOLE;
    if (frame->ack == sender->oldest)
        return;
    sender->losses_of_oldest = 0;
    const uint32_t before = sender->on_their_way;
    av_time sent_at = 0;
    for (; sender->oldest != frame->ack; sender->oldest++) {
        const av_time candidate = confirm(sender, av_slot_at(sender, sender->oldest));
        sent_at = AV_MAX(sent_at, candidate);
    }
    note_progress(link, before - sender->on_their_way, sent_at, now);
}

/* Counts the frames still on their way that were sent before `end`, and may declare them lost. */
static uint32_t find_overtaken(struct av_link_sender *sender, uint32_t end, bool declare)
{
    uint32_t count = 0;
    for (uint32_t sequence = sender->oldest; sequence != sender->unsent; sequence++) {
        struct av_slot *slot = av_slot_at(sender, sequence);
        if (slot->state != AV_SLOT_ON_ITS_WAY)
            continue;
        if (!av_is_before(slot->sending, end)) {
            if (slot->was_resent)
                continue;
            break; /* the rest were sent later still */
        }
        count++;
        if (declare) {
            slot->state = AV_SLOT_LOST;
            sender->on_their_way--;
            sender->lost++;
            sender->losses_of_oldest += sequence == sender->oldest;
            av_congestion_lost(&sender->congestion, slot->sending, sender->next_sending);
        }
    }
    return count;
}

/* Probes get through, and one frame never does: a switch on the way takes less than both ends,
 * and sends no ICMP. */
static void look_for_black_hole(struct av_link *link, av_time now)
{
    /* For MTUs of 1500, 1280 and 576, and the least. */
    static const uint32_t sizes[] = {1472, 1252, 548, AV_SMALLEST_FRAME_BYTES};
    struct av_link_sender *sender = &link->sender;
    if (sender->losses_of_oldest <= 1)
        sender->stuck_since = now;
    const struct av_slot *slot = av_slot_at(sender, sender->oldest);
    const uint32_t lost_bytes = av_link_overhead(link) + slot->copied + slot->referenced;
    if (sender->losses_of_oldest >= LOSSES_TO_BELIEVE_ICMP &&
        lost_bytes > link->rumoured_frame_bytes)
        av_link_shrink_frames(link, link->rumoured_frame_bytes);
    if (sender->losses_of_oldest < BLACK_HOLE_LOSSES || now - sender->stuck_since < BLACK_HOLE_TIME)
        return;
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        if (sizes[i] < lost_bytes) {
            av_log_limited(
                AV_LOG_CAUSE, 0,
                "datagrams of %u bytes don't reach %s, and short ones do; trying %u. Check the "
                "MTU of every port on the way",
                lost_bytes, av_address_format(&link->path.location.address).text, sizes[i]);
            av_link_shrink_frames(link, sizes[i]);
            return;
        }
    }
}

static void judge(struct av_link *link, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    for (;;) {
        if (!sender->verdict_at) {
            if (find_overtaken(sender, sender->latest_arrived, false) == 0)
                return;
            sender->suspects_end = sender->latest_arrived;
            sender->verdict_at = now + sender->reorder_allowance;
        }
        if (now < sender->verdict_at) {
            av_link_arm(link, sender->verdict_at);
            return;
        }
        sender->verdict_at = 0;
        if (find_overtaken(sender, sender->suspects_end, true) > 0) {
            sender->reorder_allowance -= sender->reorder_allowance / 16;
            av_peer_wants_flush(link->path.peer);
            look_for_black_hole(link, now);
        }
    }
}

void av_link_sender_take_status(struct av_link *link, const struct av_frame *status,
                                const uint8_t *map, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    if (status->ack != sender->oldest)
        return;
    const uint32_t before = sender->on_their_way;
    const uint32_t mapped = AV_MIN(status->length * 8U, sender->unsent - sender->oldest);
    av_time sent_at = 0;
    for (uint32_t i = 1; i < mapped; i++) {
        if (map[i / 8] >> i % 8 & 1) {
            const av_time candidate = confirm(sender, av_slot_at(sender, sender->oldest + i));
            sent_at = AV_MAX(sent_at, candidate);
        }
    }
    if (status->flags & AV_FRAME_DUPLICATE)
        allow_for_reordering(sender);
    if (status->sequence != 0 && av_is_before(status->sequence, sender->next_sending))
        note_arrival_of(sender, status->sequence);
    note_progress(link, before - sender->on_their_way, sent_at, now);
    judge(link, now);
}

av_time av_link_sender_probe_wait(const struct av_link_sender *sender)
{
    return 2 * sender->congestion.round_trip + PROBE_SLACK;
}

void av_link_sender_probe(struct av_link *link, av_time now)
{
    uint8_t bytes[AV_FRAME_HEADER_BYTES];
    struct av_frame probe = av_link_header(link, AV_FRAME_PROBE, 0);
    probe.sequence = link->sender.next_sending++;
    link->sender.quiet_since = now;
    av_link_send_control(link, &probe, bytes, now);
}

void av_link_sender_expire(struct av_link *link, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    if (sender->verdict_at)
        judge(link, now);
    if (sender->retry_at > now) {
        av_link_arm(link, sender->retry_at);
    } else if (sender->retry_at) {
        sender->retry_at = 0;
        av_peer_wants_flush(link->path.peer);
    }
}
