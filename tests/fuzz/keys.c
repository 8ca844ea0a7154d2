#include "keys.h"

#include "core/system.h"
#include "target.h"

/* So that an input does the same each time. */
bool __wrap_av_draw_secret(uint8_t *bytes, size_t length);
bool __wrap_av_draw_secret(uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)av_random();
    return true;
}

const struct av_key *keys_shared(void)
{
    static struct av_key key;
    struct av_reason why;
    if (key.sodium.init)
        return &key;
    if (av_sodium_load(&key.sodium, &why) != 0)
        target_skip(why.text);
    av_key_expand(&key, (const uint8_t[AV_KEY_BYTES]){1});
    return &key;
}

const struct av_key *keys_choose(void)
{
    return input_below(4) == 3 ? keys_shared() : NULL;
}

size_t keys_handshake(const struct av_location *from, const struct av_location *to,
                      const struct av_offer *offer, bool is_for_stream,
                      uint8_t bytes[AV_HANDSHAKE_BYTES])
{
    const struct av_key *key = keys_shared();
    /* Nearly any 32 bytes are a public key. */
    struct av_handshake handshake = {.kind = offer ? AV_SEALED_ANSWER : AV_SEALED_CALL,
                                     .from = *from,
                                     .to = *to,
                                     .offer = {input_rarely() ? input_byte() : 9}};
    if (offer)
        memcpy(handshake.echo, offer->shown, AV_KEY_BYTES);
    if (input_rarely())
        input_spoil(&handshake, sizeof handshake);
    const uint8_t flags = input_byte();
    handshake.has_aes = flags & 1;
    handshake.is_for_stream = is_for_stream != (flags == UINT8_MAX);
    av_handshake_write(key, &handshake, bytes);

    struct av_handshake read;
    uint8_t again[AV_HANDSHAKE_BYTES];
    const size_t length = input_garble(bytes, AV_HANDSHAKE_BYTES);
    if (av_handshake_read(key, bytes, length, &read)) {
        av_handshake_write(key, &read, again);
        EXPECT(memcmp(bytes + AV_PREFIX_BYTES, again + AV_PREFIX_BYTES,
                      AV_HANDSHAKE_BYTES - AV_PREFIX_BYTES) == 0);
    }
    return length;
}

struct av_session keys_mirror(const struct av_session *own)
{
    return (struct av_session){.id = own->id, .out = own->in, .in = own->out};
}
