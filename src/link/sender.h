/* A link's sending half. queue.c cuts pieces into frames, sender.c sends them in batches, and
 * recovery.c reads the peer's reports and finds what was lost. */
#ifndef AV_LINK_SENDER_H
#define AV_LINK_SENDER_H

#include "core/backend.h"
#include "link/congestion.h"
#include "link/frame.h"

struct av_link;

enum {
    AV_SENDER_SLOTS = 2 * AV_LINK_WINDOW,
    AV_SENDER_COPY_BYTES = 256 * 1024,
};

enum av_slot_state {
    AV_SLOT_UNSENT,
    AV_SLOT_ON_ITS_WAY,
    AV_SLOT_LOST,
    AV_SLOT_HELD, /* by the peer, behind a gap */
};

/* A frame's body: bytes that we copied, then bytes in the program's memory. */
struct av_slot {
    uint8_t *payload; /* NULL once revoked */
    struct av_payload_tag tag;
    av_time sent_at;
    uint32_t sending; /* every frame sent, or sent again, gets the next number */
    uint32_t copy_start;
    uint16_t copied;
    uint16_t referenced;
    uint8_t state;
    bool was_resent;
};

/* oldest <= unsent <= end, as sequence numbers. */
struct av_link_sender {
    uint32_t oldest;
    uint32_t unsent;
    uint32_t end;
    uint32_t origin; /* of the slots, which start over whenever all are free */
    uint32_t copy_end;
    bool was_full;

    uint32_t peer_window;
    bool may_send_trains;
    uint32_t on_their_way;
    uint32_t lost;
    av_time retry_at; /* the carrier had no room; 0 if it had */
    av_time quiet_since;
    struct av_congestion congestion;

    uint32_t next_sending;
    uint32_t latest_arrived; /* all sendings before it have arrived, are late, or are lost */
    uint32_t suspects_end;
    av_time verdict_at; /* 0 if no frame is suspected */
    av_time reorder_allowance;
    uint32_t losses_of_oldest;
    av_time stuck_since; /* the first of those */

    struct av_slot slots[AV_SENDER_SLOTS];
    uint8_t copies[AV_SENDER_COPY_BYTES];
};

static inline struct av_slot *av_slot_at(struct av_link_sender *sender, uint32_t sequence)
{
    return &sender->slots[(sequence - sender->origin) % AV_SENDER_SLOTS];
}

static inline bool av_link_sender_awaits_ack(const struct av_link_sender *sender)
{
    return sender->oldest != sender->unsent;
}

void av_link_sender_reset(struct av_link_sender *sender);
void av_link_sender_flush(struct av_link *link, av_time now);

void av_link_sender_take_report(struct av_link *link, const struct av_frame *frame, av_time now);
void av_link_sender_take_status(struct av_link *link, const struct av_frame *status,
                                const uint8_t *map, av_time now);
av_time av_link_sender_probe_wait(const struct av_link_sender *sender);
void av_link_sender_probe(struct av_link *link, av_time now);
void av_link_sender_expire(struct av_link *link, av_time now);

#endif
