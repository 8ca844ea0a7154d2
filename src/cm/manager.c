/* What each arriving message does. Any of them may be a duplicate, late, or false. */
#include "cm/connection.h"

#include <infiniband/verbs.h>

void av_cm_manager_open(struct av_cm_manager *manager)
{
    av_list_init(&manager->remnants);
}

void av_cm_manager_close(struct av_cm_manager *manager)
{
    AV_LIST_EACH (node, &manager->remnants)
        av_cm_connection_destroy(AV_CONTAINER(node, struct av_cm_connection, in_remnants));
}

static struct av_cm_connection *find_by_sender(struct av_cm_manager *manager,
                                               const struct av_cm_peer *peer,
                                               const struct av_mad *mad)
{
    AV_TABLE_EACH (entry, &manager->by_remote_id, mad->local_id) {
        struct av_cm_connection *found = AV_CONTAINER(entry, struct av_cm_connection, by_remote_id);
        if (found->peer == peer)
            return found;
    }
    return NULL;
}

static struct av_cm_connection *find(struct av_cm_manager *manager, const struct av_cm_peer *peer,
                                     const struct av_mad *mad)
{
    const bool is_request = mad->kind == AV_MAD_REQ || mad->kind == AV_MAD_SIDR_REQ;
    /* A requester that gives up may not know our id yet. */
    if (is_request || (mad->kind == AV_MAD_REJ && mad->remote_id == 0))
        return find_by_sender(manager, peer, mad);
    struct av_table_entry *entry = av_table_first(&manager->by_local_id, mad->remote_id);
    if (!entry)
        return NULL;
    struct av_cm_connection *found = AV_CONTAINER(entry, struct av_cm_connection, by_local_id);
    const bool knows_sender = found->remote_id != 0 && !found->is_datagram;
    return found->peer != peer || (knows_sender && found->remote_id != mad->local_id) ? NULL
                                                                                      : found;
}

/* With no connection to remember it by. */
static void answer(struct av_cm_manager *manager, const struct av_cm_place *to,
                   const struct av_mad *question, struct av_mad mad)
{
    mad.transaction = question->transaction;
    mad.local_id = question->remote_id;
    mad.remote_id = question->local_id;
    mad.service_id = question->service_id;
    av_cm_send_to(manager, to, &mad);
}

static void turn_away(struct av_cm_manager *manager, const struct av_cm_place *from,
                      const struct av_mad *request, enum av_cm_welcome why)
{
    struct av_mad mad = {.kind = request->kind == AV_MAD_REQ ? AV_MAD_REJ : AV_MAD_SIDR_REP};
    if (mad.kind == AV_MAD_REJ)
        mad.status = why == AV_CM_REFUSED ? AV_REJ_CONSUMER : AV_REJ_INVALID_SERVICE_ID;
    else
        mad.status = why == AV_CM_REFUSED ? AV_SIDR_REJECT : AV_SIDR_UNSUPPORTED;
    if (why != AV_CM_BUSY)
        answer(manager, from, request, mad);
}

static void acknowledge(struct av_cm_connection *connection)
{
    const struct av_mad mad = {
        .kind = AV_MAD_MRA,
        .subject = connection->is_passive ? AV_MAD_ABOUT_REQ : AV_MAD_ABOUT_REP,
        .service_timeout = AV_CM_SERVICE_TIMEOUT,
    };
    if (!connection->is_datagram)
        av_cm_send(connection, &mad);
}

static void take_offer(struct av_cm_connection *connection, const struct av_mad *mad)
{
    struct av_cm_terms *terms = &connection->terms;
    const bool is_xrc_target = mad->kind == AV_MAD_REP && terms->transport == AV_TRANSPORT_EXTENDED;
    connection->remote_id = mad->local_id;
    terms->remote_qp = is_xrc_target ? mad->xrc_qp_number : mad->qp_number;
    terms->remote_psn = mad->psn;
    terms->responder_resources = mad->initiator_depth;
    terms->initiator_depth = mad->responder_resources;
    terms->rnr_retry_count = mad->rnr_retry_count;
}

static struct av_cm_path reversed(struct av_cm_path path, const struct av_cm_place *from)
{
    path.local_gid = path.remote_gid;
    path.local_lid = path.remote_lid;
    path.remote_gid = from->gid;
    path.remote_lid = from->lid;
    return path;
}

static void take_request(struct av_cm_manager *manager, const struct av_cm_place *from,
                         const struct av_mad *mad, av_time now)
{
    if (mad->kind == AV_MAD_REQ && (mad->path.mtu < IBV_MTU_256 || mad->path.mtu > IBV_MTU_4096)) {
        turn_away(manager, from, mad, AV_CM_REFUSED);
        return;
    }
    struct av_cm_connection *connection = av_cm_connection_create(manager);
    if (!connection)
        return;
    connection->state = AV_CM_REQ_RECEIVED;
    connection->is_passive = true;
    connection->is_datagram = mad->kind == AV_MAD_SIDR_REQ;
    connection->transaction = mad->transaction;
    connection->service_id = mad->service_id;
    connection->terms.path = reversed(mad->path, from);
    connection->terms.transport = mad->transport;
    connection->terms.retry_count = mad->retry_count;
    take_offer(connection, mad);
    av_table_add(&manager->by_remote_id, &connection->by_remote_id, mad->local_id);
    const enum av_cm_welcome welcome = av_cm_peer_join(connection, from, now) == 0
                                           ? manager->hooks->request(connection, mad)
                                           : AV_CM_BUSY;
    if (welcome == AV_CM_TAKEN) {
        acknowledge(connection);
    } else {
        av_cm_connection_destroy(connection);
        turn_away(manager, from, mad, welcome);
    }
}

static void take_stray(struct av_cm_manager *manager, const struct av_cm_place *from,
                       const struct av_mad *mad, av_time now)
{
    if (mad->kind == AV_MAD_REQ || mad->kind == AV_MAD_SIDR_REQ)
        take_request(manager, from, mad, now);
    else if (manager->hooks->is_anothers && manager->hooks->is_anothers(manager, mad->remote_id))
        return;
    else if (mad->kind == AV_MAD_DREQ)
        answer(manager, from, mad, (struct av_mad){.kind = AV_MAD_DREP});
    else if (mad->kind == AV_MAD_PROBE)
        answer(manager, from, mad, (struct av_mad){.kind = AV_MAD_PROBE_ANSWER});
    else if (mad->kind == AV_MAD_REP)
        answer(manager, from, mad,
               (struct av_mad){.kind = AV_MAD_REJ,
                               .subject = AV_MAD_ABOUT_REP,
                               .status = AV_REJ_INVALID_COMM_ID});
}

/* The peer repeats its REQ or REP, so it lacks our answer. */
static void take_duplicate(struct av_cm_connection *connection)
{
    const enum av_mad_kind last = connection->sent.kind;
    if (connection->state == AV_CM_REQ_RECEIVED || connection->state == AV_CM_REP_RECEIVED)
        acknowledge(connection);
    else if (connection->state == AV_CM_REP_SENT || last == AV_MAD_RTU || last == AV_MAD_REJ ||
             last == AV_MAD_SIDR_REP)
        av_cm_send_again(connection);
}

static void miss(struct av_cm_connection *connection)
{
    av_cm_settle(connection, AV_CM_PREPARED);
    av_cm_peer_leave(connection);
    av_cm_tell(connection, AV_CM_NEWS_MISSED, NULL);
}

static void take_sidr_reply(struct av_cm_connection *connection, const struct av_mad *mad)
{
    if (connection->state != AV_CM_REQ_SENT)
        return;
    if (mad->status == AV_SIDR_UNSUPPORTED) {
        miss(connection);
        return;
    }
    av_cm_settle(connection, AV_CM_CLOSED);
    av_cm_peer_leave(connection);
    av_cm_tell(connection, AV_CM_NEWS_REPLIED, mad);
}

static void take_reply(struct av_cm_connection *connection, const struct av_mad *mad)
{
    if (connection->state != AV_CM_REQ_SENT) {
        take_duplicate(connection);
        return;
    }
    take_offer(connection, mad);
    av_cm_settle(connection, AV_CM_REP_RECEIVED);
    av_cm_tell(connection, AV_CM_NEWS_REPLIED, mad);
}

static void end(struct av_cm_connection *connection, av_time now)
{
    av_cm_enter_timewait(connection, now);
    av_cm_tell(connection, AV_CM_NEWS_DISCONNECTED, NULL);
}

static void take_rejection(struct av_cm_connection *connection, const struct av_mad *mad,
                           av_time now)
{
    if (connection->state == AV_CM_REQ_SENT && mad->status == AV_REJ_INVALID_SERVICE_ID) {
        miss(connection);
    } else if (connection->state == AV_CM_DREQ_SENT) {
        end(connection, now);
    } else if (connection->state <= AV_CM_ESTABLISHED) {
        av_cm_settle(connection, AV_CM_CLOSED);
        av_cm_tell(connection, AV_CM_NEWS_REJECTED, mad);
    }
}

static void take_disconnect(struct av_cm_connection *connection, const struct av_mad *mad,
                            av_time now)
{
    if (mad->qp_number != connection->terms.local_qp)
        return;
    /* Only an established peer disconnects: its RTU was lost. */
    (void)av_cm_assume_established(connection, now);
    if (connection->state == AV_CM_ESTABLISHED) {
        connection->transaction = mad->transaction;
        av_cm_settle(connection, AV_CM_DREQ_RECEIVED);
        av_cm_tell(connection, AV_CM_NEWS_DISCONNECTED, NULL);
        return;
    }
    if (connection->state == AV_CM_DREQ_SENT)
        end(connection, now);
    if (connection->state >= AV_CM_TIMEWAIT && connection->peer)
        answer(connection->manager, &connection->peer->place, mad,
               (struct av_mad){.kind = AV_MAD_DREP});
}

static void take(struct av_cm_connection *connection, const struct av_mad *mad, av_time now)
{
    const enum av_cm_state state = connection->state;
    switch (mad->kind) {
    case AV_MAD_REQ:
    case AV_MAD_SIDR_REQ:
        take_duplicate(connection);
        break;
    case AV_MAD_MRA:
        if (state == (mad->subject == AV_MAD_ABOUT_REQ ? AV_CM_REQ_SENT : AV_CM_REP_SENT))
            av_cm_extend_wait(connection, mad->service_timeout, now);
        break;
    case AV_MAD_REJ:
        take_rejection(connection, mad, now);
        break;
    case AV_MAD_REP:
        take_reply(connection, mad);
        break;
    case AV_MAD_RTU:
        (void)av_cm_assume_established(connection, now);
        break;
    case AV_MAD_DREQ:
        take_disconnect(connection, mad, now);
        break;
    case AV_MAD_DREP:
        if (state == AV_CM_DREQ_SENT)
            end(connection, now);
        break;
    case AV_MAD_SIDR_REP:
        take_sidr_reply(connection, mad);
        break;
    default:
        break;
    }
}

void av_cm_receive(struct av_cm_manager *manager, const struct av_cm_place *from,
                   const uint8_t *bytes, size_t length, av_time now)
{
    struct av_mad mad;
    if (!av_mad_read(&mad, bytes, length))
        return;
    struct av_cm_peer *peer = av_cm_peer_find(manager, from);
    if (peer)
        peer->unanswered_probes = 0;
    if (peer && (mad.kind == AV_MAD_PROBE || mad.kind == AV_MAD_PROBE_ANSWER))
        av_cm_peer_hear(peer, &mad, now);
    if (peer && mad.kind == AV_MAD_PROBE_ANSWER && manager->doubts_ties)
        av_cm_peer_reprieve(peer, now);
    struct av_cm_connection *connection = peer ? find(manager, peer, &mad) : NULL;
    const bool is_sidr = mad.kind == AV_MAD_SIDR_REQ || mad.kind == AV_MAD_SIDR_REP;
    if (!connection)
        take_stray(manager, from, &mad, now);
    else if (connection->is_datagram == is_sidr)
        take(connection, &mad, now);
}

void av_cm_bury(struct av_cm_connection *connection, av_time now)
{
    const enum av_cm_state state = connection->state;
    if (!connection->owner) {
        av_cm_connection_destroy(connection);
        return;
    }
    av_cm_peer_leave(connection);
    if (state == AV_CM_REQ_SENT && !connection->is_acknowledged) {
        miss(connection);
    } else if (state == AV_CM_ESTABLISHED || state == AV_CM_DREQ_SENT) {
        take_disconnect(connection, &(struct av_mad){.qp_number = connection->terms.local_qp}, now);
    } else if (!connection->is_datagram) {
        const uint32_t reason = state == AV_CM_REQ_RECEIVED ? AV_REJ_TIMEOUT : AV_REJ_CONSUMER;
        take_rejection(connection, &(struct av_mad){.kind = AV_MAD_REJ, .status = reason}, now);
    }
}

void av_cm_take_refusal(struct av_cm_manager *manager, const struct av_cm_place *to,
                        const uint8_t bytes[AV_MAD_BYTES], av_time now)
{
    struct av_mad mad;
    struct av_table_entry *entry = av_mad_read(&mad, bytes, AV_MAD_BYTES)
                                       ? av_table_first(&manager->by_local_id, mad.local_id)
                                       : NULL;
    if (!entry)
        return;
    struct av_cm_connection *connection = AV_CONTAINER(entry, struct av_cm_connection, by_local_id);
    if (connection->peer && av_cm_place_equal(&connection->peer->place, to))
        av_cm_bury(connection, now);
}
