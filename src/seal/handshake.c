#include "seal/handshake.h"

#include "core/numbers.h"

enum {
    HAS_AES = 1,
    IS_FOR_STREAM = 2,
};

struct wire_location {
    struct av_address address;
    __be16 port;
};

struct wire_handshake {
    uint8_t prefix[AV_PREFIX_BYTES];
    __be32 flags;
    __be32 session;
    struct wire_location from, to;
    uint8_t offer[AV_KEY_BYTES];
    uint8_t echo[AV_KEY_BYTES];
    uint8_t proof[AV_KEY_BYTES];
};

_Static_assert(sizeof(struct wire_handshake) == AV_HANDSHAKE_BYTES, "a handshake has no padding");

bool av_offer_open(const struct av_key *key, struct av_offer *offer)
{
    if (!offer->is_open)
        offer->is_open = av_draw_secret(offer->secret, sizeof offer->secret) &&
                         key->sodium.public_of(offer->shown, offer->secret) == 0;
    return offer->is_open;
}

void av_offer_withdraw(struct av_offer *offer)
{
    explicit_bzero(offer, sizeof *offer);
}

bool av_offer_is_echoed(const struct av_offer *offer, const struct av_handshake *handshake)
{
    return offer->is_open && memcmp(offer->shown, handshake->echo, AV_KEY_BYTES) == 0;
}

struct av_handshake av_handshake_make(const struct av_key *key, enum av_sealed_kind kind,
                                      const struct av_offer *offer,
                                      const struct av_handshake *heard)
{
    struct av_handshake handshake = {.kind = kind, .has_aes = key->sodium.has_aes};
    memcpy(handshake.offer, offer->shown, AV_KEY_BYTES);
    if (heard) {
        handshake.is_for_stream = heard->is_for_stream;
        handshake.from = heard->to;
        handshake.to = heard->from;
        memcpy(handshake.echo, heard->offer, AV_KEY_BYTES);
    }
    return handshake;
}

static void prove(const struct av_key *key, const struct wire_handshake *wire,
                  uint8_t proof[AV_KEY_BYTES])
{
    av_key_derive(&key->sodium, key->of[AV_KEY_HANDSHAKE], (const uint8_t *)wire,
                  offsetof(struct wire_handshake, proof), proof);
}

void av_handshake_write(const struct av_key *key, const struct av_handshake *handshake,
                        uint8_t bytes[AV_HANDSHAKE_BYTES])
{
    struct wire_handshake wire = {
        .flags = htobe32((handshake->has_aes ? HAS_AES : 0) |
                         (handshake->is_for_stream ? IS_FOR_STREAM : 0)),
        .session = htobe32(handshake->session),
        .from = {handshake->from.address, htobe16(handshake->from.port)},
        .to = {handshake->to.address, htobe16(handshake->to.port)},
    };
    av_prefix_write(key, handshake->kind, wire.prefix);
    memcpy(wire.offer, handshake->offer, AV_KEY_BYTES);
    memcpy(wire.echo, handshake->echo, AV_KEY_BYTES);
    prove(key, &wire, wire.proof);
    memcpy(bytes, &wire, sizeof wire);
}

bool av_handshake_read(const struct av_key *key, const uint8_t *bytes, size_t length,
                       struct av_handshake *handshake)
{
    struct wire_handshake wire;
    const enum av_sealed_kind kind = av_prefix_kind(bytes, length);
    if (length != sizeof wire || kind < AV_SEALED_CALL || kind > AV_SEALED_CONFIRMATION)
        return false;
    memcpy(&wire, bytes, sizeof wire);
    av_prefix_write(key, kind, wire.prefix);
    uint8_t proof[AV_KEY_BYTES];
    prove(key, &wire, proof);
    if (key->sodium.compare(proof, wire.proof, sizeof proof) != 0)
        return false;
    *handshake = (struct av_handshake){
        .kind = kind,
        .has_aes = be32toh(wire.flags) & HAS_AES,
        .is_for_stream = be32toh(wire.flags) & IS_FOR_STREAM,
        .session = be32toh(wire.session),
        .from = {wire.from.address, be16toh(wire.from.port)},
        .to = {wire.to.address, be16toh(wire.to.port)},
    };
    memcpy(handshake->offer, wire.offer, AV_KEY_BYTES);
    memcpy(handshake->echo, wire.echo, AV_KEY_BYTES);
    return true;
}

bool av_handshake_is_between(const struct av_handshake *handshake, const struct av_location *from,
                             const struct av_location *to)
{
    if (av_location_equal(&handshake->from, from) && av_location_equal(&handshake->to, to))
        return true;
    av_report_misaddressed_handshake(&from->address);
    return false;
}

static void start_direction(struct av_cipher *cipher, const struct av_key *key, bool uses_aes,
                            const uint8_t root[AV_KEY_BYTES], const uint8_t senders[AV_KEY_BYTES],
                            const uint8_t receivers[AV_KEY_BYTES])
{
    uint8_t context[1 + 2 * AV_KEY_BYTES] = {uses_aes};
    memcpy(&context[1], senders, AV_KEY_BYTES);
    memcpy(&context[1 + AV_KEY_BYTES], receivers, AV_KEY_BYTES);
    uint8_t secret[AV_KEY_BYTES];
    av_key_derive(&key->sodium, root, context, sizeof context, secret);
    av_cipher_start(cipher, &key->sodium, uses_aes, secret);
    explicit_bzero(secret, sizeof secret);
}

static uint32_t id_of(const struct av_key *key, const uint8_t root[AV_KEY_BYTES])
{
    uint8_t hash[AV_KEY_BYTES];
    av_key_derive(&key->sodium, root, &(uint8_t){0}, 1, hash);
    return av_take32(&(const uint8_t *){hash}) | 1;
}

/* A link to its own endpoint hears its own offer. Its two directions then have one key, and still
 * only one sender. */
bool av_session_start(struct av_session *session, const struct av_key *key, struct av_offer *offer,
                      const struct av_handshake *heard)
{
    uint8_t shared[AV_KEY_BYTES];
    uint8_t root[AV_KEY_BYTES];
    const bool is_sound =
        offer->is_open && key->sodium.agree(shared, offer->secret, heard->offer) == 0;
    if (is_sound) {
        const bool uses_aes = key->sodium.has_aes && heard->has_aes;
        av_key_derive(&key->sodium, key->of[AV_KEY_SESSION], shared, sizeof shared, root);
        start_direction(&session->out, key, uses_aes, root, offer->shown, heard->offer);
        start_direction(&session->in, key, uses_aes, root, heard->offer, offer->shown);
        session->id = id_of(key, root);
    }
    explicit_bzero(shared, sizeof shared);
    explicit_bzero(root, sizeof root);
    av_offer_withdraw(offer);
    return is_sound;
}

void av_session_end(struct av_session *session)
{
    explicit_bzero(session, sizeof *session);
}
