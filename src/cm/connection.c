/* What a connection's owner can ask of it, and its timer. */
#include "cm/connection.h"

#include "cm/explain.h"
#include "core/numbers.h"

#include <errno.h>
#include <stdlib.h>

/* The kernel waits 4 s before each resend. We give up when it does, but try sooner. */
#define FIRST_INTERVAL (50 * AV_MILLISECOND)
#define LONGEST_INTERVAL AV_SECOND
#define REMNANT_LIFE (8 * AV_SECOND)

enum {
    MOST_REMNANTS = 1024,
    ACK_DELAY = 15,
    LONGEST_TIMEWAIT = 24,
};

void av_cm_tell(struct av_cm_connection *connection, enum av_cm_news news, const struct av_mad *mad)
{
    if (connection->owner)
        connection->manager->hooks->tell(connection, news, mad);
}

void av_cm_send_to(struct av_cm_manager *manager, const struct av_cm_place *to,
                   const struct av_mad *mad)
{
    uint8_t bytes[AV_MAD_BYTES];
    av_mad_write(mad, bytes);
    manager->hooks->send(manager, to, bytes);
}

void av_cm_send(struct av_cm_connection *connection, const struct av_mad *mad)
{
    struct av_mad whole = *mad;
    whole.transaction = connection->transaction;
    whole.local_id = connection->local_id;
    whole.remote_id = connection->remote_id;
    if (whole.kind != AV_MAD_MRA)
        connection->sent = whole;
    if (connection->peer && !connection->is_orphaned)
        av_cm_send_to(connection->manager, &connection->peer->place, &whole);
}

void av_cm_send_again(struct av_cm_connection *connection)
{
    av_cm_send(connection, &connection->sent);
}

/* Requests that a full backlog turned away together must not all come back together. */
static void schedule_resend(struct av_cm_connection *connection, av_time now)
{
    const av_time jitter = connection->interval / 32 * (connection->local_id * 0x9e3779b1U >> 28);
    av_timer_move(connection->manager->timers, &connection->timer,
                  AV_MIN(now + connection->interval + jitter, connection->gives_up_at));
}

static void ask(struct av_cm_connection *connection, enum av_cm_state state,
                const struct av_mad *mad, av_time now)
{
    connection->state = state;
    connection->is_acknowledged = false;
    connection->interval = FIRST_INTERVAL;
    connection->gives_up_at = now + AV_CM_ANSWER_LIMIT;
    schedule_resend(connection, now);
    av_cm_send(connection, mad);
}

/* The message is still repeated, since a REJ may be lost. */
void av_cm_extend_wait(struct av_cm_connection *connection, unsigned service_timeout, av_time now)
{
    if (connection->is_acknowledged)
        return;
    connection->is_acknowledged = true;
    connection->interval = LONGEST_INTERVAL;
    connection->gives_up_at = AV_MAX(connection->gives_up_at,
                                     now + (AV_CM_RETRIES + 1) * av_cm_duration(service_timeout));
    schedule_resend(connection, now);
}

void av_cm_settle(struct av_cm_connection *connection, enum av_cm_state state)
{
    connection->state = state;
    if (connection->owner)
        av_timer_cancel(connection->manager->timers, &connection->timer);
}

void av_cm_enter_timewait(struct av_cm_connection *connection, av_time now)
{
    const unsigned exponent = AV_MIN(connection->terms.path.ack_timeout, LONGEST_TIMEWAIT);
    connection->state = AV_CM_TIMEWAIT;
    if (connection->owner)
        av_timer_move(connection->manager->timers, &connection->timer,
                      now + av_cm_duration(exponent));
}

static bool awaits_answer(const struct av_cm_connection *connection)
{
    return connection->state == AV_CM_REQ_SENT || connection->state == AV_CM_REP_SENT ||
           connection->state == AV_CM_DREQ_SENT;
}

static void expire(struct av_timer *timer, av_time now)
{
    struct av_cm_connection *connection = AV_CONTAINER(timer, struct av_cm_connection, timer);
    if (awaits_answer(connection) && now < connection->gives_up_at) {
        av_cm_send_again(connection);
        connection->interval =
            AV_MIN(2 * connection->interval, connection->is_acknowledged
                                                 ? av_cm_duration(AV_CM_RESPONSE_TIMEOUT)
                                                 : LONGEST_INTERVAL);
        schedule_resend(connection, now);
    } else if (!connection->owner) {
        av_cm_connection_destroy(connection);
    } else if (connection->state == AV_CM_DREQ_SENT) {
        av_cm_enter_timewait(connection, now);
        av_cm_tell(connection, AV_CM_NEWS_DISCONNECT_UNANSWERED, NULL);
    } else {
        const bool was_over = connection->state == AV_CM_TIMEWAIT;
        connection->state = AV_CM_CLOSED;
        av_cm_tell(connection, was_over ? AV_CM_NEWS_TIMEWAIT_OVER : AV_CM_NEWS_UNANSWERED, NULL);
    }
}

struct av_cm_connection *av_cm_connection_create(struct av_cm_manager *manager)
{
    struct av_cm_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    do {
        connection->local_id = manager->next_id;
        manager->next_id = (manager->next_id & manager->fixed_id_bits) |
                           ((manager->next_id + 1) & ~manager->fixed_id_bits);
    } while (connection->local_id == 0 ||
             av_table_first(&manager->by_local_id, connection->local_id));
    connection->manager = manager;
    av_table_add(&manager->by_local_id, &connection->by_local_id, connection->local_id);
    av_timer_init(&connection->timer, expire);
    av_list_init(&connection->in_peer);
    av_list_init(&connection->in_remnants);
    return connection;
}

void av_cm_connection_destroy(struct av_cm_connection *connection)
{
    struct av_cm_manager *manager = connection->manager;
    av_cm_peer_leave(connection);
    av_timer_cancel(manager->timers, &connection->timer);
    av_table_remove(&manager->by_local_id, &connection->by_local_id);
    if (connection->is_passive)
        av_table_remove(&manager->by_remote_id, &connection->by_remote_id);
    manager->remnant_count -= av_list_is_linked(&connection->in_remnants);
    av_list_remove(&connection->in_remnants);
    free(connection);
}

struct av_cm_connection *av_cm_prepare(struct av_cm_manager *manager, const struct av_mad *request,
                                       void *owner)
{
    struct av_cm_connection *connection = av_cm_connection_create(manager);
    if (!connection)
        return NULL;
    connection->owner = owner;
    connection->is_datagram = request->kind == AV_MAD_SIDR_REQ;
    connection->transaction = connection->local_id;
    connection->terms = (struct av_cm_terms){
        .path = request->path,
        .transport = request->transport,
        .local_qp = request->qp_number,
        .responder_resources = request->responder_resources,
        .initiator_depth = request->initiator_depth,
        .retry_count = request->retry_count,
    };
    struct av_mad *mad = &connection->sent;
    *mad = *request;
    mad->guid = manager->guid;
    mad->local_response_timeout = mad->remote_response_timeout = AV_CM_RESPONSE_TIMEOUT;
    mad->cm_retries = AV_CM_RETRIES;
    if (mad->transport == AV_TRANSPORT_EXTENDED) /* XRC's initiator never responds */
        mad->responder_resources = mad->retry_count = mad->rnr_retry_count = mad->srq = 0;
    return connection;
}

int av_cm_request(struct av_cm_connection *connection, const struct av_cm_place *to, av_time now)
{
    if (connection->state != AV_CM_PREPARED)
        return -EINVAL;
    const int error = av_cm_peer_join(connection, to, now);
    if (error)
        return error;
    connection->terms.path.remote_gid = to->gid;
    connection->terms.path.remote_lid = to->lid;
    connection->sent.path = connection->terms.path;
    ask(connection, AV_CM_REQ_SENT, &connection->sent, now);
    return 0;
}

static void answer_sidr(struct av_cm_connection *connection, struct av_mad mad, uint32_t status)
{
    mad.kind = AV_MAD_SIDR_REP;
    mad.status = status;
    mad.service_id = connection->service_id;
    av_cm_settle(connection, AV_CM_CLOSED);
    av_cm_send(connection, &mad);
}

int av_cm_reply(struct av_cm_connection *connection, const struct av_mad *reply, av_time now)
{
    if (connection->state != AV_CM_REQ_RECEIVED)
        return av_cm_refuse_in_progress(connection, "a request to answer");
    if (connection->is_datagram) {
        answer_sidr(connection, *reply, AV_SIDR_SUCCESS);
        return 0;
    }
    struct av_cm_terms *terms = &connection->terms;
    terms->local_qp = reply->qp_number;
    terms->responder_resources = reply->responder_resources;
    terms->initiator_depth = reply->initiator_depth;
    struct av_mad mad = *reply;
    mad.kind = AV_MAD_REP;
    mad.guid = connection->manager->guid;
    mad.ack_delay = ACK_DELAY;
    if (terms->transport == AV_TRANSPORT_EXTENDED) {
        mad.xrc_qp_number = mad.qp_number;
        mad.qp_number = mad.initiator_depth = mad.flow_control = mad.srq = 0;
    }
    ask(connection, AV_CM_REP_SENT, &mad, now);
    return 0;
}

bool av_cm_may_reject(const struct av_cm_connection *connection)
{
    return connection->is_datagram ? connection->state == AV_CM_REQ_RECEIVED
                                   : connection->state <= AV_CM_REP_RECEIVED;
}

int av_cm_reject(struct av_cm_connection *connection, const struct av_mad *rejection)
{
    const enum av_cm_state state = connection->state;
    if (!av_cm_may_reject(connection))
        return av_cm_refuse_in_progress(connection, "a request or a reply to answer");
    if (connection->is_datagram) {
        answer_sidr(connection, *rejection, AV_SIDR_REJECT);
        return 0;
    }
    struct av_mad mad = *rejection;
    mad.kind = AV_MAD_REJ;
    mad.subject = state == AV_CM_REQ_RECEIVED   ? AV_MAD_ABOUT_REQ
                  : state == AV_CM_REP_RECEIVED ? AV_MAD_ABOUT_REP
                                                : AV_MAD_ABOUT_OTHER;
    if (mad.status == AV_REJ_TIMEOUT) {
        mad.guid = connection->manager->guid;
        mad.info_bytes = sizeof mad.guid;
    }
    av_cm_settle(connection, AV_CM_CLOSED);
    av_cm_send(connection, &mad);
    return 0;
}

void av_cm_abandon(struct av_cm_connection *connection)
{
    av_cm_settle(connection, AV_CM_CLOSED);
}

int av_cm_confirm(struct av_cm_connection *connection)
{
    if (connection->state != AV_CM_REP_RECEIVED)
        return av_cm_refuse_in_progress(connection, "a reply to confirm");
    av_cm_settle(connection, AV_CM_ESTABLISHED);
    av_cm_send(connection, &(struct av_mad){.kind = AV_MAD_RTU});
    return 0;
}

int av_cm_assume_established(struct av_cm_connection *connection, av_time now)
{
    if (connection->state != AV_CM_REP_SENT)
        return connection->state == AV_CM_ESTABLISHED
                   ? -EISCONN
                   : av_cm_refuse_in_progress(connection, "rdma_accept just before");
    av_cm_settle(connection, AV_CM_ESTABLISHED);
    av_cm_tell(connection, AV_CM_NEWS_ESTABLISHED, NULL);
    if (connection->wants_disconnect)
        av_cm_disconnect(connection, now);
    return 0;
}

void av_cm_disconnect(struct av_cm_connection *connection, av_time now)
{
    if (connection->state == AV_CM_ESTABLISHED) {
        const struct av_mad mad = {.kind = AV_MAD_DREQ, .qp_number = connection->terms.remote_qp};
        connection->transaction = UINT64_C(1) << 32 | connection->local_id;
        ask(connection, AV_CM_DREQ_SENT, &mad, now);
    } else if (connection->state == AV_CM_DREQ_RECEIVED) {
        av_cm_enter_timewait(connection, now);
        av_cm_send(connection, &(struct av_mad){.kind = AV_MAD_DREP});
    } else if (connection->state == AV_CM_REP_SENT) {
        /* Data and the RTU take different ways, so a short exchange can be over before it comes. */
        connection->wants_disconnect = true;
    }
}

static void part(struct av_cm_connection *connection, av_time now)
{
    const uint32_t reason = connection->state == AV_CM_REQ_SENT ? AV_REJ_TIMEOUT : AV_REJ_CONSUMER;
    if (av_cm_may_reject(connection))
        (void)av_cm_reject(connection, &(struct av_mad){.status = reason});
    else
        av_cm_disconnect(connection, now);
}

void av_cm_manager_part(struct av_cm_manager *manager, av_time now)
{
    for (struct av_table_entry *entry = av_table_after(&manager->by_local_id, NULL); entry;
         entry = av_table_after(&manager->by_local_id, entry))
        part(AV_CONTAINER(entry, struct av_cm_connection, by_local_id), now);
}

void av_cm_release(struct av_cm_connection *connection, av_time now)
{
    struct av_cm_manager *manager = connection->manager;
    part(connection, now);
    if (!connection->peer || (connection->is_datagram && !connection->is_passive)) {
        av_cm_connection_destroy(connection);
        return;
    }
    av_cm_peer_lose_user(connection->peer);
    connection->owner = NULL;
    connection->gives_up_at = now + REMNANT_LIFE;
    if (!awaits_answer(connection))
        av_timer_move(manager->timers, &connection->timer, connection->gives_up_at);
    av_list_append(&manager->remnants, &connection->in_remnants);
    if (++manager->remnant_count > MOST_REMNANTS)
        av_cm_connection_destroy(
            AV_CONTAINER(manager->remnants.next, struct av_cm_connection, in_remnants));
}
