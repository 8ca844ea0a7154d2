/* WRITEs and READs that the requester carries out by itself; see reach.h. They use no PSNs. */
#ifndef AV_CORE_DIRECT_H
#define AV_CORE_DIRECT_H

#include "core/requester.h"

static inline bool av_direct_suits(const struct av_peer *peer,
                                   const struct av_send_request *request)
{
    return request->may_be_direct && peer->path->reach && !peer->endpoint->is_unusual;
}

/* Serves the oldest requests, none of which may have been sent, or a part of a long one. Returns
 * false if the oldest must go to the responder, which also says what is wrong with it. */
bool av_direct_serve(struct av_qp *qp);

/* Brings the QP's card up to date. What it no longer allows has ended when this returns. */
void av_direct_publish(struct av_qp *qp);
/* The same for a QP that is about to leave its peer. */
void av_direct_withdraw(struct av_qp *qp);

#endif
