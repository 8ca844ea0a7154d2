/* A link's receiving half: it hands frames to the core in order and once, and reports back. */
#ifndef AV_LINK_RECEIVER_H
#define AV_LINK_RECEIVER_H

#include "link/intake.h"

struct av_link;

struct av_link_receiver {
    uint32_t expected;
    uint32_t held_end; /* past the latest frame that came early; else `expected` */
    uint32_t unreported;
    av_time report_due;
    bool owes_status;
    bool saw_duplicate;
    uint32_t probe; /* for the next status to echo; 0 if none */
    uint32_t counted_in;
    uint32_t whole_batches;
    bool saw_cut_batch;
    struct av_held_frame *held[AV_LINK_WINDOW];
};

void av_link_receiver_reset(struct av_link *link);
void av_link_receiver_take_data(struct av_link *link, const struct av_frame *frame,
                                const uint8_t *body, av_time now);
/* Hands the core the body of the expected frame. */
void av_link_receiver_deliver(struct av_link *link, uint8_t flags, const uint8_t *body,
                              uint32_t length);
/* `count` frames have been taken, the last with these flags. */
void av_link_receiver_note_frames(struct av_link *link, uint32_t count, uint8_t flags, av_time now);
void av_link_receiver_note_batch(struct av_link *link, bool is_whole);
void av_link_receiver_owe_status(struct av_link *link);

/* Fills in the header's report: ack, window and flags. */
void av_link_receiver_report(struct av_link *link, struct av_frame *frame);
/* A data frame carried the report. */
void av_link_receiver_reported(struct av_link *link);
void av_link_receiver_flush(struct av_link *link, av_time now);
void av_link_receiver_expire(struct av_link *link, av_time now);

#endif
