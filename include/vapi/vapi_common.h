/* Values of VAPI as text. */
#ifndef H_VAPI_COMMON_H
#define H_VAPI_COMMON_H

#include "vapi_types.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A description, and the constant's name; "VAPI_UNKNOWN_ERROR" for any other value. */
const char *VAPI_strerror(VAPI_ret_t result);
const char *VAPI_strerror_sym(VAPI_ret_t result);

/* The constant's name; "UnKnown" for any other value. */
const char *VAPI_wc_status_sym(VAPI_wc_status_t value);
const char *VAPI_event_record_sym(VAPI_event_record_type_t value);
const char *VAPI_event_syndrome_sym(VAPI_event_syndrome_t value);
const char *VAPI_cqe_opcode_sym(VAPI_cqe_opcode_t value);
const char *VAPI_wr_opcode_sym(VAPI_wr_opcode_t value);
const char *VAPI_qp_state_sym(VAPI_qp_state_t value);
const char *VAPI_atomic_cap_sym(VAPI_atomic_cap_t value);
const char *VAPI_sig_type_sym(VAPI_sig_type_t value);
const char *VAPI_ts_type_sym(VAPI_ts_type_t value);
const char *VAPI_mig_state_sym(VAPI_mig_state_t value);
const char *VAPI_special_qp_sym(VAPI_special_qp_t value);
const char *VAPI_mrw_type_sym(VAPI_mrw_type_t value);
const char *VAPI_remote_node_addr_sym(VAPI_remote_node_addr_type_t value);
const char *VAPI_comp_type_sym(VAPI_comp_type_t value);
const char *VAPI_cq_notif_sym(VAPI_cq_notif_type_t value);

/* Fill `buffer` with the names of the bits set, less their common prefix, each followed by a plus
 * sign, and return it. The text ends before the first name that would not fit in `size` bytes. */
const char *VAPI_hca_cap_sym(char *buffer, int size, u_int32_t mask);
const char *VAPI_hca_attr_mask_sym(char *buffer, int size, u_int32_t mask);
const char *VAPI_qp_attr_mask_sym(char *buffer, int size, u_int32_t mask);
const char *VAPI_mrw_acl_mask_sym(char *buffer, int size, u_int32_t mask);
const char *VAPI_mr_change_mask_sym(char *buffer, int size, u_int32_t mask);
const char *VAPI_rdma_atom_acl_mask_sym(char *buffer, int size, u_int32_t mask);

#ifdef __cplusplus
}
#endif

#define VAPI_RET_PRINT(result)                                                         \
    {                                                                                  \
        fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, VAPI_strerror_sym(result)); \
    }

/* Both test the caller's variable `ret`. */
#define VAPI_CHECK      \
    if (ret != VAPI_OK) \
    VAPI_RET_PRINT(ret)
#define VAPI_CHECK_RET       \
    if (ret != VAPI_OK) {    \
        VAPI_RET_PRINT(ret); \
        return ret;          \
    }

#endif
