/* The results of verbs, as text. */
#include <vapi/vapi_common.h>

struct result_text {
    VAPI_ret_t result;
    const char *name;
    const char *description;
};

#define RESULT(constant, description)    \
    {                                    \
        constant, #constant, description \
    }

static const struct result_text texts[] = {
    RESULT(VAPI_OK, "Success"),
    RESULT(VAPI_EGEN, "General error"),
    RESULT(VAPI_EFATAL, "Fatal error"),
    RESULT(VAPI_EAGAIN, "Out of resources for now"),
    RESULT(VAPI_ENOMEM, "Out of memory"),
    RESULT(VAPI_EBUSY, "Still in use"),
    RESULT(VAPI_ETIMEOUT, "Timed out"),
    RESULT(VAPI_EINTR, "Interrupted by a signal"),
    RESULT(VAPI_EPERM, "Not permitted"),
    RESULT(VAPI_ENOSYS, "Not supported"),
    RESULT(VAPI_ESYSCALL, "A system call failed"),
    RESULT(VAPI_EINVAL_PARAM, "Invalid parameter"),
    RESULT(VAPI_EINVAL_HCA_HNDL, "Invalid adapter handle"),
    RESULT(VAPI_EINVAL_HCA_ID, "No adapter of that name"),
    RESULT(VAPI_EINVAL_COUNTER, "Invalid counter"),
    RESULT(VAPI_EINVAL_COUNT_VAL, "Invalid counter value"),
    RESULT(VAPI_EINVAL_PD_HNDL, "Invalid protection domain handle"),
    RESULT(VAPI_EINVAL_RD_UNSUPPORTED, "Reliable datagrams are not supported"),
    RESULT(VAPI_EINVAL_RDD_HNDL, "Invalid reliable datagram domain handle"),
    RESULT(VAPI_EINVAL_AV_HNDL, "Invalid address handle"),
    RESULT(VAPI_E2BIG_WR_NUM, "Too many work requests"),
    RESULT(VAPI_E2BIG_SG_NUM, "Too many scatter entries"),
    RESULT(VAPI_EINVAL_SERVICE_TYPE, "Invalid or unsupported service type"),
    RESULT(VAPI_ENOSYS_ATTR, "Attribute not allowed in this state change"),
    RESULT(VAPI_EINVAL_ATTR, "Attribute missing or invalid"),
    RESULT(VAPI_ENOSYS_ATOMIC, "Atomic operations are not supported"),
    RESULT(VAPI_EINVAL_PKEY_IX, "Invalid P_Key index"),
    RESULT(VAPI_EINVAL_PKEY_TBL_ENTRY, "Invalid P_Key table entry"),
    RESULT(VAPI_EINVAL_QP_HNDL, "Invalid queue pair handle"),
    RESULT(VAPI_EINVAL_QP_STATE, "Wrong queue pair state"),
    RESULT(VAPI_EINVAL_SRQ_HNDL, "Invalid shared receive queue handle"),
    RESULT(VAPI_ESRQ, "The shared receive queue has failed"),
    RESULT(VAPI_EINVAL_EEC_HNDL, "Invalid end-to-end context handle"),
    RESULT(VAPI_EINVAL_MIG_STATE, "Invalid path migration state"),
    RESULT(VAPI_EINVAL_MTU, "Invalid MTU"),
    RESULT(VAPI_EINVAL_PORT, "Invalid port number"),
    RESULT(VAPI_EINVAL_RNR_NAK_TIMER, "Invalid RNR NAK timer"),
    RESULT(VAPI_EINVAL_LOCAL_ACK_TIMEOUT, "Invalid acknowledgement timeout"),
    RESULT(VAPI_E2BIG_RAW_DGRAM_NUM, "Too many raw datagram queue pairs"),
    RESULT(VAPI_EINVAL_QP_TYPE, "Invalid queue pair type"),
    RESULT(VAPI_ENOSYS_RAW, "Raw datagrams are not supported"),
    RESULT(VAPI_EINVAL_CQ_HNDL, "Invalid completion queue handle"),
    RESULT(VAPI_E2BIG_CQ_NUM, "Number of completion entries out of range"),
    RESULT(VAPI_CQ_EMPTY, "The completion queue is empty"),
    RESULT(VAPI_EINVAL_VA, "Invalid virtual address"),
    RESULT(VAPI_EINVAL_LEN, "Invalid length"),
    RESULT(VAPI_EINVAL_ACL, "Invalid access rights"),
    RESULT(VAPI_EINVAL_PADDR, "Invalid physical address"),
    RESULT(VAPI_EINVAL_OFST, "Invalid offset"),
    RESULT(VAPI_EINVAL_MR_HNDL, "Invalid memory region handle"),
    RESULT(VAPI_EINVAL_MW_HNDL, "Invalid memory window handle"),
    RESULT(VAPI_EINVAL_OP, "Invalid operation"),
    RESULT(VAPI_EINVAL_NOTIF_TYPE, "Invalid notification type"),
    RESULT(VAPI_EINVAL_SG_FMT, "Invalid scatter list"),
    RESULT(VAPI_EINVAL_SG_NUM, "Scatter list too long"),
    RESULT(VAPI_E2BIG_MCG_SIZE, "The multicast group is full"),
    RESULT(VAPI_EINVAL_MCG_GID, "Invalid multicast GID"),
    RESULT(VAPI_EOL, "End of list"),
    RESULT(VAPI_ERROR_MAX, "Marks the end of the errors"),
    RESULT(VAPI_ERROR_DUMMY_CODE, "Placeholder, not an error"),
};

static const struct result_text *text_of(VAPI_ret_t result)
{
    static const struct result_text unknown = {0, "VAPI_UNKNOWN_ERROR", "VAPI_UNKNOWN_ERROR"};

    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++)
        if (texts[i].result == result)
            return &texts[i];
    return &unknown;
}

const char *VAPI_strerror(VAPI_ret_t result)
{
    return text_of(result)->description;
}

const char *VAPI_strerror_sym(VAPI_ret_t result)
{
    return text_of(result)->name;
}
