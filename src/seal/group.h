/* Sealed multicast. There is no handshake, so a datagram says who sent it, and when.
 *
 * It is a box whose nonce is the sending process's random id (16) and a number (8), and whose body
 * starts with the time of day in seconds (8). */
#ifndef AV_SEAL_GROUP_H
#define AV_SEAL_GROUP_H

#include "seal/box.h"
#include "seal/replay.h"

enum {
    AV_GROUP_HEADER_BYTES = AV_BOX_HEADER_BYTES + 8,
    AV_GROUP_OVERHEAD = AV_GROUP_HEADER_BYTES + AV_TAG_BYTES,
    AV_GROUP_SKEW_SECONDS = 300,
    AV_MOST_GROUP_SENDERS = 4096,
};

struct av_group_sender {
    bool has_id;
    uint8_t id[16];
    _Atomic uint64_t next;
};

/* What a member remembers of a group's senders. Zeroed, it knows none. */
struct av_group_memory {
    struct av_known_sender *senders; /* the latest first */
    uint32_t count;
    uint64_t forgotten_until; /* a sender that had to make way was last heard then */
};

/* Draws a new id, as the child of a fork must. */
void av_group_sender_start(struct av_group_sender *sender);

/* Finds the message in its place. Returns the length of the whole, or 0 if the sender has no id. */
size_t av_group_seal(const struct av_key *key, struct av_group_sender *sender, uint64_t seconds,
                     uint8_t *datagram, size_t message_length);

/* In place. Returns the message's length; -EBADMSG; -ETIME if it was not sent about now; -EALREADY
 * if it may have come before; or -ENOMEM. */
long av_group_open(const struct av_key *key, struct av_group_memory *memory, uint64_t seconds,
                   uint8_t *datagram, size_t length);
void av_group_forget(struct av_group_memory *memory);

#endif
