/* An id's addresses, its path and its QP's attributes, in the kernel's structures. */
#include "cm/explain.h"
#include "cm/id.h"
#include "core/limits.h"
#include "core/names.h"
#include "core/numbers.h"

#include <errno.h>
#include <infiniband/verbs.h>

/* A subnet administrator's PathRecord. */
struct path_record {
    __be64 service_id;
    struct av_address remote_gid, local_gid;
    __be16 remote_lid, local_lid;
    __be32 flow_label_and_hop_limit;
    uint8_t traffic_class, reversible_and_count;
    __be16 pkey, service_level;
    uint8_t mtu, rate, packet_life, preference, reserved[6];
};

_Static_assert(sizeof(struct path_record) == sizeof((struct ib_path_rec_data *)0)->path_rec,
               "a path record has no padding");

enum {
    PRIMARY_PATH = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL,
    ONE_REVERSIBLE_PATH = 0x81,
    EXACTLY = 2,
    SELECTOR_SHIFT = 6,
    VALUE_MASK = 0x3f,
    LONGEST_TIMEOUT = 31,
};

static __be64 guid_of(const struct av_cm_id *id)
{
    return id->has_device ? htobe64(av_cm_agent()->manager.guid) : 0;
}

/* An ACK may take a packet's life each way. */
static uint8_t packet_life(const struct av_cm_path *path)
{
    return (uint8_t)(path->ack_timeout ? path->ack_timeout - 1 : 0);
}

struct ib_uverbs_ah_attr av_cm_describe_way(const struct av_cm_path *path)
{
    struct ib_uverbs_ah_attr way = {
        .grh = {.flow_label = path->flow_label,
                .hop_limit = (uint8_t)path->hop_limit,
                .traffic_class = (uint8_t)path->traffic_class},
        .dlid = (uint16_t)path->remote_lid,
        .sl = (uint8_t)path->service_level,
        .static_rate = (uint8_t)path->rate,
        .is_global = 1,
        .port_num = AV_PORT_NUMBER,
    };
    memcpy(way.grh.dgid, path->remote_gid.bytes, sizeof way.grh.dgid);
    return way;
}

static void describe_ends(const struct av_cm_id *id, const struct av_cm_name *source,
                          const struct av_cm_name *destination,
                          struct rdma_ucm_query_addr_resp *response)
{
    response->node_guid = guid_of(id);
    response->port_num = id->has_device ? AV_PORT_NUMBER : 0;
    response->pkey = id->has_device ? htobe16(AV_DEFAULT_PKEY) : 0;
    response->ibdev_index = UINT32_MAX;
    response->src_size = av_cm_name_write(source, &response->src_addr);
    response->dst_size = av_cm_name_write(destination, &response->dst_addr);
}

void av_cm_describe_addresses(const struct av_cm_id *id, struct rdma_ucm_query_addr_resp *response)
{
    describe_ends(id, &id->source, &id->destination, response);
}

void av_cm_describe_gids(const struct av_cm_id *id, struct rdma_ucm_query_addr_resp *response)
{
    struct av_cm_name source = id->source;
    struct av_cm_name destination = id->destination;
    source.family = destination.family = AF_IB;
    source.address = id->has_device ? av_cm_id_path(id)->local_gid : av_cm_wildcard(AF_IB);
    destination.address = av_cm_id_path(id)->remote_gid;
    describe_ends(id, &source, &destination, response);
}

void av_cm_describe_route(const struct av_cm_id *id, struct rdma_ucm_query_route_resp *response)
{
    if (id->source.family != AF_IB) {
        (void)av_cm_name_write(&id->source, &response->src_addr);
        (void)av_cm_name_write(&id->destination, &response->dst_addr);
    }
    response->ibdev_index = UINT32_MAX;
    if (!id->has_device)
        return;
    const struct av_cm_path *path = av_cm_id_path(id);
    response->node_guid = guid_of(id);
    response->port_num = AV_PORT_NUMBER;
    response->num_paths = id->has_path;
    struct ib_user_path_rec *record = &response->ib_route[0];
    *record = (struct ib_user_path_rec){
        .dlid = htobe16((uint16_t)path->remote_lid),
        .slid = htobe16((uint16_t)path->local_lid),
        .flow_label = htobe32(path->flow_label),
        .reversible = 1,
        .mtu = path->mtu,
        .pkey = htobe16(AV_DEFAULT_PKEY),
        .hop_limit = (uint8_t)path->hop_limit,
        .traffic_class = (uint8_t)path->traffic_class,
        .numb_path = 1,
        .sl = (uint8_t)path->service_level,
        .mtu_selector = EXACTLY,
        .rate_selector = EXACTLY,
        .rate = (uint8_t)path->rate,
        .packet_life_time_selector = EXACTLY,
        .packet_life_time = packet_life(path),
    };
    memcpy(record->dgid, path->remote_gid.bytes, sizeof record->dgid);
    memcpy(record->sgid, path->local_gid.bytes, sizeof record->sgid);
}

void av_cm_describe_path(const struct av_cm_id *id, struct ib_path_rec_data *data)
{
    const struct av_cm_path *path = av_cm_id_path(id);
    const bool is_passive = id->connection && id->connection->is_passive;
    const struct path_record record = {
        .service_id = htobe64(av_cm_service_id(is_passive ? &id->source : &id->destination)),
        .remote_gid = path->remote_gid,
        .local_gid = path->local_gid,
        .remote_lid = htobe16((uint16_t)path->remote_lid),
        .local_lid = htobe16((uint16_t)path->local_lid),
        .flow_label_and_hop_limit = htobe32(path->flow_label << 8 | path->hop_limit),
        .traffic_class = (uint8_t)path->traffic_class,
        .reversible_and_count = ONE_REVERSIBLE_PATH,
        .pkey = htobe16(AV_DEFAULT_PKEY),
        .service_level = htobe16((uint16_t)path->service_level),
        .mtu = (uint8_t)(EXACTLY << SELECTOR_SHIFT | path->mtu),
        .rate = (uint8_t)(EXACTLY << SELECTOR_SHIFT | path->rate),
        .packet_life = (uint8_t)(EXACTLY << SELECTOR_SHIFT | packet_life(path)),
    };
    *data = (struct ib_path_rec_data){.flags = PRIMARY_PATH};
    memcpy(data->path_rec, &record, sizeof record);
}

/* The ends stay those that were resolved. */
bool av_cm_read_path(struct av_cm_path *path, const struct ib_path_rec_data *data)
{
    struct path_record record;
    memcpy(&record, data->path_rec, sizeof record);
    const unsigned mtu = record.mtu & VALUE_MASK;
    if (data->flags != PRIMARY_PATH || mtu < IBV_MTU_256 || mtu > IBV_MTU_4096)
        return false;
    path->mtu = mtu;
    path->flow_label = be32toh(record.flow_label_and_hop_limit) >> 8 & 0xfffff;
    path->traffic_class = record.traffic_class;
    path->service_level = be16toh(record.service_level) & 0xfU;
    path->ack_timeout = AV_MIN((record.packet_life & VALUE_MASK) + 1U, LONGEST_TIMEOUT);
    return true;
}

static void describe_init(const struct av_cm_id *id, struct ib_uverbs_qp_attr *attr)
{
    attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    attr->port_num = AV_PORT_NUMBER;
    if (av_cm_id_is_datagram(id)) {
        attr->qp_attr_mask |= IBV_QP_QKEY;
        attr->qkey = av_cm_id_qkey(id);
        return;
    }
    attr->qp_attr_mask |= IBV_QP_ACCESS_FLAGS;
    if (id->connection)
        attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (id->connection && id->connection->terms.responder_resources)
        attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

/* As Linux has it, a message's starting PSN is the one that its sender expects. */
static void describe_rtr(const struct av_cm_id *id, struct ib_uverbs_qp_attr *attr)
{
    const struct av_cm_terms *terms = &id->connection->terms;
    attr->qp_attr_mask =
        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    attr->ah_attr = av_cm_describe_way(&terms->path);
    attr->path_mtu = terms->path.mtu;
    attr->dest_qp_num = terms->remote_qp;
    attr->rq_psn = id->psn;
    if (id->qp_type == IBV_QPT_RC || id->qp_type == IBV_QPT_XRC_RECV) {
        attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
        attr->max_dest_rd_atomic = (uint8_t)terms->responder_resources;
    }
}

static void describe_rts(const struct av_cm_id *id, struct ib_uverbs_qp_attr *attr)
{
    const struct av_cm_terms *terms = &id->connection->terms;
    attr->qp_attr_mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
    attr->sq_psn = terms->remote_psn;
    if (id->qp_type == IBV_QPT_UC)
        return;
    attr->qp_attr_mask |= IBV_QP_TIMEOUT;
    attr->timeout = id->has_ack_timeout ? id->ack_timeout : (uint8_t)terms->path.ack_timeout;
    if (id->qp_type == IBV_QPT_XRC_RECV)
        return;
    attr->qp_attr_mask |= IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    attr->retry_cnt = (uint8_t)terms->retry_count;
    attr->rnr_retry = (uint8_t)terms->rnr_retry_count;
    attr->max_rd_atomic = (uint8_t)terms->initiator_depth;
}

int av_cm_describe_qp(const struct av_cm_id *id, uint32_t state, struct ib_uverbs_qp_attr *attr)
{
    if (!id->has_device)
        return av_cm_refuse_in_state(id, "an address that leads to the device");
    if (av_check_range("qp_state", state, IBV_QPS_RESET, IBV_QPS_ERR))
        return -EINVAL;
    attr->qp_state = state;
    if (!id->connection || av_cm_id_is_datagram(id)) {
        describe_init(id, attr);
        return 0;
    }
    const enum av_cm_state progress = id->connection->state;
    const bool knows_peer = progress > AV_CM_REQ_SENT;
    if (progress > AV_CM_ESTABLISHED)
        return av_cm_refuse_in_state(id, "a connection that has not ended");
    if (state == IBV_QPS_INIT)
        describe_init(id, attr);
    else if (state == IBV_QPS_RTR && knows_peer)
        describe_rtr(id, attr);
    else if (state == IBV_QPS_RTS && knows_peer)
        describe_rts(id, attr);
    else
        return AV_BECAUSE(EINVAL, "it has no attributes for %s%s",
                          av_state_name((enum ibv_qp_state)state),
                          knows_peer ? "" : " before the peer has answered");
    return 0;
}
