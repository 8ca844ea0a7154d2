/* Connecting, accepting and rejecting: from the program's parameters to messages. */
#include "cm/explain.h"
#include "cm/id.h"
#include "cm/mailbox.h"
#include "cm/qp1.h"
#include "core/limits.h"
#include "core/numbers.h"
#include "core/system.h"

#include <infiniband/verbs.h>

enum {
    MOST_RETRIES = 7,
    QP_NUMBER_MASK = 0xffffff,
};

static int add_private_data(struct av_mad *mad, size_t offset, const uint8_t *data, uint8_t length)
{
    if (offset + length > av_mad_private_bytes(mad->kind))
        return AV_BECAUSE(EINVAL, "private_data_len is %u, and at most %zu bytes fit", length,
                          av_mad_private_bytes(mad->kind) - offset);
    memcpy(mad->private_data + offset, data, length);
    return 0;
}

static struct av_mad make_offer(const struct av_cm_id *id, enum av_mad_kind kind,
                                const struct rdma_ucm_conn_param *param,
                                const struct rdma_ucm_ece *ece)
{
    return (struct av_mad){
        .kind = kind,
        .qp_number = param->qp_num & QP_NUMBER_MASK,
        .qkey = av_cm_id_qkey(id),
        .psn = id->psn,
        .responder_resources = param->responder_resources,
        .initiator_depth = param->initiator_depth,
        .flow_control = param->flow_control != 0,
        .retry_count = AV_MIN(param->retry_count, MOST_RETRIES),
        .rnr_retry_count = AV_MIN(param->rnr_retry_count, MOST_RETRIES),
        .srq = param->srq != 0,
        .vendor_id = ece->vendor_id,
        .vendor_options = ece->attr_mod,
    };
}

static int choose_transport(struct av_mad *mad, uint8_t qp_type)
{
    if (qp_type == IBV_QPT_XRC_SEND) {
        mad->transport = AV_TRANSPORT_EXTENDED;
        mad->extended_transport = AV_EXTENDED_TRANSPORT_XRC;
    } else if (qp_type == IBV_QPT_UC) {
        mad->transport = AV_TRANSPORT_UC;
    } else if (qp_type != IBV_QPT_RC && qp_type != IBV_QPT_UD) {
        return AV_BECAUSE(EINVAL, "an id with QP type %u can't connect", qp_type);
    }
    return 0;
}

static int check_family(const struct av_cm_id *id, const struct av_address *gid)
{
    if (av_address_family(gid) == av_address_family(&id->path.local_gid))
        return 0;
    av_warn("the listener's GID is %s and ours is %s; give both ends the same --ip-version",
            av_address_format(gid).text, av_address_format(&id->path.local_gid).text);
    return -EHOSTUNREACH;
}

static void send_request(struct av_cm_inquiry *inquiry)
{
    struct av_cm_id *id = AV_CONTAINER(inquiry, struct av_cm_id, inquiry);
    const struct av_cm_answer answer = av_cm_inquiry_answer(inquiry);
    if (answer.status == -EINPROGRESS || id->connection->state != AV_CM_PREPARED)
        return;
    int error = answer.status ? answer.status : check_family(id, &answer.place.gid);
    if (!error)
        error = av_cm_request(id->connection, &answer.place, av_clock());
    if (error)
        av_cm_id_fail(id, error);
}

static void send_to_qp1(struct av_cm_id *id)
{
    const struct av_cm_place host = {id->path.remote_gid, AV_MANAGEMENT_QP_NUMBER,
                                     AV_CM_PERMISSIVE_LID};
    if (id->connection->state != AV_CM_PREPARED)
        return;
    int error = check_family(id, &host.gid);
    if (!error)
        error = av_cm_request(id->connection, &host, av_clock());
    if (error)
        av_cm_id_fail(id, error);
}

void av_cm_id_dial(struct av_cm_id *id)
{
    if (av_cm_uses_qp1() && !av_cm_is_multicast(&id->destination.address)) {
        send_to_qp1(id);
        return;
    }
    id->inquiry.answered = send_request;
    const int error = av_cm_is_multicast(&id->destination.address)
                          ? -EHOSTUNREACH
                          : av_cm_inquire(&id->inquiry, &id->destination, id->is_peer_local);
    if (error)
        av_cm_id_fail(id, error);
    else
        send_request(&id->inquiry);
}

int av_cm_id_connect(struct av_cm_id *id, const struct rdma_ucm_connect *command)
{
    const struct rdma_ucm_conn_param *param = &command->conn_param;
    if (!param->valid)
        return AV_BECAUSE(EINVAL, "the connection's parameters are not marked valid");
    if (id->state != AV_CM_ID_ROUTE_RESOLVED)
        return av_cm_refuse_in_state(id, "rdma_resolve_route just before");
    const enum av_mad_kind kind = av_cm_id_is_datagram(id) ? AV_MAD_SIDR_REQ : AV_MAD_REQ;
    struct av_mad mad = make_offer(id, kind, param, &command->ece);
    mad.service_id = av_cm_service_id(&id->destination);
    mad.path = id->path;
    const size_t offset = id->source.family == AF_IB ? 0 : AV_CM_IP_HEADER_BYTES;
    if (offset)
        av_cm_ip_header_write(mad.private_data, &id->source, &id->destination);
    int error = add_private_data(&mad, offset, param->private_data, param->private_data_len);
    if (!error)
        error = choose_transport(&mad, id->qp_type);
    if (!error)
        error = av_cm_mailbox_open();
    if (error)
        return error;
    id->connection = av_cm_prepare(&av_cm_agent()->manager, &mad, id);
    if (!id->connection)
        return -ENOMEM;
    id->state = AV_CM_ID_CONNECTED;
    av_cm_id_dial(id);
    return 0;
}

static int reply(struct av_cm_id *id, const struct rdma_ucm_accept *command)
{
    const struct rdma_ucm_conn_param *param = &command->conn_param;
    if (id->source.family == AF_IB && param->qkey)
        id->qkey = param->qkey;
    const enum av_mad_kind kind = av_cm_id_is_datagram(id) ? AV_MAD_SIDR_REP : AV_MAD_REP;
    struct av_mad mad = make_offer(id, kind, param, &command->ece);
    int error = add_private_data(&mad, 0, param->private_data, param->private_data_len);
    if (!error)
        error = av_cm_reply(id->connection, &mad, av_clock());
    if (!error) {
        id->uid = command->uid;
        id->awaits_accept = false;
    }
    return error;
}

/* Without parameters, it is the requester that accepts the reply. */
int av_cm_id_accept(struct av_cm_id *id, const struct rdma_ucm_accept *command)
{
    if (id->state != AV_CM_ID_CONNECTED)
        return av_cm_refuse_in_state(id, "the id of a connection request");
    const int error =
        command->conn_param.valid ? reply(id, command) : av_cm_confirm(id->connection);
    if (error && av_cm_may_reject(id->connection))
        (void)av_cm_reject(id->connection, &(struct av_mad){.status = AV_REJ_CONSUMER});
    return error;
}

int av_cm_id_reject(struct av_cm_id *id, const struct rdma_ucm_reject *command)
{
    struct av_mad mad = {.kind = av_cm_id_is_datagram(id) ? AV_MAD_SIDR_REP : AV_MAD_REJ,
                         .status = command->reason ? command->reason : AV_REJ_CONSUMER};
    if (!id->connection)
        return av_cm_refuse_in_state(id, "the id of a connection request");
    if (mad.status != AV_REJ_CONSUMER && mad.status != AV_REJ_VENDOR_OPTION)
        return AV_BECAUSE(EINVAL, "reason %u is not a program's to give", mad.status);
    const int error = add_private_data(&mad, 0, command->private_data, command->private_data_len);
    return error ? error : av_cm_reject(id->connection, &mad);
}
