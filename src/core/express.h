/* The short way for what most traffic is: a short SEND in one piece, and its ACK. Each function
 * does just what the roles would do in the usual case, and leaves every other case to them
 * untouched. */
#ifndef AV_CORE_EXPRESS_H
#define AV_CORE_EXPRESS_H

#include "core/qp.h"

/* Queues the request that was just posted, with any ACK that the QP owes, or returns false. If
 * `is_last`, no post follows closely. Needs no time. */
bool av_express_send(struct av_qp *qp, struct av_send_request *request, bool is_last);

/* Takes whole pieces from the start of `bytes`. Returns the bytes used. */
size_t av_express_deliver(struct av_peer *peer, const uint8_t *bytes, size_t length);

#endif
