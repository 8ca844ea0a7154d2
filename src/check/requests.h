/* Requests from their post to their completion. All need the lock. */
#ifndef AV_CHECK_REQUESTS_H
#define AV_CHECK_REQUESTS_H

#include "check/records.h"

/* Set `cq`, `depth` and `most_sges` first. */
void av_queue_begin(struct av_queue *queue, struct av_object *owner);

/* Before the device has the request, since another thread may poll its completion at once. They
 * return how many records they made: 0 or 1. */
size_t av_requests_add_send(struct av_qp_record *qp, const struct ibv_send_wr *wr,
                            struct av_trace *trace);
size_t av_requests_add_receive(struct av_queue *queue, const struct ibv_recv_wr *wr,
                               struct av_trace *trace);
/* After the device has refused the newest `refused`. Reports what the others lead to. */
void av_requests_posted(struct av_queue *queue, size_t refused);

/* Reads only the status, opcode, wr_id and qp_num. */
void av_requests_complete(struct av_cq_record *cq, const struct ibv_wc *wc);

/* The QP's requests will touch no memory any more. */
void av_requests_fail(struct av_qp_record *qp);
/* Both do nothing for an object without queues. */
void av_requests_drop_all(struct av_object *object);
void av_requests_inherit(struct av_object *object);

#endif
