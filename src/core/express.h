/* The short way for what most traffic is: a short SEND in one piece, and its ACK. Each function
 * does just what the roles would do in the usual case, and leaves every other case to them
 * untouched. */
#ifndef AV_CORE_EXPRESS_H
#define AV_CORE_EXPRESS_H

#include "core/qp.h"

/* Queues a valid request that is about to be posted, with any ACK that the QP owes, or returns
 * false. If `is_last`, no post follows closely. Needs no time. */
bool av_express_send(struct av_qp *qp, const struct ibv_send_wr *wr, bool is_last);
/* Must follow, once that request is in the send queue. */
void av_express_note_sent(struct av_qp *qp, struct av_send_request *request);

/* Takes whole pieces from the start of `bytes`. Returns the bytes used. */
size_t av_express_deliver(struct av_peer *peer, const uint8_t *bytes, size_t length);

#endif
