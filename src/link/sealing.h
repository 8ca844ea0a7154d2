/* With a key, every frame travels sealed. This lies below the link's own sessions: to them, a frame
 * that is forged, replayed or sealed under keys that have gone is one that never came. */
#ifndef AV_LINK_SEALING_H
#define AV_LINK_SEALING_H

#include "seal/record.h"

struct av_batch;
struct av_link;
struct av_link_hub;

struct av_link_seal {
    struct av_session session;
    struct av_replay_window window;
    struct av_offer offer;
};

/* In place of av_link_put_on_wire. Where there are no keys yet, a call goes instead. */
int av_link_send_sealed(struct av_link *link, struct av_batch *batch, av_time now);
/* Asks for new keys, unless the peer still has the present ones. */
void av_link_call(struct av_link *link, av_time now);
void av_link_drop_keys(struct av_link *link);
/* Whether a datagram that starts with these 16 bytes is one of the present keys or offer. */
bool av_link_has_sealed(const struct av_link *link, const uint8_t *quote);

/* In place of av_link_from and av_link_input. Returns true if the sender is to be told, by a
 * refusal, that its key is not ours. */
bool av_link_input_sealed(struct av_link_hub *hub, struct av_transport *transport,
                          const struct av_location *from, const uint8_t *datagram, size_t length,
                          av_time now);

#endif
