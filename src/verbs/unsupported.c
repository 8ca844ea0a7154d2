/* Each call fails as its manual page says. Left to the system's library, it would take our objects
 * for its own and crash. */
#include "verbs/unsupported.h"

#include "verbs/refusal.h"

/* A refusal doesn't depend on the arguments, and the signatures are not ours to choose. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/* Shared receive queues. */

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

/* Datagrams: address handles and multicast. */

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh,
                                     uint8_t port_num)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
                        struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
    return av_refuse_with_minus_one(EOPNOTSUPP);
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
                                uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
    return -av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

/* Changing and extending objects. */

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
                 int access)
{
    errno = EOPNOTSUPP;
    return IBV_REREG_MR_ERR_INPUT; /* the code that leaves the old region valid */
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

/* Sharing kernel objects between processes. Nothing is imported, so there is nothing to release. */

struct ibv_context *ibv_import_device(int cmd_fd)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
    return av_refuse_with_null(EOPNOTSUPP);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
}

/* Inline calls. */

static int refuse_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *mw_bind)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

static int refuse_dealloc_mw(struct ibv_mw *mw)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

static int refuse_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
                                struct ibv_recv_wr **bad_wr)
{
    *bad_wr = wr;
    return av_refuse_with_errno(EOPNOTSUPP);
}

static int refuse_close_xrcd(struct ibv_xrcd *xrcd)
{
    return av_refuse_with_errno(EOPNOTSUPP);
}

/* NOLINTEND(misc-unused-parameters) */

void av_refuse_unchecked_ops(struct verbs_context *context)
{
    context->context.ops.bind_mw = refuse_bind_mw;
    context->context.ops.dealloc_mw = refuse_dealloc_mw;
    context->context.ops.post_srq_recv = refuse_post_srq_recv;
    context->close_xrcd = refuse_close_xrcd;
}
