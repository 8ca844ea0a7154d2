/* A sealed message that belongs to no session, under XChaCha20-Poly1305.
 *
 *     prefix (12)  nonce (24)  body  tag */
#ifndef AV_SEAL_BOX_H
#define AV_SEAL_BOX_H

#include "seal/prefix.h"

enum {
    AV_BOX_NONCE_BYTES = 24,
    AV_BOX_HEADER_BYTES = AV_PREFIX_BYTES + AV_BOX_NONCE_BYTES,
    AV_BOX_OVERHEAD = AV_BOX_HEADER_BYTES + AV_TAG_BYTES,
    AV_CHALLENGE_BYTES = 32,
};

/* `kind` is AV_SEALED_NOTE or AV_SEALED_MULTICAST. A box that is made for a `challenge` opens only
 * with it; NULL is none. */

/* Finds the nonce and the body in their places. Returns the length of the whole. */
size_t av_box_seal(const struct av_key *key, enum av_sealed_kind kind, const uint8_t *challenge,
                   uint8_t *box, size_t body_length);
/* In place. Returns the body's length, or -EBADMSG. */
long av_box_open(const struct av_key *key, enum av_sealed_kind kind, const uint8_t *challenge,
                 uint8_t *box, size_t length);

#endif
