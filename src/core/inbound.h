/* Reading a peer's stream: finding the pieces, and handing each to the role of its QP. */
#ifndef AV_CORE_INBOUND_H
#define AV_CORE_INBOUND_H

#include "core/assembly.h"

struct av_qp;

enum av_abort_cause {
    AV_ABORT_NO_ACCESS, /* the destination can't be written */
    AV_ABORT_REVOKED,   /* the sender withdrew some of the payload */
};

struct av_inbound {
    uint8_t header[AV_PIECE_MAX_HEADER_BYTES]; /* only for one that arrives in parts */
    uint32_t header_fill;
    struct av_piece piece;
    uint32_t payload_left;
    struct av_qp *qp;
    struct av_assembly *assembly; /* NULL: the payload is thrown away */
    uint64_t last_refused;        /* QP numbers and attempt, so that a burst gets one answer */
};

/* The rest of a piece for this QP is thrown away. */
void av_inbound_forget(struct av_inbound *inbound, const struct av_qp *qp);

#endif
