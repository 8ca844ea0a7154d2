/* What the device says about itself, its port, its GID and its P_Key. */
#include "verbs/query.h"

#include "core/context.h"
#include "core/limits.h"
#include "verbs/device.h"
#include "verbs/owner.h"
#include "verbs/private_abi.h"
#include "verbs/refusal.h"

#include <endian.h>
#include <unistd.h>

/* PortInfo's codes, from section 14.2.5.6 of the InfiniBand specification. */
enum {
    WIDTH_4X = 2,
    SPEED_10_GBPS_A_LANE = 4,
    PHYSICAL_POLLING = 2,
    PHYSICAL_LINK_UP = 5,
    ONE_VIRTUAL_LANE = 1,
};

enum {
    /* There is no subnet manager, but programs take a port without one for unconfigured. */
    SM_LID = 1,
    /* Exponents of 4.096 us * 2^n: about a second, and about 130 ms. */
    SUBNET_TIMEOUT = 18,
    ACK_DELAY = 15,
};

enum {
    CAPABILITIES = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SYS_IMAGE_GUID |
                   IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SRQ_RESIZE | IBV_DEVICE_XRC |
                   IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
                   IBV_DEVICE_MEM_MGT_EXTENSIONS,
    ON_DEMAND_UD = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV,
    ON_DEMAND_UC = ON_DEMAND_UD | IBV_ODP_SUPPORT_WRITE,
    ON_DEMAND_RC = ON_DEMAND_UC | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC,
    CLOCK_KILOHERTZ = 1000000, /* it counts nanoseconds */
};

/* Where the struct ended when the exported ibv_query_port was frozen. */
#define FIRST_PORT_ATTR_BYTES offsetof(struct ibv_port_attr, port_cap_flags2)

static const struct av_host *host_of(struct ibv_context *context)
{
    return &av_context_of(context)->node->host;
}

/* An older program gets the fields that it knows, a newer one zeroes in those that we don't. */
static void copy_resized(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    memcpy(to, from, to_size < from_size ? to_size : from_size);
}

static bool is_only_entry(uint32_t port_num, int64_t index)
{
    return av_check_range("port_num", port_num, AV_PORT_NUMBER, AV_PORT_NUMBER) == 0 &&
           av_check_range("index", index, 0, 0) == 0;
}

static bool is_roce(struct ibv_context *context)
{
    return av_node_packets(av_context_of(context)->node) != NULL;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_query_device, context, device_attr);
    if (av_inject_refuses(AV_CALL_QUERY_DEVICE))
        return errno;
    const __be64 guid = av_device_guid(&host_of(context)->address);
    *device_attr = (struct ibv_device_attr){
        .fw_ver = ANYVERBS_VERSION,
        .node_guid = guid,
        .sys_image_guid = guid,
        .max_mr_size = SIZE_MAX,
        .page_size_cap = ~((uint64_t)sysconf(_SC_PAGESIZE) - 1),
        .vendor_id = AV_VENDOR_ID,
        .max_qp = AV_MAX_QP,
        .max_qp_wr = AV_MAX_QUEUE_DEPTH,
        .device_cap_flags = CAPABILITIES,
        .max_sge = AV_MAX_SGE,
        .max_sge_rd = AV_MAX_SGE,
        .max_cq = AV_MAX_CQ,
        .max_cqe = AV_MAX_CQ_ENTRIES,
        .max_mr = AV_MAX_MR,
        .max_pd = AV_MAX_PD,
        .max_qp_rd_atom = AV_MAX_RD_ATOMIC,
        .max_res_rd_atom = AV_MAX_RD_ATOMIC * AV_MAX_QP,
        .max_qp_init_rd_atom = AV_MAX_RD_ATOMIC,
        .atomic_cap = IBV_ATOMIC_GLOB,
        .max_mw = AV_MAX_MR,
        .max_mcast_grp = AV_MAX_GROUPS,
        .max_mcast_qp_attach = AV_MAX_GROUP_MEMBERS,
        .max_total_mcast_qp_attach = AV_MAX_GROUPS * AV_MAX_GROUP_MEMBERS,
        .max_ah = AV_MAX_AH,
        .max_srq = AV_MAX_SRQ,
        .max_srq_wr = AV_MAX_QUEUE_DEPTH,
        .max_srq_sge = AV_MAX_SGE,
        .max_pkeys = 1,
        .local_ca_ack_delay = ACK_DELAY,
        .phys_port_cnt = 1,
    };
    return 0;
}

int av_verbs_query_device_ex(struct ibv_context *context,
                             const struct ibv_query_device_ex_input *input,
                             struct ibv_device_attr_ex *attr, size_t size)
{
    if ((input && input->comp_mask) || size < sizeof attr->orig_attr)
        return av_refuse_call(
            "ibv_query_device_ex",
            AV_WHY(EINVAL,
                   "the input's comp_mask is not 0, or %zu bytes are too few for the result",
                   size));

    struct ibv_device_attr_ex known;
    memset(&known, 0, sizeof known); /* the padding too: a newer header may have fields there */
    if (ibv_query_device(context, &known.orig_attr) != 0)
        return errno;
    known.device_cap_flags_ex = known.orig_attr.device_cap_flags;
    known.odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
    known.odp_caps.per_transport_caps.rc_odp_caps = ON_DEMAND_RC;
    known.odp_caps.per_transport_caps.uc_odp_caps = ON_DEMAND_UC;
    known.odp_caps.per_transport_caps.ud_odp_caps = ON_DEMAND_UD;
    known.xrc_odp_caps = ON_DEMAND_RC & ~IBV_ODP_SUPPORT_RECV;
    known.completion_timestamp_mask = UINT64_MAX;
    known.hca_core_clock = CLOCK_KILOHERTZ;
    known.max_dm_size = AV_MAX_DEVICE_MEMORY_BYTES;
    known.phys_port_cnt_ex = known.orig_attr.phys_port_cnt;
    copy_resized(attr, size, &known, sizeof known);
    return 0;
}

int av_verbs_query_port(struct ibv_context *context, uint8_t port_num, struct ibv_port_attr *attr,
                        size_t size)
{
    if (av_inject_refuses(AV_CALL_QUERY_PORT))
        return errno;
    if (av_check_range("port_num", port_num, AV_PORT_NUMBER, AV_PORT_NUMBER))
        return av_refuse_call("ibv_query_port", EINVAL);

    const struct av_host *host = host_of(context);
    const bool is_up = av_node_link_is_up(av_context_of(context)->node);
    struct ibv_port_attr known;
    memset(&known, 0, sizeof known);
    known.state = is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
    known.phys_state = is_up ? PHYSICAL_LINK_UP : PHYSICAL_POLLING;
    known.max_mtu = IBV_MTU_4096;
    known.active_mtu = av_node_mtu(av_context_of(context)->node);
    known.gid_tbl_len = 1;
    known.pkey_tbl_len = 1;
    known.max_msg_sz = AV_MAX_MESSAGE_BYTES;
    known.lid = host->lid;
    known.sm_lid = SM_LID;
    known.max_vl_num = ONE_VIRTUAL_LANE;
    known.subnet_timeout = SUBNET_TIMEOUT;
    known.active_width = WIDTH_4X; /* nominal, as the speed is */
    known.active_speed = SPEED_10_GBPS_A_LANE;
    known.link_layer = is_roce(context) ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
    known.flags = IBV_QPF_GRH_REQUIRED;
    copy_resized(attr, size, &known, sizeof known);
    return 0;
}

/* The header's macro of this name leads to av_verbs_query_port. */
#undef ibv_query_port
int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_query_port, context, port_num, port_attr);
    return av_verbs_query_port(context, port_num, (struct ibv_port_attr *)port_attr,
                               FIRST_PORT_ATTR_BYTES);
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_query_gid, context, port_num, index, gid);
    if (av_inject_refuses(AV_CALL_QUERY_GID))
        return -1;
    if (!is_only_entry(port_num, index))
        return av_refuse_with_minus_one(EINVAL);
    memcpy(gid->raw, host_of(context)->address.bytes, sizeof gid->raw);
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    if (av_is_real(context))
        return AV_SYSTEM(_ibv_query_gid_ex, context, port_num, gid_index, entry, flags, entry_size);
    if (!is_only_entry(port_num, gid_index) || av_check_range("flags", flags, 0, 0))
        return av_refuse_with_errno(EINVAL);
    if (entry_size < sizeof *entry)
        return av_refuse_with_errno(
            AV_WHY(EINVAL, "%zu bytes are too few for an entry", entry_size));

    struct ibv_gid_entry known = {
        .port_num = AV_PORT_NUMBER,
        .gid_type = is_roce(context) ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB,
        .ndev_ifindex = (uint32_t)host_of(context)->interface_index,
    };
    if (ibv_query_gid(context, AV_PORT_NUMBER, 0, &known.gid) != 0)
        return errno;
    copy_resized(entry, entry_size, &known, sizeof known);
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                             size_t max_entries, uint32_t flags, size_t entry_size)
{
    if (av_is_real(context))
        return AV_SYSTEM(_ibv_query_gid_table, context, entries, max_entries, flags, entry_size);
    if (max_entries == 0)
        return -av_refuse_with_errno(AV_WHY(EINVAL, "max_entries is 0, and the table has 1"));
    const int error = _ibv_query_gid_ex(context, AV_PORT_NUMBER, 0, entries, flags, entry_size);
    return error ? -error : 1;
}

int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
                       enum ibv_gid_type_sysfs *type)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_query_gid_type, context, port_num, index, type);
    if (av_inject_refuses(AV_CALL_QUERY_GID))
        return -1;
    if (!is_only_entry(port_num, index))
        return av_refuse_with_minus_one(EINVAL);
    *type = is_roce(context) ? IBV_GID_TYPE_SYSFS_ROCE_V2 : IBV_GID_TYPE_SYSFS_IB_ROCE_V1;
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_query_pkey, context, port_num, index, pkey);
    if (av_inject_refuses(AV_CALL_QUERY_PKEY))
        return -1;
    if (!is_only_entry(port_num, index))
        return av_refuse_with_minus_one(EINVAL);
    *pkey = htobe16(AV_DEFAULT_PKEY);
    return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_get_pkey_index, context, port_num, pkey);
    if (av_inject_refuses(AV_CALL_QUERY_PKEY))
        return -1;
    if (av_check_range("port_num", port_num, AV_PORT_NUMBER, AV_PORT_NUMBER))
        return av_refuse_with_minus_one(EINVAL);
    return be16toh(pkey) == AV_DEFAULT_PKEY
               ? 0
               : av_refuse_with_minus_one(AV_WHY(ENOENT, "the only P_Key is %#x, not %#x",
                                                 AV_DEFAULT_PKEY, be16toh(pkey)));
}
