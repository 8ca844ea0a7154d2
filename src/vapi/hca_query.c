/* What an adapter and its ports say about themselves. */
#include "hca.h"
#include "result.h"
#include "roce.h"

#include <endian.h>

/* The device's abilities that VAPI reaches as well. Both APIs give them the same bits. */
enum {
    REACHABLE_FLAGS = VAPI_BAD_PKEY_COUNT_CAP | VAPI_BAD_QKEY_COUNT_CAP | VAPI_PORT_ACTIVE_EV_CAP |
                      VAPI_SYS_IMG_GUID_CAP | VAPI_RC_RNR_NAK_GEN_CAP | VAPI_UD_AV_PORT_ENFORCE_CAP
};

/* "1.2.3" is 0x100020003. */
static uint64_t firmware_number(const char *text)
{
    uint64_t number = 0;

    for (int shift = 32; shift >= 0; shift -= 16) {
        char *end;
        number |= (uint64_t)(uint16_t)strtoul(text, &end, 10) << shift;
        text = *end == '.' ? end + 1 : "";
    }
    return number;
}

static uint8_t saturated_byte(int value)
{
    return (uint8_t)av_vapi_min((uint32_t)value, UINT8_MAX);
}

/* What is left 0 is what this library does not offer, whatever the device has. */
static void describe_limits(const struct ibv_device_attr *limits, VAPI_hca_cap_t *cap)
{
    *cap = (VAPI_hca_cap_t){
        .max_num_qp = (uint32_t)limits->max_qp,
        .max_qp_ous_wr = (uint32_t)limits->max_qp_wr,
        .flags = limits->device_cap_flags & REACHABLE_FLAGS,
        .max_num_sg_ent = (uint32_t)limits->max_sge,
        .max_num_cq = (uint32_t)limits->max_cq,
        .max_num_ent_cq = (uint32_t)limits->max_cqe,
        .max_num_mr = (uint32_t)limits->max_mr,
        .max_mr_size = limits->max_mr_size,
        .max_pd_num = (uint32_t)limits->max_pd,
        .page_size_cap = (uint32_t)(limits->page_size_cap & -limits->page_size_cap), /* the least */
        .phys_port_num = limits->phys_port_cnt,
        .max_pkeys = limits->max_pkeys,
        .local_ca_ack_delay = limits->local_ca_ack_delay,
        .max_qp_ous_rd_atom = saturated_byte(limits->max_qp_rd_atom),
        .max_res_rd_atom = saturated_byte(limits->max_res_rd_atom),
        .max_qp_init_rd_atom = saturated_byte(limits->max_qp_init_rd_atom),
        .atomic_cap = (VAPI_atomic_cap_t)limits->atomic_cap,
        .max_mw_num = (uint32_t)limits->max_mw,
        .max_mcast_grp_num = (uint32_t)limits->max_mcast_grp,
        .max_mcast_qp_attach_num = (uint32_t)limits->max_mcast_qp_attach,
        .max_total_mcast_qp_attach_num = (uint32_t)limits->max_total_mcast_qp_attach,
        .max_ah_num = (uint32_t)limits->max_ah,
        .max_num_fmr = (uint32_t)limits->max_mr, /* a mapped FMR is a region */
        .max_num_map_per_fmr = UINT32_MAX,
        .max_num_srq = (uint32_t)limits->max_srq,
        .max_wqe_per_srq = (uint32_t)limits->max_srq_wr,
        .max_srq_sentries = (uint32_t)limits->max_srq_sge,
        .srq_resize_supported = (limits->device_cap_flags & IBV_DEVICE_SRQ_RESIZE) != 0,
    };
    memcpy(cap->node_guid, &limits->node_guid, sizeof cap->node_guid);
}

static VAPI_ret_t query_cap(const struct vapi_hca *hca, VAPI_hca_vendor_t *vendor,
                            VAPI_hca_cap_t *cap)
{
    if (!vendor || !cap)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "vendor or cap is NULL");

    *vendor = (VAPI_hca_vendor_t){
        .vendor_id = hca->limits.vendor_id,
        .vendor_part_id = hca->limits.vendor_part_id,
        .hw_ver = hca->limits.hw_ver,
        .fw_ver = firmware_number(hca->limits.fw_ver),
    };
    describe_limits(&hca->limits, cap);
    return VAPI_OK;
}

VAPI_ret_t av_vapi_query_port(const struct vapi_hca *hca, IB_port_t port,
                              struct ibv_port_attr *attr)
{
    if (port < 1 || port > hca->limits.phys_port_cnt)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PORT, "the port is %u, and must be from 1 to %u", port,
                               hca->limits.phys_port_cnt);

    int error = ibv_query_port(hca->context, port, attr);
    if (error || attr->link_layer != IBV_LINK_LAYER_ETHERNET)
        return av_vapi_result(error);

    const struct anyverbs_roce_port *roce = av_vapi_roce_port(hca, port);
    if (roce) {
        attr->lid = roce->lid;
        attr->gid_tbl_len = 1;
    }
    attr->max_mtu = attr->active_mtu; /* VAPI has only the one, and sizes datagrams by it */
    return VAPI_OK;
}

static VAPI_ret_t query_port(const struct vapi_hca *hca, IB_port_t port,
                             VAPI_hca_port_t *properties)
{
    struct ibv_port_attr attr;
    VAPI_ret_t result = properties ? av_vapi_query_port(hca, port, &attr)
                                   : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "properties is NULL");

    if (result != VAPI_OK)
        return result;
    *properties = (VAPI_hca_port_t){
        .max_mtu = attr.max_mtu,
        .max_msg_sz = attr.max_msg_sz,
        .lid = attr.lid,
        .lmc = attr.lmc,
        .state = (IB_port_state_t)av_vapi_min(attr.state, PORT_ACTIVE),
        .capability_mask = attr.port_cap_flags,
        .max_vl_num = attr.max_vl_num,
        .bad_pkey_counter = attr.bad_pkey_cntr,
        .qkey_viol_counter = attr.qkey_viol_cntr,
        .sm_lid = attr.sm_lid,
        .sm_sl = attr.sm_sl,
        .pkey_tbl_len = attr.pkey_tbl_len,
        .gid_tbl_len = (uint16_t)attr.gid_tbl_len,
        .subnet_timeout = attr.subnet_timeout,
        .initTypeReply = attr.init_type_reply,
    };
    return VAPI_OK;
}

static VAPI_ret_t check_room(uint16_t length, uint16_t room, uint16_t *count, const void *table)
{
    if (!count)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "count is NULL");
    *count = length;
    if (length > room)
        return AV_VAPI_BECAUSE(VAPI_EAGAIN, "the table has %u entries, and there is room for %u",
                               (unsigned)length, (unsigned)room);
    return length && !table ? VAPI_EINVAL_PARAM : VAPI_OK;
}

static VAPI_ret_t query_gids(const struct vapi_hca *hca, IB_port_t port, uint16_t room,
                             uint16_t *count, IB_gid_t *table)
{
    VAPI_hca_port_t properties;
    VAPI_ret_t result = query_port(hca, port, &properties);

    if (result == VAPI_OK)
        result = check_room(properties.gid_tbl_len, room, count, table);
    if (result != VAPI_OK)
        return result;

    const struct anyverbs_roce_port *roce = av_vapi_roce_port(hca, port);
    for (int i = 0; i < *count; i++) {
        union ibv_gid gid;
        if (ibv_query_gid(hca->context, port, roce ? roce->gid_index : i, &gid))
            return av_vapi_failure();
        memcpy(table[i], gid.raw, sizeof gid.raw);
    }
    return VAPI_OK;
}

static VAPI_ret_t query_pkeys(const struct vapi_hca *hca, IB_port_t port, uint16_t room,
                              uint16_t *count, VAPI_pkey_t *table)
{
    VAPI_hca_port_t properties;
    VAPI_ret_t result = query_port(hca, port, &properties);

    if (result == VAPI_OK)
        result = check_room(properties.pkey_tbl_len, room, count, table);
    if (result != VAPI_OK)
        return result;
    for (int i = 0; i < *count; i++) {
        __be16 pkey;
        if (ibv_query_pkey(hca->context, port, i, &pkey))
            return av_vapi_failure();
        table[i] = be16toh(pkey);
    }
    return VAPI_OK;
}

VAPI_ret_t VAPI_query_hca_cap(VAPI_hca_hndl_t hca, VAPI_hca_vendor_t *vendor, VAPI_hca_cap_t *cap)
{
    av_vapi_control_lock();
    const struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? query_cap(adapter, vendor, cap) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_hca_port_prop(VAPI_hca_hndl_t hca, IB_port_t port,
                                    VAPI_hca_port_t *properties)
{
    av_vapi_control_lock();
    const struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? query_port(adapter, port, properties) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_hca_gid_tbl(VAPI_hca_hndl_t hca, IB_port_t port, u_int16_t room,
                                  u_int16_t *count, IB_gid_t *table)
{
    av_vapi_control_lock();
    const struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result =
        adapter ? query_gids(adapter, port, room, count, table) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_hca_pkey_tbl(VAPI_hca_hndl_t hca, IB_port_t port, u_int16_t room,
                                   u_int16_t *count, VAPI_pkey_t *table)
{
    av_vapi_control_lock();
    const struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result =
        adapter ? query_pkeys(adapter, port, room, count, table) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
