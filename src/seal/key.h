/* What is made from the shared secret: a key for each purpose, and a fingerprint. */
#ifndef AV_SEAL_KEY_H
#define AV_SEAL_KEY_H

#include "seal/library.h"

enum {
    AV_KEY_BYTES = 32,
    AV_TAG_BYTES = 16,
    AV_FINGERPRINT_BYTES = 6,
};

enum av_key_purpose {
    AV_KEY_FINGERPRINT,
    AV_KEY_HANDSHAKE,
    AV_KEY_SESSION,
    AV_KEY_LOOKUP,
    AV_KEY_MULTICAST,
    AV_KEY_PURPOSES,
};

struct av_key {
    struct av_sodium sodium;
    uint8_t of[AV_KEY_PURPOSES][AV_KEY_BYTES];
};

/* Keyed BLAKE2b. */
void av_key_derive(const struct av_sodium *sodium, const uint8_t from[AV_KEY_BYTES],
                   const uint8_t *context, size_t length, uint8_t derived[AV_KEY_BYTES]);

/* Both need `sodium` loaded. The first is slow on purpose, so that guessing a passphrase is too,
 * and returns 0 or -ENOMEM. It ends with the second. */
int av_key_stretch(struct av_key *key, const uint8_t digest[AV_KEY_BYTES]);
void av_key_expand(struct av_key *key, const uint8_t root[AV_KEY_BYTES]);

struct av_fingerprint_text {
    char text[sizeof "0000-0000-0000"];
};
struct av_fingerprint_text av_fingerprint_format(const uint8_t bytes[AV_FINGERPRINT_BYTES]);

#endif
