/* The verbs for what libibverbs gives no way to: an adapter's management, kernel modules, and
 * on-card memory that has a bus address and can be mapped. */
#include "handles.h"

/* The signatures are fixed, and only the adapter's handle matters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

VAPI_ret_t VAPI_modify_hca_attr(VAPI_hca_hndl_t hca, IB_port_t port, VAPI_hca_attr_t *attr,
                                VAPI_hca_attr_mask_t *mask)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t VAPI_get_special_qp(VAPI_hca_hndl_t hca, IB_port_t port, VAPI_special_qp_t kind,
                               VAPI_qp_init_attr_t *init, VAPI_qp_hndl_t *qp, VAPI_qp_cap_t *cap)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_post_gsi_sr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_sr_desc_t *request,
                             VAPI_pkey_ix_t pkey_index)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_process_local_mad(VAPI_hca_hndl_t hca, IB_port_t port, IB_lid_t source,
                                   EVAPI_proc_mad_opt_t options, const void *request, void *reply)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_k_get_cq_hndl(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_k_cq_hndl_t *token)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_k_get_qp_hndl(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_k_qp_hndl_t *token)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_k_sync_qp_state(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_qp_state_t state)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_alloc_map_devmem(VAPI_hca_hndl_t hca, EVAPI_devmem_type_t type, VAPI_size_t size,
                                  u_int8_t log2_alignment, VAPI_phy_addr_t *physical, void **mapped,
                                  VAPI_devmem_hndl_t *handle)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_query_devmem(VAPI_hca_hndl_t hca, EVAPI_devmem_type_t type,
                              u_int8_t log2_alignment, EVAPI_devmem_info_t *info)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

VAPI_ret_t EVAPI_free_unmap_devmem(VAPI_hca_hndl_t hca, VAPI_devmem_hndl_t handle)
{
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_ENOSYS));
}

/* NOLINTEND(misc-unused-parameters) */
