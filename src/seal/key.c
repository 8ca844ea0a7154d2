#include "seal/key.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* These are part of the sealed format. */
enum {
    ARGON2_PASSES = 2,
    ARGON2_BYTES = 16 << 20,
};

void av_key_derive(const struct av_sodium *sodium, const uint8_t from[AV_KEY_BYTES],
                   const uint8_t *context, size_t length, uint8_t derived[AV_KEY_BYTES])
{
    (void)sodium->hash(derived, AV_KEY_BYTES, context, length, from, AV_KEY_BYTES);
}

void av_key_expand(struct av_key *key, const uint8_t root[AV_KEY_BYTES])
{
    for (unsigned purpose = 0; purpose < AV_KEY_PURPOSES; purpose++)
        av_key_derive(&key->sodium, root, &(uint8_t){(uint8_t)purpose}, 1, key->of[purpose]);
}

int av_key_stretch(struct av_key *key, const uint8_t digest[AV_KEY_BYTES])
{
    /* Hosts share nothing but the secret, so the salt is fixed. */
    static const uint8_t salt[crypto_pwhash_SALTBYTES] = "anyverbs key 1";
    uint8_t root[AV_KEY_BYTES];
    if (key->sodium.stretch(root, sizeof root, (const char *)digest, AV_KEY_BYTES, salt,
                            ARGON2_PASSES, ARGON2_BYTES, crypto_pwhash_ALG_ARGON2ID13) != 0)
        return -ENOMEM;
    av_key_expand(key, root);
    explicit_bzero(root, sizeof root);
    return 0;
}

struct av_fingerprint_text av_fingerprint_format(const uint8_t bytes[AV_FINGERPRINT_BYTES])
{
    struct av_fingerprint_text result;
    (void)snprintf(result.text, sizeof result.text, "%02x%02x-%02x%02x-%02x%02x", bytes[0],
                   bytes[1], bytes[2], bytes[3], bytes[4], bytes[5]);
    return result;
}
