/* A visitor is a peer that came unasked, and has neither been connected to a QP nor exchanged a
 * datagram. The oldest makes way for a new one, so that a flood can't lock real peers out. */
#ifndef AV_CORE_VISITORS_H
#define AV_CORE_VISITORS_H

struct av_peer;

void av_visitor_arrive(struct av_peer *peer);
/* The peer is no visitor from now on, if it was one. */
void av_visitor_unlist(struct av_peer *peer);

#endif
