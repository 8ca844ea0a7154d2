#include "seal/cipher.h"

#include "core/numbers.h"

enum {
    NONCE_BYTES = 12
};

static void derive_epoch(const struct av_cipher *cipher, uint64_t number, struct av_epoch *epoch)
{
    uint8_t context[sizeof number];
    av_put64(context, number);
    epoch->number = number;
    av_key_derive(cipher->sodium, cipher->secret, context, sizeof context, epoch->key);
    if (cipher->uses_aes)
        (void)cipher->sodium->aes_expand(&epoch->expanded, epoch->key);
}

void av_cipher_start(struct av_cipher *cipher, const struct av_sodium *sodium, bool uses_aes,
                     const uint8_t secret[AV_KEY_BYTES])
{
    *cipher = (struct av_cipher){.sodium = sodium, .uses_aes = uses_aes};
    memcpy(cipher->secret, secret, sizeof cipher->secret);
    derive_epoch(cipher, 0, &cipher->epoch);
}

void av_cipher_seal(struct av_cipher *cipher, uint8_t *message, size_t header_length,
                    size_t body_length)
{
    const uint64_t number = cipher->next++;
    struct av_epoch *epoch = &cipher->epoch;
    if (number / AV_MESSAGES_PER_EPOCH != epoch->number)
        derive_epoch(cipher, number / AV_MESSAGES_PER_EPOCH, epoch);
    uint8_t nonce[NONCE_BYTES];
    av_put64(av_put32(nonce, 0), number);
    uint8_t *body = message + header_length;
    if (cipher->uses_aes)
        (void)cipher->sodium->aes_seal(body, body + body_length, NULL, body, body_length, message,
                                       header_length, NULL, nonce, &epoch->expanded);
    else
        (void)cipher->sodium->chacha_seal(body, body + body_length, NULL, body, body_length,
                                          message, header_length, NULL, nonce, epoch->key);
}

static bool open_in(const struct av_cipher *cipher, const struct av_epoch *epoch, uint64_t number,
                    const uint8_t *message, size_t header_length, size_t body_length, uint8_t *body)
{
    uint8_t nonce[NONCE_BYTES];
    av_put64(av_put32(nonce, 0), number);
    const uint8_t *sealed = message + header_length;
    if (cipher->uses_aes)
        return cipher->sodium->aes_open(body, NULL, sealed, body_length, sealed + body_length,
                                        message, header_length, nonce, &epoch->expanded) == 0;
    return cipher->sodium->chacha_open(body, NULL, sealed, body_length, sealed + body_length,
                                       message, header_length, nonce, epoch->key) == 0;
}

bool av_cipher_open(struct av_cipher *cipher, uint64_t number, const uint8_t *message,
                    size_t header_length, size_t body_length, uint8_t *body)
{
    if (number / AV_MESSAGES_PER_EPOCH == cipher->epoch.number)
        return open_in(cipher, &cipher->epoch, number, message, header_length, body_length, body);
    struct av_epoch other = {0};
    derive_epoch(cipher, number / AV_MESSAGES_PER_EPOCH, &other);
    const bool is_genuine =
        open_in(cipher, &other, number, message, header_length, body_length, body);
    if (is_genuine)
        cipher->epoch = other;
    explicit_bzero(&other, sizeof other);
    return is_genuine;
}
