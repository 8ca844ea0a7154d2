/* What two endpoints first say to each other, on every backend. */
#ifndef AV_CORE_GREETING_H
#define AV_CORE_GREETING_H

#include "core/backend.h"

enum {
    AV_WIRE_VERSION = 1,
    AV_GREETING_BYTES = 20,
};

struct av_greeting {
    struct av_identity identity;
    uint16_t port;
};

void av_greeting_encode(const struct av_transport_config *self, uint8_t bytes[AV_GREETING_BYTES]);
/* Whether the bytes start as a greeting of any version does. */
bool av_greeting_is_plain(const uint8_t *bytes, size_t length);
/* False if it is none. Another version of the protocol is also reported on stderr, once. */
bool av_greeting_decode(const uint8_t bytes[AV_GREETING_BYTES], const struct av_address *from,
                        struct av_greeting *greeting);

#endif
