/* The values that a QP's attributes may have. */
#include "core/explain.h"
#include "core/region.h"

static int check_ranges(const struct ibv_qp_attr *attr, unsigned mask)
{
    enum {
        MOST_RETRIES = 7,
        LONGEST_TIMER = 31
    };
    /* Fields that the mask does not name may be uninitialised, and are not read. */
#define RANGE(bit, field, least, most)                                         \
    {                                                                          \
#field " (" #bit ")", mask &(bit) ? attr->field : (least), least, most \
    }
    const struct {
        const char *name;
        int64_t value, least, most;
    } ranges[] = {
        RANGE(IBV_QP_PKEY_INDEX, pkey_index, 0, 0),
        RANGE(IBV_QP_PORT, port_num, AV_PORT_NUMBER, AV_PORT_NUMBER),
        RANGE(IBV_QP_AV, ah_attr.port_num, 0, AV_PORT_NUMBER),
        RANGE(IBV_QP_PATH_MTU, path_mtu, IBV_MTU_256, IBV_MTU_4096),
        RANGE(IBV_QP_TIMEOUT, timeout, 0, LONGEST_TIMER),
        RANGE(IBV_QP_RETRY_CNT, retry_cnt, 0, MOST_RETRIES),
        RANGE(IBV_QP_RNR_RETRY, rnr_retry, 0, MOST_RETRIES),
        RANGE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer, 0, LONGEST_TIMER),
        RANGE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic, 0, AV_MAX_RD_ATOMIC),
        RANGE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0, AV_MAX_RD_ATOMIC),
        RANGE(IBV_QP_DEST_QPN, dest_qp_num, 0, AV_PSN_MASK),
    };
#undef RANGE
    int error = 0;
    for (size_t i = 0; !error && i < sizeof ranges / sizeof *ranges; i++)
        error = av_check_range(ranges[i].name, ranges[i].value, ranges[i].least, ranges[i].most);
    if (!error && (mask & IBV_QP_AV) && attr->ah_attr.is_global)
        error = av_check_range("ah_attr.grh.sgid_index (IBV_QP_AV)", attr->ah_attr.grh.sgid_index,
                               0, 0);
    return error;
}

static int check_mtu(const struct av_qp *qp, enum ibv_mtu wanted)
{
    const struct av_node *node = qp->endpoint->node;
    if (wanted <= av_node_mtu(node))
        return 0;
    const uint32_t allowed = av_mtu_bytes((uint8_t)av_node_mtu(node));
    av_warn("QP %#x can't have a path MTU of %u: the MTU of %s allows %u, which is the port's "
            "active_mtu",
            qp->verbs.qp_num, av_mtu_bytes((uint8_t)wanted), node->host.interface, allowed);
    return AV_BECAUSE(EINVAL, "path_mtu is %u bytes, and the port's active_mtu is %u",
                      av_mtu_bytes((uint8_t)wanted), allowed);
}

int av_qp_check_values(const struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    if (mask & IBV_QP_CUR_STATE && attr->cur_qp_state != qp->state)
        return AV_BECAUSE(EINVAL, "cur_qp_state says %s", av_state_name(attr->cur_qp_state));
    if (mask & IBV_QP_ACCESS_FLAGS && attr->qp_access_flags & ~(unsigned)AV_ACCESS_FLAGS)
        return AV_BECAUSE(EINVAL, "qp_access_flags has the unknown bits %#x",
                          attr->qp_access_flags & ~(unsigned)AV_ACCESS_FLAGS);
    int error = check_ranges(attr, mask);
    if (!error && mask & IBV_QP_PATH_MTU)
        error = check_mtu(qp, attr->path_mtu);
    if (!error && (mask & IBV_QP_ALT_PATH ||
                   (mask & IBV_QP_PATH_MIG_STATE && attr->path_mig_state != IBV_MIG_MIGRATED)))
        return AV_BECAUSE(EOPNOTSUPP, "this device has no alternate paths to migrate to");
    return error;
}
