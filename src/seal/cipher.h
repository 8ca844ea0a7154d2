/* One direction of a session. Its messages are numbered, and a message's number is its nonce. */
#ifndef AV_SEAL_CIPHER_H
#define AV_SEAL_CIPHER_H

#include "seal/key.h"

enum {
    /* The key changes after so many messages, long before AES-GCM's margin wears thin. */
    AV_MESSAGES_PER_EPOCH = 1 << 20
};

struct av_epoch {
    uint64_t number;
    uint8_t key[AV_KEY_BYTES];
    crypto_aead_aes256gcm_state expanded;
};

struct av_cipher {
    const struct av_sodium *sodium;
    bool uses_aes; /* else ChaCha20-Poly1305 */
    uint64_t next; /* counts what is sealed; a stream's reader counts what it opens */
    uint8_t secret[AV_KEY_BYTES];
    struct av_epoch epoch;
};

void av_cipher_start(struct av_cipher *cipher, const struct av_sodium *sodium, bool uses_aes,
                     const uint8_t secret[AV_KEY_BYTES]);

/* A message is a header that stays readable, a body and a tag. This encrypts the body in place,
 * under the number `next`, and adds the tag. */
void av_cipher_seal(struct av_cipher *cipher, uint8_t *message, size_t header_length,
                    size_t body_length);

/* False if it is not genuine; `body` then holds rubbish. */
__attribute__((warn_unused_result)) bool av_cipher_open(struct av_cipher *cipher, uint64_t number,
                                                        const uint8_t *message,
                                                        size_t header_length, size_t body_length,
                                                        uint8_t *body);

#endif
