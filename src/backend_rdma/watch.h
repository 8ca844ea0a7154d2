/* The system's calls that the monitor follows. Each gives just what the system's does, errno too,
 * and passes on an object of which it has no record. */
#ifndef AV_BACKEND_RDMA_WATCH_H
#define AV_BACKEND_RDMA_WATCH_H

#include <infiniband/verbs.h>

/* Takes a context that the system has opened or imported, or NULL, and returns it. Starts the
 * monitor, and wraps the context's inline calls unless nothing needs that. */
struct ibv_context *av_real_watch(struct ibv_context *context);
int av_real_close_device(struct ibv_context *context);

int av_real_destroy_cq(struct ibv_cq *cq);

struct ibv_qp *av_real_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int av_real_destroy_qp(struct ibv_qp *qp);
int av_real_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int av_real_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
                     struct ibv_qp_init_attr *init_attr);

struct ibv_ah *av_real_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
struct ibv_ah *av_real_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                         uint8_t port);
int av_real_destroy_ah(struct ibv_ah *ah);

#endif
