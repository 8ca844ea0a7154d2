/* Each request and completion, for --log debug. Tracing calls are put in the place of the usual
 * ones, which thus pay nothing for them. */
#ifndef AV_VERBS_TRACING_H
#define AV_VERBS_TRACING_H

#include <infiniband/verbs.h>

/* For the request `first`, and those that it is chained to. */
void av_trace_sends(const struct ibv_qp *qp, const struct ibv_send_wr *first);
/* `qp` is NULL for an SRQ. */
void av_trace_receives(const struct ibv_qp *qp, const struct ibv_recv_wr *first);
void av_trace_completion(const struct ibv_wc *wc);

#endif
