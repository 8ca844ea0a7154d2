/* The verbs that need more than reliable connections. No call makes an address handle, a shared
 * receive queue or a window, so every such handle is invalid. */
#include "handles.h"

/* The signatures are fixed, and only the adapter's handle matters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

VAPI_ret_t VAPI_modify_hca_attr(VAPI_hca_hndl_t hca, IB_port_t port, VAPI_hca_attr_t *attr,
                                VAPI_hca_attr_mask_t *mask)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_get_special_qp(VAPI_hca_hndl_t hca, IB_port_t port, VAPI_special_qp_t kind,
                               VAPI_qp_init_attr_t *init, VAPI_qp_hndl_t *qp, VAPI_qp_cap_t *cap)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_register_smr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr, VAPI_mr_t *request,
                             VAPI_mr_hndl_t *new_mr, VAPI_mr_t *reply)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_create_addr_hndl(VAPI_hca_hndl_t hca, VAPI_pd_hndl_t pd, VAPI_ud_av_t *address,
                                 VAPI_ud_av_hndl_t *av)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_modify_addr_hndl(VAPI_hca_hndl_t hca, VAPI_ud_av_hndl_t av, VAPI_ud_av_t *address)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_AV_HNDL);
}

VAPI_ret_t VAPI_query_addr_hndl(VAPI_hca_hndl_t hca, VAPI_ud_av_hndl_t av, VAPI_ud_av_t *address)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_AV_HNDL);
}

VAPI_ret_t VAPI_destroy_addr_hndl(VAPI_hca_hndl_t hca, VAPI_ud_av_hndl_t av)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_AV_HNDL);
}

VAPI_ret_t VAPI_create_srq(VAPI_hca_hndl_t hca, VAPI_srq_attr_t *request, VAPI_srq_hndl_t *srq,
                           VAPI_srq_attr_t *reply)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_query_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq, VAPI_srq_attr_t *attr)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
}

VAPI_ret_t VAPI_modify_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq, VAPI_srq_attr_t *attr,
                           VAPI_srq_attr_mask_t mask, u_int32_t *depth)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
}

VAPI_ret_t VAPI_destroy_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
}

VAPI_ret_t VAPI_post_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq, u_int32_t count,
                         VAPI_rr_desc_t *requests, u_int32_t *posted)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
}

VAPI_ret_t VAPI_alloc_mw(VAPI_hca_hndl_t hca, VAPI_pd_hndl_t pd, VAPI_mw_hndl_t *mw,
                         VAPI_rkey_t *rkey)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_query_mw(VAPI_hca_hndl_t hca, VAPI_mw_hndl_t mw, VAPI_rkey_t *rkey,
                         VAPI_pd_hndl_t *pd)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_MW_HNDL);
}

VAPI_ret_t VAPI_bind_mw(VAPI_hca_hndl_t hca, VAPI_mw_hndl_t mw, const VAPI_mw_bind_t *binding,
                        VAPI_qp_hndl_t qp, VAPI_wr_id_t id, VAPI_comp_type_t signalling,
                        VAPI_rkey_t *rkey)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_MW_HNDL);
}

VAPI_ret_t VAPI_dealloc_mw(VAPI_hca_hndl_t hca, VAPI_mw_hndl_t mw)
{
    return av_vapi_refuse(hca, VAPI_EINVAL_MW_HNDL);
}

VAPI_ret_t VAPI_attach_to_multicast(VAPI_hca_hndl_t hca, IB_gid_t gid, VAPI_qp_hndl_t qp,
                                    IB_lid_t lid)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t VAPI_detach_from_multicast(VAPI_hca_hndl_t hca, IB_gid_t gid, VAPI_qp_hndl_t qp,
                                      IB_lid_t lid)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_post_gsi_sr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_sr_desc_t *request,
                             VAPI_pkey_ix_t pkey_index)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_process_local_mad(VAPI_hca_hndl_t hca, IB_port_t port, IB_lid_t source,
                                   EVAPI_proc_mad_opt_t options, const void *request, void *reply)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_k_get_cq_hndl(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_k_cq_hndl_t *token)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_k_get_qp_hndl(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_k_qp_hndl_t *token)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_k_sync_qp_state(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_qp_state_t state)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_alloc_map_devmem(VAPI_hca_hndl_t hca, EVAPI_devmem_type_t type, VAPI_size_t size,
                                  u_int8_t log2_alignment, VAPI_phy_addr_t *physical, void **mapped,
                                  VAPI_devmem_hndl_t *handle)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_query_devmem(VAPI_hca_hndl_t hca, EVAPI_devmem_type_t type,
                              u_int8_t log2_alignment, EVAPI_devmem_info_t *info)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

VAPI_ret_t EVAPI_free_unmap_devmem(VAPI_hca_hndl_t hca, VAPI_devmem_hndl_t handle)
{
    return av_vapi_refuse(hca, VAPI_ENOSYS);
}

/* NOLINTEND(misc-unused-parameters) */
