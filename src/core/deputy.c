#include "core/deputy.h"

#include "core/qp_tally.h"
#include "core/system.h"
#include "core/xrc.h"

static void dismiss(struct av_qp *deputy)
{
    av_outcomes_publish(&deputy->endpoint->outcomes); /* they point to it */
    av_responder_take_leave(deputy);
    av_timer_cancel(&deputy->endpoint->timers, &deputy->overflow_timer);
    av_list_remove(&deputy->xrc.in_owner);
    av_list_remove(&deputy->xrc.in_peer);
    av_qp_turn_to(deputy, NULL);
    av_qp_free(deputy);
}

void av_deputies_dismiss(struct av_qp *anchor)
{
    AV_LIST_EACH (node, &anchor->xrc.deputies)
        dismiss(AV_CONTAINER(node, struct av_qp, xrc.in_owner));
}

void av_deputies_forget(struct av_qp *anchor)
{
    AV_LIST_EACH (node, &anchor->xrc.deputies) {
        struct av_qp *deputy = AV_CONTAINER(node, struct av_qp, xrc.in_owner);
        av_qp_orphan(deputy);
        av_list_remove(&deputy->xrc.in_owner);
        av_list_remove(&deputy->xrc.in_peer);
        av_qp_free(deputy);
    }
}

/* One may hold the receive of a message that its sender never finished. */
static void dismiss_outdated(struct av_qp *anchor)
{
    AV_LIST_EACH (node, &anchor->xrc.deputies) {
        struct av_qp *deputy = AV_CONTAINER(node, struct av_qp, xrc.in_owner);
        if (!av_qp_is_current_deputy(deputy)) {
            av_qp_fail(deputy);
            dismiss(deputy);
        }
    }
}

/* A packet doesn't say which QP sent it. */
static bool comes_from(const struct av_peer *peer, const struct av_piece *request,
                       uint32_t qp_number)
{
    return request->source == qp_number || peer->endpoint->carries_packets;
}

static struct av_qp *find(struct av_peer *peer, const struct av_srq *srq,
                          const struct av_piece *request)
{
    AV_LIST_EACH (node, &peer->deputies) {
        struct av_qp *deputy = AV_CONTAINER(node, struct av_qp, xrc.in_peer);
        if (deputy->srq == srq && deputy->number == request->destination &&
            comes_from(peer, request, deputy->attr.dest_qp_num) && av_qp_is_current_deputy(deputy))
            return deputy;
    }
    return NULL;
}

static struct av_qp *appoint(struct av_peer *peer, struct av_qp *anchor,
                             struct av_xrc_target *target, uint32_t life)
{
    dismiss_outdated(anchor);
    const struct ibv_qp_init_attr init = {.qp_type = IBV_QPT_XRC_RECV,
                                          .recv_cq = &anchor->receives.cq->verbs,
                                          .srq = &anchor->srq->verbs};
    struct av_qp *deputy;
    if (av_qp_allocate(anchor->owner, &init, &deputy) != 0)
        return NULL;
    const uint32_t path_mtu = target->path_mtu;
    deputy->endpoint = peer->endpoint;
    deputy->pd = deputy->receive_pd;
    deputy->state = IBV_QPS_RTS;
    deputy->attr.path_mtu = (enum ibv_mtu)AV_MIN(path_mtu, IBV_MTU_4096);
    deputy->attr.ah_attr =
        (struct ibv_ah_attr){.grh.traffic_class = (uint8_t)target->traffic_class, .is_global = 1};
    deputy->responder.is_established = true;
    deputy->xrc.target = target;
    deputy->xrc.life = life;
    av_list_append(&anchor->xrc.deputies, &deputy->xrc.in_owner);
    av_list_append(&peer->deputies, &deputy->xrc.in_peer);
    av_peer_connect(peer, deputy);
    return deputy;
}

static struct av_qp *admit(struct av_peer *peer, struct av_qp *anchor,
                           const struct av_piece *request, uint8_t *syndrome)
{
    struct av_xrc_target *target =
        request->destination ? av_xrc_table_find(&anchor->srq->xrcd->table, request->destination)
                             : NULL;
    *syndrome = AV_NAK_GONE;
    if (!target)
        return NULL;
    const uint32_t state = target->state;
    const uint32_t life = target->life;
    const struct av_location expected = av_xrc_target_peer(target);
    const uint32_t sender = target->peer_qp_number;
    const struct av_peer *elsewhere = av_absence_find(peer->endpoint, &expected);
    if (elsewhere && elsewhere->absence.is_holder) {
        *syndrome = AV_NO_ANSWER;
        return NULL;
    }
    const bool is_ready = state != IBV_QPS_RESET && state != IBV_QPS_INIT;
    if (is_ready &&
        (!comes_from(peer, request, sender) || !av_location_equal(&expected, &peer->absence.home)))
        return NULL;
    *syndrome = AV_NAK_NOT_READY;
    struct av_qp *deputy = is_ready ? appoint(peer, anchor, target, life) : NULL;
    if (deputy) {
        deputy->number = request->destination;
        deputy->attr.dest_qp_num = sender;
        av_qp_tally_open(deputy);
        av_qp_tally_follow(deputy);
    }
    return deputy;
}

static void follow_target(struct av_qp *deputy)
{
    const struct av_xrc_target *target = deputy->xrc.target;
    deputy->responder.expected_psn = target->expected_psn & AV_PSN_MASK;
    deputy->responder.messages = target->messages;
    deputy->attr.qp_access_flags = target->access;
    deputy->attr.min_rnr_timer = target->min_rnr_timer & AV_NAK_RNR_TIMER_MASK;
    deputy->attr.max_dest_rd_atomic = (uint8_t)target->max_rd_atomic;
    if (target->state == IBV_QPS_ERR && deputy->state != IBV_QPS_ERR)
        av_qp_fail(deputy);
}

AV_ASIDE struct av_qp *av_deputy_for(struct av_peer *peer, const struct av_piece *request,
                                     uint8_t *syndrome)
{
    struct av_qp *anchor = av_endpoint_qp(peer->endpoint, request->selector);
    *syndrome = AV_NAK_NO_SUCH_SRQ;
    if (!anchor || anchor->type != IBV_QPT_XRC_RECV || !anchor->srq)
        return NULL;
    struct av_qp *deputy = find(peer, anchor->srq, request);
    if (!deputy)
        deputy = admit(peer, anchor, request, syndrome);
    if (deputy)
        follow_target(deputy);
    return deputy;
}
