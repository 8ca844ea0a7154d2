/* The names of the bits in a mask. */
#include <vapi/vapi_common.h>

struct bit {
    u_int32_t value;
    const char *name; /* NULL ends a table */
};

#define BIT(constant)       \
    {                       \
        constant, #constant \
    }

static const char *spell(char *buffer, int size, u_int32_t mask, const char *prefix,
                         const struct bit *bits)
{
    if (!buffer || size <= 0)
        return "";

    size_t used = 0;
    for (const struct bit *bit = bits; bit->name; bit++) {
        if (!(mask & bit->value))
            continue;
        const char *name = bit->name + strlen(prefix);
        size_t length = strlen(name);
        if (used + length + sizeof "+" > (size_t)size)
            break;
        used += (size_t)snprintf(buffer + used, (size_t)size - used, "%s+", name);
    }
    buffer[used] = '\0';
    return buffer;
}

const char *VAPI_hca_cap_sym(char *buffer, int size, u_int32_t mask)
{
    static const struct bit bits[] = {
        BIT(VAPI_RESIZE_OUS_WQE_CAP),     BIT(VAPI_BAD_PKEY_COUNT_CAP),
        BIT(VAPI_BAD_QKEY_COUNT_CAP),     BIT(VAPI_RAW_MULTI_CAP),
        BIT(VAPI_AUTO_PATH_MIG_CAP),      BIT(VAPI_CHANGE_PHY_PORT_CAP),
        BIT(VAPI_UD_AV_PORT_ENFORCE_CAP), BIT(VAPI_CURR_QP_STATE_MOD_CAP),
        BIT(VAPI_SHUTDOWN_PORT_CAP),      BIT(VAPI_INIT_TYPE_CAP),
        BIT(VAPI_PORT_ACTIVE_EV_CAP),     BIT(VAPI_SYS_IMG_GUID_CAP),
        BIT(VAPI_RC_RNR_NAK_GEN_CAP),     {0},
    };
    return spell(buffer, size, mask, "VAPI_", bits);
}

const char *VAPI_hca_attr_mask_sym(char *buffer, int size, u_int32_t mask)
{
    static const struct bit bits[] = {
        BIT(HCA_ATTR_IS_SM),
        BIT(HCA_ATTR_IS_SNMP_TUN_SUP),
        BIT(HCA_ATTR_IS_DEV_MGT_SUP),
        BIT(HCA_ATTR_IS_VENDOR_CLS_SUP),
        {0},
    };
    return spell(buffer, size, mask, "HCA_ATTR_", bits);
}

const char *VAPI_qp_attr_mask_sym(char *buffer, int size, u_int32_t mask)
{
    static const struct bit bits[] = {
        BIT(QP_ATTR_QP_STATE),
        BIT(QP_ATTR_EN_SQD_ASYN_NOTIF),
        BIT(QP_ATTR_QP_NUM),
        BIT(QP_ATTR_REMOTE_ATOMIC_FLAGS),
        BIT(QP_ATTR_PKEY_IX),
        BIT(QP_ATTR_PORT),
        BIT(QP_ATTR_QKEY),
        BIT(QP_ATTR_AV),
        BIT(QP_ATTR_PATH_MTU),
        BIT(QP_ATTR_TIMEOUT),
        BIT(QP_ATTR_RETRY_COUNT),
        BIT(QP_ATTR_RNR_RETRY),
        BIT(QP_ATTR_RQ_PSN),
        BIT(QP_ATTR_QP_OUS_RD_ATOM),
        BIT(QP_ATTR_ALT_PATH),
        BIT(QP_ATTR_RSRV_1),
        BIT(QP_ATTR_RSRV_2),
        BIT(QP_ATTR_RSRV_3),
        BIT(QP_ATTR_RSRV_4),
        BIT(QP_ATTR_RSRV_5),
        BIT(QP_ATTR_RSRV_6),
        BIT(QP_ATTR_MIN_RNR_TIMER),
        BIT(QP_ATTR_SQ_PSN),
        BIT(QP_ATTR_OUS_DST_RD_ATOM),
        BIT(QP_ATTR_PATH_MIG_STATE),
        BIT(QP_ATTR_CAP),
        BIT(QP_ATTR_DEST_QP_NUM),
        BIT(QP_ATTR_SCHED_QUEUE),
        {0},
    };
    return spell(buffer, size, mask, "QP_ATTR_", bits);
}

const char *VAPI_mrw_acl_mask_sym(char *buffer, int size, u_int32_t mask)
{
    static const struct bit bits[] = {
        BIT(VAPI_EN_LOCAL_WRITE), BIT(VAPI_EN_REMOTE_WRITE), BIT(VAPI_EN_REMOTE_READ),
        BIT(VAPI_EN_REMOTE_ATOM), BIT(VAPI_EN_MEMREG_BIND),  {0},
    };
    return spell(buffer, size, mask, "VAPI_EN_", bits);
}

const char *VAPI_mr_change_mask_sym(char *buffer, int size, u_int32_t mask)
{
    static const struct bit bits[] = {
        BIT(VAPI_MR_CHANGE_TRANS),
        BIT(VAPI_MR_CHANGE_PD),
        BIT(VAPI_MR_CHANGE_ACL),
        {0},
    };
    return spell(buffer, size, mask, "VAPI_MR_CHANGE_", bits);
}

const char *VAPI_rdma_atom_acl_mask_sym(char *buffer, int size, u_int32_t mask)
{
    static const struct bit bits[] = {
        BIT(VAPI_EN_REM_WRITE),
        BIT(VAPI_EN_REM_READ),
        BIT(VAPI_EN_REM_ATOMIC_OP),
        {0},
    };
    return spell(buffer, size, mask, "VAPI_EN_REM_", bits);
}
