/* What starts every sealed message outside a session, and what people are told when two ends'
 * keys don't match. Anybody can forge a prefix, so it decides nothing but those words.
 *
 *     AVKY (4)  version (1)  kind (1)  the key's fingerprint (6) */
#ifndef AV_SEAL_PREFIX_H
#define AV_SEAL_PREFIX_H

#include "core/address.h"
#include "seal/key.h"

enum {
    AV_SEAL_VERSION = 1,
    AV_PREFIX_BYTES = 12,
};

enum av_sealed_kind {
    AV_SEALED_NONE,
    AV_SEALED_REFUSAL, /* is never answered */
    AV_SEALED_CALL,
    AV_SEALED_ANSWER,
    AV_SEALED_CONFIRMATION,
    AV_SEALED_CHALLENGE,
    AV_SEALED_NOTE,
    AV_SEALED_MULTICAST,
};

/* Returns what follows it. */
uint8_t *av_prefix_write(const struct av_key *key, enum av_sealed_kind kind, uint8_t *bytes);
/* AV_SEALED_NONE if the bytes start with no prefix. */
enum av_sealed_kind av_prefix_kind(const uint8_t *bytes, size_t length);
/* Whether they start with our version and fingerprint. */
bool av_prefix_is_ours(const struct av_key *key, const uint8_t *bytes, size_t length);

/* Each of these warns once for a peer. */
void av_report_keyless_peer(const struct av_address *peer);
void av_report_misaddressed_handshake(const struct av_address *peer);
void av_report_untimely_multicast(const struct av_address *peer);
/* Returns false, and says nothing, unless the bytes start with a prefix that is not ours. `key` is
 * NULL if we have none. */
bool av_report_foreign_prefix(const struct av_key *key, const struct av_address *peer,
                              const uint8_t *bytes, size_t length);

#endif
