/* Sending frames in batches, as the windows allow.
 *
 * A wire cuts a batch into its frames, so each has a header. Where the peer reports that batches
 * reach it whole, as they do over veth, all headers but the first are left out. Such a train costs
 * the kernel one copy where a batch costs it ninety. */
#include "core/mapping.h"
#include "link/link.h"

#include <errno.h>

#define CARRIER_RETRY (50 * AV_MICROSECOND)

static bool is_void(const struct av_slot *slot)
{
    return slot->referenced > 0 && !slot->payload;
}

static uint32_t body_length(const struct av_slot *slot)
{
    return slot->copied + (is_void(slot) ? (uint32_t)sizeof(__be32) : slot->referenced);
}

/* How many frames from `first` on can share a batch: all but the last are full, and a long piece
 * starts its own. */
static uint32_t run_length(struct av_link *link, uint32_t first, uint32_t most)
{
    struct av_link_sender *sender = &link->sender;
    const struct av_slot *slot = av_slot_at(sender, first);
    uint32_t count = 1;
    for (; count < most && first + count != sender->end; count++) {
        const struct av_slot *next = av_slot_at(sender, first + count);
        if (is_void(slot) || body_length(slot) < link->body_bytes || next->state != slot->state ||
            is_void(next) || (next->copied > 0 && (next->referenced > 0 || slot->referenced > 0)))
            break;
        slot = next;
    }
    return count;
}

static void add_part(struct av_batch *batch, uint8_t *bytes, uint32_t length)
{
    struct iovec *last = &batch->parts[batch->count - 1];
    if (batch->count > 1 && (uint8_t *)last->iov_base + last->iov_len == bytes)
        last->iov_len += length;
    else if (length > 0)
        batch->parts[batch->count++] = (struct iovec){bytes, length};
    batch->length += length;
}

/* Sealing reads it in the kernel's place. A run's payload is all of one piece. */
static bool is_readable(struct av_link_sender *sender, uint32_t first, uint32_t count)
{
    const uint8_t *start = av_slot_at(sender, first)->payload;
    const struct av_slot *last = av_slot_at(sender, first + count - 1);
    return !start ||
           av_mapping_fault_in((uintptr_t)start, (size_t)(last->payload + last->referenced - start),
                               false) == 0;
}

static int send_run(struct av_link *link, uint32_t first, uint32_t count, bool wants_answer,
                    av_time now)
{
    struct av_link_sender *sender = &link->sender;
    const struct av_slot *slot = av_slot_at(sender, first);
    const bool is_sealed = link->hub->key != NULL;
    if (is_sealed && !is_readable(sender, first, count))
        return -EFAULT;
    const bool is_train = sender->may_send_trains && slot->state == AV_SLOT_UNSENT &&
                          !av_is_injecting() && !is_sealed;
    const struct av_frame common = av_link_header(link, AV_FRAME_DATA, 0);
    uint8_t headers[AV_BATCH_FRAMES][AV_FRAME_HEADER_BYTES];
    uint8_t omitted[sizeof(__be32)];
    struct av_batch batch;
    batch.count = 1;
    batch.length = 0;
    batch.segment_bytes = AV_FRAME_HEADER_BYTES + link->body_bytes;
    batch.has_payload = slot->payload != NULL;

    for (uint32_t i = 0; i < count; i++) {
        slot = av_slot_at(sender, first + i);
        if (i == 0 || !is_train) {
            const uint32_t last = is_train ? count - 1 : i;
            struct av_frame frame = common;
            frame.sequence = first + i;
            frame.length = (uint16_t)((last - i) * link->body_bytes +
                                      body_length(av_slot_at(sender, first + last)));
            if (last + 1 < count)
                frame.flags |= AV_FRAME_MORE;
            else if (wants_answer)
                frame.flags |= AV_FRAME_ANSWER;
            if (is_void(slot))
                frame.flags |= AV_FRAME_VOID;
            av_frame_encode(&frame, headers[i]);
            add_part(&batch, headers[i], AV_FRAME_HEADER_BYTES);
        }
        if (is_void(slot)) {
            av_put32(omitted, slot->referenced);
            add_part(&batch, omitted, sizeof omitted);
        }
        add_part(&batch, &sender->copies[slot->copy_start % AV_SENDER_COPY_BYTES], slot->copied);
        if (slot->payload)
            add_part(&batch, slot->payload, slot->referenced);
    }
    return av_link_send(link, &batch, now);
}

static void note_sent(struct av_link *link, uint32_t first, uint32_t count, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    const bool is_resent = first != sender->unsent;
    for (uint32_t i = 0; i < count; i++) {
        struct av_slot *slot = av_slot_at(sender, first + i);
        slot->state = AV_SLOT_ON_ITS_WAY;
        slot->was_resent = is_resent;
        slot->sent_at = now;
        slot->sending = sender->next_sending++;
    }
    /* New frames don't put off a probe, or a steady trickle would hide a dead peer. */
    if (sender->on_their_way == 0)
        sender->quiet_since = now;
    sender->on_their_way += count;
    if (is_resent) {
        sender->lost -= count;
        av_peer_tally_retries(link->path.peer, count);
    } else {
        sender->unsent += count;
    }
    av_link_receiver_reported(link);
}

static void void_run(struct av_link_sender *sender, uint32_t first, uint32_t count)
{
    av_peer_payload_faulted(&av_slot_at(sender, first)->tag);
    for (uint32_t i = 0; i < count; i++)
        av_slot_at(sender, first + i)->payload = NULL;
}

/* Sends a batch that starts at `first`. False if it must wait. */
static bool send_from(struct av_link *link, uint32_t first, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    const bool is_resent = first != sender->unsent;
    const uint32_t window = AV_MIN(sender->congestion.window, sender->peer_window);
    /* Waiting for room for a whole batch beats slicing it, while two fit in the window. */
    const uint32_t count = run_length(link, first, AV_MIN(link->batch_frames, window / 2));
    const uint32_t on_their_way = sender->on_their_way + count;
    const uint32_t unconfirmed = sender->unsent - sender->oldest + count;
    sender->congestion.is_limiting = 2 * on_their_way >= sender->congestion.window;
    if (on_their_way > window || (!is_resent && unconfirmed > sender->peer_window))
        return false;

    const bool wants_answer = is_resent || 2 * on_their_way >= window;
    const int error = send_run(link, first, count, wants_answer, now);
    if (error == -EAGAIN) {
        sender->retry_at = now + CARRIER_RETRY;
        av_link_arm(link, sender->retry_at);
        return false;
    }
    if (error == -EFAULT && av_slot_at(sender, first)->payload)
        void_run(sender, first, count);
    else
        note_sent(link, first, count, now);
    return true;
}

void av_link_sender_flush(struct av_link *link, av_time now)
{
    struct av_link_sender *sender = &link->sender;
    const uint32_t unsent_before = sender->unsent;
    for (uint32_t sequence = sender->oldest; sender->lost > 0;) {
        if (av_slot_at(sender, sequence)->state != AV_SLOT_LOST)
            sequence++;
        else if (!send_from(link, sequence, now))
            return;
    }
    while (sender->unsent != sender->end && send_from(link, sender->unsent, now))
        continue;
    if (sender->was_full && sender->unsent != unsent_before) {
        sender->was_full = false;
        av_peer_has_room(link->path.peer);
    }
}
