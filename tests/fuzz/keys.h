/* The peer as a holder of the key, so that what lies behind proofs and tags is reached. */
#ifndef TESTS_FUZZ_KEYS_H
#define TESTS_FUZZ_KEYS_H

#include "seal/record.h"

/* The same in every run. */
const struct av_key *keys_shared(void);
/* Now and then the key, and else NULL. */
const struct av_key *keys_choose(void);

/* A call, or with our `offer` an answer. Returns its length. */
size_t keys_handshake(const struct av_location *from, const struct av_location *to,
                      const struct av_offer *offer, bool is_for_stream,
                      uint8_t bytes[AV_HANDSHAKE_BYTES]);
/* The other end of one of our sessions. */
struct av_session keys_mirror(const struct av_session *own);

#endif
