/* The calls that only have their handle checked. */
#include "check/next.h"
#include "check/objects.h"

#undef ibv_query_port

/* `handle` is the parameter to check, and the last arguments are the call's. */
#define GUARDED(result, name, parameters, handle, failure, ...)                       \
    result name parameters;                                                           \
    result name parameters                                                            \
    {                                                                                 \
        return AV_ANY_IS_STALE(#name, handle) ? failure : AV_NEXT(name)(__VA_ARGS__); \
    }

/* NOLINTBEGIN(readability-redundant-declaration): older headers lack some */
/* clang-format off */
GUARDED(int, ibv_query_device, (struct ibv_context *context, struct ibv_device_attr *device_attr),
        context, EINVAL, context, device_attr)
GUARDED(int, ibv_query_port,
        (struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr),
        context, EINVAL, context, port_num, port_attr)
GUARDED(int, ibv_query_port_speed,
        (struct ibv_context *context, uint32_t port_num, uint64_t *port_speed),
        context, EINVAL, context, port_num, port_speed)
GUARDED(int, ibv_query_gid,
        (struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid),
        context, -1, context, port_num, index, gid)
GUARDED(int, _ibv_query_gid_ex,
        (struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
         struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size),
        context, EINVAL, context, port_num, gid_index, entry, flags, entry_size)
GUARDED(ssize_t, _ibv_query_gid_table,
        (struct ibv_context *context, struct ibv_gid_entry *entries, size_t max_entries,
         uint32_t flags, size_t entry_size),
        context, -EINVAL, context, entries, max_entries, flags, entry_size)
GUARDED(int, ibv_query_pkey,
        (struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey),
        context, -1, context, port_num, index, pkey)
GUARDED(int, ibv_get_pkey_index, (struct ibv_context *context, uint8_t port_num, __be16 pkey),
        context, -1, context, port_num, pkey)
GUARDED(int, ibv_init_ah_from_wc,
        (struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc, struct ibv_grh *grh,
         struct ibv_ah_attr *ah_attr),
        context, -1, context, port_num, wc, grh, ah_attr)
GUARDED(int, ibv_resolve_eth_l2_from_gid,
        (struct ibv_context *context, struct ibv_ah_attr *attr, uint8_t eth_mac[ETHERNET_LL_SIZE],
         uint16_t *vid),
        context, -EINVAL, context, attr, eth_mac, vid)
GUARDED(struct ibv_pd *, ibv_import_pd, (struct ibv_context *context, uint32_t pd_handle),
        context, NULL, context, pd_handle)
GUARDED(struct ibv_dm *, ibv_import_dm, (struct ibv_context *context, uint32_t dm_handle),
        context, NULL, context, dm_handle)
GUARDED(struct ibv_mr *, ibv_import_mr, (struct ibv_pd *pd, uint32_t mr_handle),
        pd, NULL, pd, mr_handle)
GUARDED(int, ibv_query_srq, (struct ibv_srq *srq, struct ibv_srq_attr *srq_attr),
        srq, EINVAL, srq, srq_attr)
GUARDED(struct ibv_qp_ex *, ibv_qp_to_qp_ex, (struct ibv_qp *qp), qp, NULL, qp)
GUARDED(int, ibv_query_qp_data_in_order, (struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags),
        qp, 0, qp, op, flags)
GUARDED(int, ibv_attach_mcast, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid),
        qp, EINVAL, qp, gid, lid)
GUARDED(int, ibv_detach_mcast, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid),
        qp, EINVAL, qp, gid, lid)
GUARDED(int, ibv_query_ece, (struct ibv_qp *qp, struct ibv_ece *ece), qp, EINVAL, qp, ece)
GUARDED(int, ibv_set_ece, (struct ibv_qp *qp, struct ibv_ece *ece), qp, EINVAL, qp, ece)
/* clang-format on */
/* NOLINTEND(readability-redundant-declaration) */
