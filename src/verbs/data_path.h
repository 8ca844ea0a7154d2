/* The calls that programs reach through `struct ibv_context_ops`. */
#ifndef AV_VERBS_DATA_PATH_H
#define AV_VERBS_DATA_PATH_H

#include <infiniband/verbs.h>

int av_verbs_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int av_verbs_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int av_verbs_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc);
int av_verbs_req_notify_cq(struct ibv_cq *cq, int solicited_only);

#endif
