#include "seal/prefix.h"

#include <stdatomic.h>

enum {
    VERSION_AT = 4,
    KIND_AT,
    FINGERPRINT_AT,
    REMEMBERED_REPORTS = 256,
};

enum trouble {
    PEER_HAS_NO_KEY,
    WE_HAVE_NO_KEY,
    OTHER_KEY,
    OTHER_VERSION,
    MISADDRESSED,
    UNTIMELY,
};

static const uint8_t magic[VERSION_AT] = {'A', 'V', 'K', 'Y'};

uint8_t *av_prefix_write(const struct av_key *key, enum av_sealed_kind kind, uint8_t *bytes)
{
    memcpy(bytes, magic, sizeof magic);
    bytes[VERSION_AT] = AV_SEAL_VERSION;
    bytes[KIND_AT] = (uint8_t)kind;
    memcpy(&bytes[FINGERPRINT_AT], key->of[AV_KEY_FINGERPRINT], AV_FINGERPRINT_BYTES);
    return bytes + AV_PREFIX_BYTES;
}

enum av_sealed_kind av_prefix_kind(const uint8_t *bytes, size_t length)
{
    return length >= AV_PREFIX_BYTES && memcmp(bytes, magic, sizeof magic) == 0
               ? (enum av_sealed_kind)bytes[KIND_AT]
               : AV_SEALED_NONE;
}

bool av_prefix_is_ours(const struct av_key *key, const uint8_t *bytes, size_t length)
{
    return av_prefix_kind(bytes, length) != AV_SEALED_NONE &&
           bytes[VERSION_AT] == AV_SEAL_VERSION &&
           memcmp(&bytes[FINGERPRINT_AT], key->of[AV_KEY_FINGERPRINT], AV_FINGERPRINT_BYTES) == 0;
}

static bool is_news(const struct av_address *peer, enum trouble trouble)
{
    static _Atomic uint64_t reported[REMEMBERED_REPORTS];
    static _Atomic unsigned count;
    uint64_t halves[2];
    memcpy(halves, peer->bytes, sizeof halves);
    const uint64_t report = (halves[0] + trouble + 1) * UINT64_C(0x9e3779b97f4a7c15) + halves[1];
    for (unsigned i = 0; i < REMEMBERED_REPORTS; i++)
        if (reported[i] == report)
            return false;
    reported[count++ % REMEMBERED_REPORTS] = report;
    return true;
}

void av_report_keyless_peer(const struct av_address *peer)
{
    if (is_news(peer, PEER_HAS_NO_KEY))
        av_log_limited(AV_LOG_CAUSE, 0,
                       "the peer at %s has no key, and this process has one, so they can't talk: "
                       "give both the same --key-file",
                       av_address_format(peer).text);
}

void av_report_misaddressed_handshake(const struct av_address *peer)
{
    if (is_news(peer, MISADDRESSED))
        av_log_limited(AV_LOG_CAUSE, 0,
                       "refused a handshake from %s that was made for other addresses: it is a "
                       "replay, or has passed a NAT, which --key-file doesn't allow",
                       av_address_format(peer).text);
}

void av_report_untimely_multicast(const struct av_address *peer)
{
    if (is_news(peer, UNTIMELY))
        av_log_limited(AV_LOG_CAUSE, 0,
                       "dropped a multicast datagram from %s whose time is minutes off: it is a "
                       "replay, or the hosts' clocks need setting",
                       av_address_format(peer).text);
}

bool av_report_foreign_prefix(const struct av_key *key, const struct av_address *peer,
                              const uint8_t *bytes, size_t length)
{
    if (av_prefix_kind(bytes, length) == AV_SEALED_NONE ||
        (key && av_prefix_is_ours(key, bytes, length)))
        return false;
    if (!key) {
        if (is_news(peer, WE_HAVE_NO_KEY))
            av_log_limited(AV_LOG_CAUSE, 0,
                           "the peer at %s has a key, and this process has none, so they can't "
                           "talk: give both the same --key-file",
                           av_address_format(peer).text);
    } else if (bytes[VERSION_AT] != AV_SEAL_VERSION) {
        if (is_news(peer, OTHER_VERSION))
            av_log_limited(AV_LOG_CAUSE, 0,
                           "the peer at %s has version %u of the sealed format, and this release "
                           "has %u: install the same release on both hosts",
                           av_address_format(peer).text, bytes[VERSION_AT], AV_SEAL_VERSION);
    } else if (is_news(peer, OTHER_KEY)) {
        av_log_limited(
            AV_LOG_CAUSE, 0,
            "wrong key: the peer at %s has the key with fingerprint %s, and this process "
            "has %s; give both the same --key-file",
            av_address_format(peer).text, av_fingerprint_format(&bytes[FINGERPRINT_AT]).text,
            av_fingerprint_format(key->of[AV_KEY_FINGERPRINT]).text);
    }
    return true;
}
