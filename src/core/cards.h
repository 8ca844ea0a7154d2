/* What we have read of a peer's cards. */
#ifndef AV_CORE_CARDS_H
#define AV_CORE_CARDS_H

#include "core/reach.h"
#include "core/work_queue.h"

struct av_qp;

enum {
    AV_KNOWN_REGIONS = 16
};

struct av_known_qp {
    uint64_t generation;
    const struct av_pd *pd;
    uint32_t access;
};

struct av_known_regions {
    uint64_t generation;
    struct av_region_card cards[AV_KNOWN_REGIONS];
};

/* Whether the responder would serve a WRITE or READ. Unless that is empty, `*place` is then where
 * it goes in the peer's memory. */
bool av_cards_allow(struct av_qp *qp, const struct av_send_request *request, uint64_t generation,
                    uint8_t **place);

#endif
