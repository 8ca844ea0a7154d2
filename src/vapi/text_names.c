/* The names of enumerated values. */
#include <vapi/vapi_common.h>

#define NAME(constant) \
    case constant:     \
        return #constant

static const char unknown[] = "UnKnown";

const char *VAPI_wc_status_sym(VAPI_wc_status_t value)
{
    switch (value) {
        NAME(VAPI_SUCCESS);
        NAME(VAPI_LOC_LEN_ERR);
        NAME(VAPI_LOC_QP_OP_ERR);
        NAME(VAPI_LOC_EE_OP_ERR);
        NAME(VAPI_LOC_PROT_ERR);
        NAME(VAPI_WR_FLUSH_ERR);
        NAME(VAPI_MW_BIND_ERR);
        NAME(VAPI_BAD_RESP_ERR);
        NAME(VAPI_LOC_ACCS_ERR);
        NAME(VAPI_REM_INV_REQ_ERR);
        NAME(VAPI_REM_ACCESS_ERR);
        NAME(VAPI_REM_OP_ERR);
        NAME(VAPI_RETRY_EXC_ERR);
        NAME(VAPI_RNR_RETRY_EXC_ERR);
        NAME(VAPI_LOC_RDD_VIOL_ERR);
        NAME(VAPI_REM_INV_RD_REQ_ERR);
        NAME(VAPI_REM_ABORT_ERR);
        NAME(VAPI_INV_EECN_ERR);
        NAME(VAPI_INV_EEC_STATE_ERR);
        NAME(VAPI_COMP_FATAL_ERR);
        NAME(VAPI_COMP_GENERAL_ERR);
    default:
        return unknown;
    }
}

const char *VAPI_event_record_sym(VAPI_event_record_type_t value)
{
    switch (value) {
        NAME(VAPI_QP_PATH_MIGRATED);
        NAME(VAPI_EEC_PATH_MIGRATED);
        NAME(VAPI_QP_COMM_ESTABLISHED);
        NAME(VAPI_EEC_COMM_ESTABLISHED);
        NAME(VAPI_SEND_QUEUE_DRAINED);
        NAME(VAPI_RECEIVE_QUEUE_DRAINED);
        NAME(VAPI_SRQ_LIMIT_REACHED);
        NAME(VAPI_SRQ_CATASTROPHIC_ERROR);
        NAME(VAPI_CQ_ERROR);
        NAME(VAPI_LOCAL_WQ_INV_REQUEST_ERROR);
        NAME(VAPI_LOCAL_WQ_ACCESS_VIOL_ERROR);
        NAME(VAPI_LOCAL_WQ_CATASTROPHIC_ERROR);
        NAME(VAPI_PATH_MIG_REQ_ERROR);
        NAME(VAPI_LOCAL_EEC_CATASTROPHIC_ERROR);
        NAME(VAPI_LOCAL_CATASTROPHIC_ERROR);
        NAME(VAPI_PORT_ERROR);
        NAME(VAPI_PORT_ACTIVE);
    default:
        return unknown;
    }
}

const char *VAPI_event_syndrome_sym(VAPI_event_syndrome_t value)
{
    switch (value) {
        NAME(VAPI_EV_SYNDROME_NONE);
        NAME(VAPI_CATAS_ERR_FW_INTERNAL);
        NAME(VAPI_CATAS_ERR_EQ_OVERFLOW);
        NAME(VAPI_CATAS_ERR_MISBEHAVED_UAR_PAGE);
        NAME(VAPI_CATAS_ERR_UPLINK_BUS_ERR);
        NAME(VAPI_CATAS_ERR_HCA_DDR_DATA_ERR);
        NAME(VAPI_CATAS_ERR_INTERNAL_PARITY_ERR);
        NAME(VAPI_CATAS_ERR_MASTER_ABORT);
        NAME(VAPI_CATAS_ERR_GO_BIT);
        NAME(VAPI_CATAS_ERR_CMD_TIMEOUT);
        NAME(VAPI_CATAS_ERR_FATAL_CR);
        NAME(VAPI_CATAS_ERR_FATAL_TOKEN);
        NAME(VAPI_CATAS_ERR_GENERAL);
        NAME(VAPI_CQ_ERR_OVERRUN);
        NAME(VAPI_CQ_ERR_ACCESS_VIOL);
    default:
        return unknown;
    }
}

const char *VAPI_cqe_opcode_sym(VAPI_cqe_opcode_t value)
{
    switch (value) {
        NAME(VAPI_CQE_SQ_SEND_DATA);
        NAME(VAPI_CQE_SQ_RDMA_WRITE);
        NAME(VAPI_CQE_SQ_RDMA_READ);
        NAME(VAPI_CQE_SQ_COMP_SWAP);
        NAME(VAPI_CQE_SQ_FETCH_ADD);
        NAME(VAPI_CQE_SQ_BIND_MRW);
        NAME(VAPI_CQE_RQ_SEND_DATA);
        NAME(VAPI_CQE_RQ_RDMA_WITH_IMM);
        NAME(VAPI_CQE_INVAL_OPCODE);
    default:
        return unknown;
    }
}

const char *VAPI_wr_opcode_sym(VAPI_wr_opcode_t value)
{
    switch (value) {
        NAME(VAPI_RDMA_WRITE);
        NAME(VAPI_RDMA_WRITE_WITH_IMM);
        NAME(VAPI_SEND);
        NAME(VAPI_SEND_WITH_IMM);
        NAME(VAPI_RDMA_READ);
        NAME(VAPI_ATOMIC_CMP_AND_SWP);
        NAME(VAPI_ATOMIC_FETCH_AND_ADD);
        NAME(VAPI_RECEIVE);
    default:
        return unknown;
    }
}

const char *VAPI_qp_state_sym(VAPI_qp_state_t value)
{
    switch (value) {
        NAME(VAPI_RESET);
        NAME(VAPI_INIT);
        NAME(VAPI_RTR);
        NAME(VAPI_RTS);
        NAME(VAPI_SQD);
        NAME(VAPI_SQE);
        NAME(VAPI_ERR);
    default:
        return unknown;
    }
}

const char *VAPI_atomic_cap_sym(VAPI_atomic_cap_t value)
{
    switch (value) {
        NAME(VAPI_ATOMIC_CAP_NONE);
        NAME(VAPI_ATOMIC_CAP_HCA);
        NAME(VAPI_ATOMIC_CAP_GLOB);
    default:
        return unknown;
    }
}

const char *VAPI_sig_type_sym(VAPI_sig_type_t value)
{
    switch (value) {
        NAME(VAPI_SIGNAL_ALL_WR);
        NAME(VAPI_SIGNAL_REQ_WR);
    default:
        return unknown;
    }
}

const char *VAPI_ts_type_sym(VAPI_ts_type_t value)
{
    switch (value) {
        NAME(VAPI_TS_RC);
        NAME(VAPI_TS_RD);
        NAME(VAPI_TS_UC);
        NAME(VAPI_TS_UD);
        NAME(VAPI_TS_RAW);
    default:
        return unknown;
    }
}

const char *VAPI_mig_state_sym(VAPI_mig_state_t value)
{
    switch (value) {
        NAME(VAPI_MIGRATED);
        NAME(VAPI_REARM);
        NAME(VAPI_ARMED);
    default:
        return unknown;
    }
}

const char *VAPI_special_qp_sym(VAPI_special_qp_t value)
{
    switch (value) {
        NAME(VAPI_REGULAR_QP);
        NAME(VAPI_SMI_QP);
        NAME(VAPI_GSI_QP);
        NAME(VAPI_RAW_IPV6_QP);
        NAME(VAPI_RAW_ETY_QP);
    default:
        return unknown;
    }
}

const char *VAPI_mrw_type_sym(VAPI_mrw_type_t value)
{
    switch (value) {
        NAME(VAPI_MR);
        NAME(VAPI_MW);
        NAME(VAPI_MPR);
        NAME(VAPI_MSHAR);
    default:
        return unknown;
    }
}

const char *VAPI_remote_node_addr_sym(VAPI_remote_node_addr_type_t value)
{
    switch (value) {
        NAME(VAPI_RNA_RD);
        NAME(VAPI_RNA_UD);
        NAME(VAPI_RNA_RAW_ETY);
        NAME(VAPI_RNA_RAW_IPV6);
    default:
        return unknown;
    }
}

const char *VAPI_comp_type_sym(VAPI_comp_type_t value)
{
    switch (value) {
        NAME(VAPI_SIGNALED);
        NAME(VAPI_UNSIGNALED);
    default:
        return unknown;
    }
}

const char *VAPI_cq_notif_sym(VAPI_cq_notif_type_t value)
{
    switch (value) {
        NAME(VAPI_NOTIF_NONE);
        NAME(VAPI_SOLIC_COMP);
        NAME(VAPI_NEXT_COMP);
    default:
        return unknown;
    }
}
