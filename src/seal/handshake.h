/* How two ends that share a key come by a session's keys.
 *
 * Each makes an offer: an X25519 key pair that serves one session. A call shows the caller's, and
 * an answer shows the other's and echoes the first. Anybody can replay a call, so only the echo of
 * an offer that is still open shows that the peer is there. */
#ifndef AV_SEAL_HANDSHAKE_H
#define AV_SEAL_HANDSHAKE_H

#include "core/backend.h"
#include "seal/cipher.h"
#include "seal/prefix.h"

enum {
    AV_HANDSHAKE_BYTES = 152
};

struct av_offer {
    bool is_open;
    uint8_t secret[AV_KEY_BYTES];
    uint8_t shown[AV_KEY_BYTES];
};

struct av_handshake {
    enum av_sealed_kind kind;
    bool has_aes;
    bool is_for_stream; /* so that one is never passed from tcp to udp, or back */
    uint32_t session;   /* that its sender has now, or 0 */
    struct av_location from, to;
    uint8_t offer[AV_KEY_BYTES];
    uint8_t echo[AV_KEY_BYTES];
};

struct av_session {
    uint32_t id; /* 0 if there is none */
    struct av_cipher out, in;
};

/* Does nothing to an open offer. False if there is no randomness. */
__attribute__((warn_unused_result)) bool av_offer_open(const struct av_key *key,
                                                       struct av_offer *offer);
void av_offer_withdraw(struct av_offer *offer);
bool av_offer_is_echoed(const struct av_offer *offer, const struct av_handshake *handshake);

/* `heard` is what it replies to, or NULL. */
struct av_handshake av_handshake_make(const struct av_key *key, enum av_sealed_kind kind,
                                      const struct av_offer *offer,
                                      const struct av_handshake *heard);
void av_handshake_write(const struct av_key *key, const struct av_handshake *handshake,
                        uint8_t bytes[AV_HANDSHAKE_BYTES]);
/* False unless a holder of the key wrote it. The version and the fingerprint are taken to be ours,
 * so that damage to them isn't mistaken for another key. */
bool av_handshake_read(const struct av_key *key, const uint8_t *bytes, size_t length,
                       struct av_handshake *handshake);
/* Reports one that was meant for another pair of ends, as one that is reflected was. */
bool av_handshake_is_between(const struct av_handshake *handshake, const struct av_location *from,
                             const struct av_location *to);

/* Uses up the offer, so that no keys come twice. On failure the session stays as it was. */
__attribute__((warn_unused_result)) bool av_session_start(struct av_session *session,
                                                          const struct av_key *key,
                                                          struct av_offer *offer,
                                                          const struct av_handshake *heard);
void av_session_end(struct av_session *session);

#endif
