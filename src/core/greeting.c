#include "core/greeting.h"

#include "core/numbers.h"

#include <stdatomic.h>

enum {
    MAGIC = 0x41564253 /* "AVBS" */
};

void av_greeting_encode(const struct av_transport_config *self, uint8_t bytes[AV_GREETING_BYTES])
{
    uint8_t *at = av_put32(bytes, MAGIC);
    at = av_put32(at, (uint32_t)AV_WIRE_VERSION << 16 | self->port);
    av_put32(av_put64(at, self->identity.id), self->identity.epoch);
}

bool av_greeting_is_plain(const uint8_t *bytes, size_t length)
{
    return length >= AV_GREETING_BYTES && av_take32(&bytes) == MAGIC;
}

bool av_greeting_decode(const uint8_t bytes[AV_GREETING_BYTES], const struct av_address *from,
                        struct av_greeting *greeting)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    const uint8_t *at = bytes;
    if (av_take32(&at) != MAGIC)
        return false;
    const uint32_t version_and_port = av_take32(&at);
    if (version_and_port >> 16 != AV_WIRE_VERSION) {
        if (!atomic_flag_test_and_set(&reported))
            av_warn("a peer at %s speaks wire version %u, and this release speaks %u: install the "
                    "same release on both hosts",
                    av_address_format(from).text, version_and_port >> 16, AV_WIRE_VERSION);
        return false;
    }
    greeting->port = (uint16_t)version_and_port;
    greeting->identity.id = av_take64(&at);
    greeting->identity.epoch = av_take32(&at);
    return true;
}
