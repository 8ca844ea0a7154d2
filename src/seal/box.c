#include "seal/box.h"

#include <errno.h>

static const uint8_t *key_for(const struct av_key *key, enum av_sealed_kind kind)
{
    return key->of[kind == AV_SEALED_NOTE ? AV_KEY_LOOKUP : AV_KEY_MULTICAST];
}

size_t av_box_seal(const struct av_key *key, enum av_sealed_kind kind, const uint8_t *challenge,
                   uint8_t *box, size_t body_length)
{
    const uint8_t *nonce = av_prefix_write(key, kind, box);
    uint8_t *body = box + AV_BOX_HEADER_BYTES;
    (void)key->sodium.xchacha_seal(body, body + body_length, NULL, body, body_length, challenge,
                                   challenge ? AV_CHALLENGE_BYTES : 0, NULL, nonce,
                                   key_for(key, kind));
    return body_length + AV_BOX_OVERHEAD;
}

long av_box_open(const struct av_key *key, enum av_sealed_kind kind, const uint8_t *challenge,
                 uint8_t *box, size_t length)
{
    if (length < AV_BOX_OVERHEAD || av_prefix_kind(box, length) != kind ||
        !av_prefix_is_ours(key, box, length))
        return -EBADMSG;
    const size_t body_length = length - AV_BOX_OVERHEAD;
    uint8_t *body = box + AV_BOX_HEADER_BYTES;
    if (key->sodium.xchacha_open(body, NULL, body, body_length, body + body_length, challenge,
                                 challenge ? AV_CHALLENGE_BYTES : 0, box + AV_PREFIX_BYTES,
                                 key_for(key, kind)) != 0)
        return -EBADMSG;
    return (long)body_length;
}
