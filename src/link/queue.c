/* Cutting pieces into frames. Short pieces are copied, and packed end to end. A long payload stays
 * where it is, and has its frames to itself, so that the receiver can place them. */
#include "core/dma.h"
#include "link/link.h"

enum {
    LARGEST_COPIED_PAYLOAD = 4096,
    /* A long piece may follow this much, such as an ACK, in its first frame. */
    MOST_BYTES_BEFORE_LONG_PIECE = 64,
    /* More would only make other QPs' short pieces wait longer. */
    MOST_UNSENT_BATCHES = 2,
};

void av_link_sender_reset(struct av_link_sender *sender)
{
    memset(sender, 0, offsetof(struct av_link_sender, slots));
    sender->next_sending = 1;
    av_congestion_init(&sender->congestion);
}

/* The last frame, if more may be copied into it. */
static struct av_slot *open_slot(struct av_link *link)
{
    struct av_link_sender *sender = &link->sender;
    struct av_slot *last = av_slot_at(sender, sender->end - 1);
    const bool is_open =
        sender->unsent != sender->end && last->referenced == 0 && last->copied < link->body_bytes;
    return is_open ? last : NULL;
}

static struct av_slot *add_slot(struct av_link *link, bool for_copies)
{
    struct av_link_sender *sender = &link->sender;
    /* A frame's copies are in one run, so it never starts close to the ring's end. */
    const uint32_t to_ring_end = AV_SENDER_COPY_BYTES - sender->copy_end % AV_SENDER_COPY_BYTES;
    if (for_copies && to_ring_end < link->body_bytes)
        sender->copy_end += to_ring_end;
    struct av_slot *slot = av_slot_at(sender, sender->end++);
    *slot = (struct av_slot){.copy_start = sender->copy_end};
    return slot;
}

static void copy_into(struct av_link_sender *sender, struct av_slot *slot, const uint8_t *bytes,
                      uint32_t length)
{
    av_dma_copy(&sender->copies[sender->copy_end % AV_SENDER_COPY_BYTES], bytes, length);
    slot->copied = (uint16_t)(slot->copied + length);
    sender->copy_end += length;
}

static void pack(struct av_link *link, const uint8_t *bytes, uint32_t length)
{
    while (length > 0) {
        struct av_slot *slot = open_slot(link);
        if (!slot)
            slot = add_slot(link, true);
        const uint32_t used = AV_MIN(length, link->body_bytes - slot->copied);
        copy_into(&link->sender, slot, bytes, used);
        bytes += used;
        length -= used;
    }
}

static void refer(struct av_link *link, const uint8_t *header, uint32_t header_length,
                  const struct av_payload *payload)
{
    struct av_slot *slot = open_slot(link);
    if (!slot || slot->copied > MOST_BYTES_BEFORE_LONG_PIECE)
        slot = add_slot(link, true);
    copy_into(&link->sender, slot, header, header_length);
    for (uint32_t at = 0; at < payload->length; at += slot->referenced) {
        if (at > 0)
            slot = add_slot(link, false);
        slot->payload = payload->bytes + at;
        slot->referenced = (uint16_t)AV_MIN(payload->length - at, link->body_bytes - slot->copied);
        slot->tag = payload->tag;
    }
}

static bool has_room(struct av_link *link, uint32_t length, bool is_copied)
{
    struct av_link_sender *sender = &link->sender;
    if (sender->oldest == sender->end) {
        sender->origin = sender->end;
        sender->copy_end = 0;
        return true;
    }
    const uint32_t unsent = sender->end - sender->unsent;
    const uint32_t copies_in_use =
        sender->copy_end - av_slot_at(sender, sender->oldest)->copy_start;
    const uint32_t copies_needed = (is_copied ? length : 0) + 3 * link->body_bytes;
    const uint32_t slots_needed = is_copied ? AV_BATCH_FRAMES : length / link->body_bytes + 2;
    return sender->end - sender->oldest + slots_needed <= AV_SENDER_SLOTS &&
           copies_in_use + copies_needed <= AV_SENDER_COPY_BYTES &&
           (is_copied || unsent < MOST_UNSENT_BATCHES * link->batch_frames);
}

bool av_link_queue(struct av_path *path, const uint8_t *header, uint32_t header_length,
                   const struct av_payload *payload)
{
    struct av_link *link = av_link_of(path);
    struct av_slot *slot = open_slot(link);
    if (slot && header_length + payload->length <= link->body_bytes - slot->copied) {
        copy_into(&link->sender, slot, header, header_length);
        copy_into(&link->sender, slot, payload->bytes, payload->length);
        return true;
    }
    const bool is_copied = payload->length <= LARGEST_COPIED_PAYLOAD;
    if (!has_room(link, header_length + payload->length, is_copied)) {
        link->sender.was_full = true;
        return false;
    }
    if (is_copied) {
        pack(link, header, header_length);
        pack(link, payload->bytes, payload->length);
    } else {
        refer(link, header, header_length, payload);
    }
    return true;
}

void av_link_revoke(struct av_path *path, const void *owner)
{
    struct av_link_sender *sender = &av_link_of(path)->sender;
    for (uint32_t sequence = sender->oldest; sequence != sender->end; sequence++) {
        struct av_slot *slot = av_slot_at(sender, sequence);
        if (av_payload_is_of(&slot->tag, owner))
            slot->payload = NULL;
    }
}
