/* What only real devices can do. On ours each call fails as its manual page says; the system's
 * library would take our objects for its own and crash. */
#include "backend_rdma/rdma.h"
#include "backend_rdma/watch.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

#include <infiniband/verbs.h>
#include <sys/stat.h>

/* Features of other hardware. */

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
                                uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_resolve_eth_l2_from_gid, context, attr, eth_mac, vid);
    return -av_refuse_with_errno(EOPNOTSUPP);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_reg_dmabuf_mr, pd, offset, length, iova, fd, access);
    return av_refuse_with_null(EOPNOTSUPP);
}

static const char no_ece[] = "this device has no ECE; librdmacm always asks, and does without";

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    if (av_is_real(qp->context))
        return AV_SYSTEM(ibv_query_ece, qp, ece);
    return av_refuse_with_errno(AV_WHY(EOPNOTSUPP, "%s", no_ece));
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
    if (av_is_real(qp->context))
        return AV_SYSTEM(ibv_set_ece, qp, ece);
    return av_refuse_with_errno(AV_WHY(EOPNOTSUPP, "%s", no_ece));
}

/* Sharing kernel objects between processes. Ours imports nothing, and so releases nothing. */

static bool is_kernels_file(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode);
}

struct ibv_context *ibv_import_device(int cmd_fd)
{
    if (is_kernels_file(cmd_fd) && av_rdma_is_in_use())
        return av_real_watch(AV_SYSTEM(ibv_import_device, cmd_fd));
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_import_pd, context, pd_handle);
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_import_mr, pd, mr_handle);
    return av_refuse_with_null(EOPNOTSUPP);
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_import_dm, context, dm_handle);
    return av_refuse_with_null(EOPNOTSUPP);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
    if (av_is_real(pd->context))
        AV_SYSTEM(ibv_unimport_pd, pd);
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
    if (av_is_real(mr->context))
        AV_SYSTEM(ibv_unimport_mr, mr);
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
    if (dm && av_is_real(dm->context))
        AV_SYSTEM(ibv_unimport_dm, dm);
}
