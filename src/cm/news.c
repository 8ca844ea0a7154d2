/* From what the connection manager reports to the program's events. */
#include "cm/id.h"
#include "cm/qp1.h"
#include "core/piece.h"
#include "core/system.h"

#include <errno.h>
#include <infiniband/verbs.h>

enum {
    /* A listener may have moved to another process since it was looked up. */
    MOST_MISSES = 3,
    /* After 2, 4 ... 128 ms: as long as a lookup waits for a listener that is late. */
    MOST_MISSES_ON_QP1 = 8,
};

/* What the peer offers to respond to is what we may initiate. */
static void describe_offer(struct rdma_ucm_conn_param *param, const struct av_mad *mad,
                           uint32_t qp_number)
{
    param->qp_num = qp_number;
    param->srq = (uint8_t)mad->srq;
    param->responder_resources = (uint8_t)mad->initiator_depth;
    param->initiator_depth = (uint8_t)mad->responder_resources;
    param->flow_control = (uint8_t)mad->flow_control;
    param->retry_count = (uint8_t)mad->retry_count;
    param->rnr_retry_count = (uint8_t)mad->rnr_retry_count;
}

/* Private data has no length on the wire, so all that the message has room for is handed over. */
static void describe(struct av_cm_event *event, const struct av_cm_connection *connection,
                     const struct av_mad *mad, uint8_t offset)
{
    if (!event)
        return;
    struct rdma_ucm_event_resp *response = &event->response;
    const uint8_t length = av_mad_private_bytes(mad->kind) - offset;
    response->ece = (struct rdma_ucm_ece){mad->vendor_id, mad->vendor_options};
    if (connection->is_datagram) {
        memcpy(response->param.ud.private_data, mad->private_data + offset, length);
        response->param.ud.private_data_len = length;
        return;
    }
    memcpy(response->param.conn.private_data, mad->private_data + offset, length);
    response->param.conn.private_data_len = length;
    if (mad->kind != AV_MAD_REJ)
        describe_offer(&response->param.conn, mad, connection->terms.remote_qp);
}

/* 0 if we have no such QPs. */
static uint8_t qp_type_for(const struct av_mad *request)
{
    if (request->kind == AV_MAD_SIDR_REQ)
        return IBV_QPT_UD;
    if (request->transport == AV_TRANSPORT_EXTENDED)
        return request->extended_transport == AV_EXTENDED_TRANSPORT_XRC ? IBV_QPT_XRC_RECV : 0;
    return request->transport == AV_TRANSPORT_RC   ? IBV_QPT_RC
           : request->transport == AV_TRANSPORT_UC ? IBV_QPT_UC
                                                   : 0;
}

/* Programs trust what comes by loopback, and the header's addresses are only the sender's word. */
static bool may_use(const struct av_cm_name *sender, const struct av_cm_name *name)
{
    return !av_cm_is_loopback(&name->address) || av_cm_check_local(sender) == 0;
}

/* Also names both ends, in the listener's family. */
static struct av_cm_id *find_listener(const struct av_cm_connection *connection,
                                      const struct av_mad *request, struct av_cm_name *own,
                                      struct av_cm_name *other)
{
    if (request->service_id >> 32)
        return NULL;
    *own = (struct av_cm_name){.family = AF_IB,
                               .space = (uint16_t)(request->service_id >> 16),
                               .port = (uint16_t)request->service_id,
                               .address = av_cm_agent()->node->host.address};
    const struct av_cm_name sender = {
        .family = AF_IB, .space = own->space, .address = connection->terms.path.remote_gid};
    *other = sender;
    struct av_cm_binding *binding = av_cm_find_listener(own);
    if (!binding && av_cm_ip_header_read(request->private_data, other, own) &&
        may_use(&sender, own) && may_use(&sender, other))
        binding = av_cm_find_listener(own);
    return binding ? AV_CONTAINER(binding, struct av_cm_id, binding) : NULL;
}

static void adopt(struct av_cm_id *id, struct av_cm_connection *connection)
{
    struct av_cm_path *path = &connection->terms.path;
    if (connection->is_datagram) { /* such a request has no path */
        id->path.remote_gid = path->remote_gid;
        id->path.remote_lid = path->remote_lid;
        *path = id->path;
    }
    connection->owner = id;
    id->connection = connection;
    id->state = AV_CM_ID_CONNECTED;
    id->awaits_accept = id->has_device = id->has_path = true;
}

enum av_cm_welcome av_cm_id_welcome(struct av_cm_connection *connection, const struct av_mad *mad)
{
    struct av_cm_name own = {0};
    struct av_cm_name other;
    struct av_cm_id *listener = find_listener(connection, mad, &own, &other);
    if (!listener)
        return av_cm_uses_qp1() && av_cm_qp1_is_spoken_for(connection, &own) ? AV_CM_BUSY
                                                                             : AV_CM_NOT_SERVED;
    const struct av_node *node = av_cm_agent()->node;
    if (mad->kind == AV_MAD_REQ && mad->path.mtu > av_node_mtu(node)) {
        av_log_limited(
            AV_LOG_CAUSE, 0,
            "rejected a connection from %s: its path MTU is %u, and the MTU of %s allows %u",
            av_address_format(&connection->terms.path.remote_gid).text,
            av_mtu_bytes((uint8_t)mad->path.mtu), node->host.interface,
            av_mtu_bytes((uint8_t)av_node_mtu(node)));
        return AV_CM_REFUSED;
    }
    const uint8_t qp_type = qp_type_for(mad);
    if (qp_type == 0 || (listener->qp_type && listener->qp_type != qp_type))
        return AV_CM_REFUSED;
    if (listener->waiting_requests >= listener->backlog)
        return AV_CM_BUSY;
    struct av_cm_id *id = av_cm_id_create(listener->space, qp_type);
    struct av_cm_event *event = id ? av_cm_post(listener, AV_CM_EVENT_CONNECT_REQUEST, 0) : NULL;
    if (!event) {
        if (id)
            av_cm_id_destroy(id);
        return AV_CM_BUSY;
    }
    id->source = own;
    id->destination = other;
    adopt(id, connection);
    if (av_cm_uses_qp1())
        av_cm_qp1_claim(&id->sign, connection);
    listener->waiting_requests++;
    event->child = id;
    event->response.id = av_cm_id_handle(id);
    describe(event, connection, mad, own.family == AF_IB ? 0 : AV_CM_IP_HEADER_BYTES);
    return AV_CM_TAKEN;
}

static void take_sidr_reply(struct av_cm_id *id, const struct av_mad *mad)
{
    const bool is_found = mad->status == AV_SIDR_SUCCESS;
    struct av_cm_event *event = av_cm_post(
        id, is_found ? AV_CM_EVENT_ESTABLISHED : AV_CM_EVENT_UNREACHABLE, (int)mad->status);
    describe(event, id->connection, mad, 0);
    if (!event || !is_found)
        return;
    id->qkey = mad->qkey;
    event->response.param.ud.qp_num = mad->qp_number;
    event->response.param.ud.qkey = mad->qkey;
    event->response.param.ud.ah_attr = av_cm_describe_way(av_cm_id_path(id));
}

static void take_rejection(struct av_cm_id *id, const struct av_mad *mad)
{
    describe(av_cm_post(id, AV_CM_EVENT_REJECTED, (int)mad->status), id->connection, mad, 0);
}

void av_cm_id_fail(struct av_cm_id *id, int error)
{
    av_cm_abandon(id->connection);
    if (error != -ECONNREFUSED)
        (void)av_cm_post(id, AV_CM_EVENT_UNREACHABLE, error);
    else if (av_cm_id_is_datagram(id))
        take_sidr_reply(id, &(struct av_mad){AV_MAD_SIDR_REP, .status = AV_SIDR_UNSUPPORTED});
    else
        take_rejection(id, &(struct av_mad){AV_MAD_REJ, .status = AV_REJ_INVALID_SERVICE_ID});
}

static void dial_again(struct av_timer *timer, av_time now)
{
    (void)now;
    av_cm_id_dial(AV_CONTAINER(timer, struct av_cm_id, resolution));
}

static void take_miss_on_qp1(struct av_cm_id *id)
{
    if (++id->misses == MOST_MISSES_ON_QP1) {
        av_cm_id_fail(id, -ECONNREFUSED);
        return;
    }
    av_timer_init(&id->resolution, dial_again);
    av_timer_move(&av_cm_agent()->timers, &id->resolution,
                  av_clock() + (AV_MILLISECOND << id->misses));
}

static void take_miss(struct av_cm_id *id)
{
    av_cm_inquiry_refute(&id->inquiry);
    if (++id->misses < MOST_MISSES)
        av_cm_id_dial(id);
    else
        av_cm_id_fail(id, -ECONNREFUSED);
}

void av_cm_id_hear(struct av_cm_connection *connection, enum av_cm_news news,
                   const struct av_mad *mad)
{
    struct av_cm_id *id = connection->owner;
    switch (news) {
    case AV_CM_NEWS_MISSED:
        (av_cm_uses_qp1() ? take_miss_on_qp1 : take_miss)(id);
        break;
    case AV_CM_NEWS_REPLIED:
        if (connection->is_datagram)
            take_sidr_reply(id, mad);
        else
            describe(av_cm_post(id, AV_CM_EVENT_CONNECT_RESPONSE, 0), connection, mad, 0);
        break;
    case AV_CM_NEWS_REJECTED:
        take_rejection(id, mad);
        break;
    case AV_CM_NEWS_UNANSWERED:
        (void)av_cm_post(id, AV_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
        break;
    case AV_CM_NEWS_ESTABLISHED:
        av_cm_file_close(&id->sign);
        (void)av_cm_post(id, AV_CM_EVENT_ESTABLISHED, 0);
        break;
    case AV_CM_NEWS_DISCONNECTED:
    case AV_CM_NEWS_DISCONNECT_UNANSWERED:
        id->state = AV_CM_ID_DISCONNECTED;
        (void)av_cm_post(id, AV_CM_EVENT_DISCONNECTED,
                         news == AV_CM_NEWS_DISCONNECTED ? 0 : -ETIMEDOUT);
        break;
    case AV_CM_NEWS_TIMEWAIT_OVER:
        (void)av_cm_post(id, AV_CM_EVENT_TIMEWAIT_EXIT, 0);
        break;
    }
}
