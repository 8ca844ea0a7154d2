/* The calls of libsodium, which is loaded only when there is a key. */
#ifndef AV_SEAL_LIBRARY_H
#define AV_SEAL_LIBRARY_H

#include "core/log.h"

#include <sodium.h>

struct av_sodium {
    __typeof__(sodium_init) *init;
    __typeof__(sodium_memcmp) *compare;
    __typeof__(crypto_generichash) *hash;
    __typeof__(crypto_pwhash) *stretch;
    __typeof__(crypto_scalarmult_base) *public_of;
    __typeof__(crypto_scalarmult) *agree;
    __typeof__(crypto_aead_chacha20poly1305_ietf_encrypt_detached) *chacha_seal;
    __typeof__(crypto_aead_chacha20poly1305_ietf_decrypt_detached) *chacha_open;
    __typeof__(crypto_aead_xchacha20poly1305_ietf_encrypt_detached) *xchacha_seal;
    __typeof__(crypto_aead_xchacha20poly1305_ietf_decrypt_detached) *xchacha_open;

    bool has_aes; /* the processor and this build of the library */
    __typeof__(crypto_aead_aes256gcm_beforenm) *aes_expand;
    __typeof__(crypto_aead_aes256gcm_encrypt_detached_afternm) *aes_seal;
    __typeof__(crypto_aead_aes256gcm_decrypt_detached_afternm) *aes_open;
};

/* Returns 0 or a negative errno. */
int av_sodium_load(struct av_sodium *sodium, struct av_reason *why);

/* From the kernel, so that the child of a fork gets others. Unlike av_random it has no fallback. */
__attribute__((warn_unused_result)) bool av_draw_secret(uint8_t *bytes, size_t length);

#endif
