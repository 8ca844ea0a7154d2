/* The completer's waiting: when to ask, when to send again, and when to give up. */
#include "core/explain.h"
#include "core/numbers.h"
#include "core/packets.h"
#include "core/qp.h"
#include "core/system.h"
#include "core/xrc.h"

#define FIRST_BACKOFF (100 * AV_MICROSECOND)
#define LONGEST_BACKOFF (200 * AV_MILLISECOND)
/* A timer this late means that we were stopped, which is not the peer's silence. */
#define OWN_ABSENCE (100 * AV_MILLISECOND)
/* Beyond any wait, and safe to add to the time. */
#define FOREVER (AV_NEVER / 4)

av_time av_completer_own_limit(const struct av_qp *qp)
{
    if (qp->service == AV_SERVICE_UC)
        return 0;
    if (qp->attr.timeout == 0)
        return FOREVER;
    return (UINT64_C(4096) << qp->attr.timeout) * (qp->attr.retry_cnt + 1U);
}

static av_time query_interval(const struct av_qp *qp)
{
    return AV_MIN(AV_MAX(av_completer_own_limit(qp) / 4, 10 * AV_MILLISECOND), AV_SECOND);
}

static av_time give_up_time(const struct av_qp *qp)
{
    const struct av_requester *requester = &qp->requester;
    if (requester->refusal == AV_REFUSED_FOR_GOOD)
        return requester->progress_at + av_completer_own_limit(qp);
    /* A peer that is busy with other QPs on the same path is not silent. */
    const av_time since = requester->refusal == AV_NOT_REFUSED
                              ? AV_MAX(requester->progress_at, qp->peer->heard_at)
                              : requester->progress_at;
    const av_time patience = qp->endpoint->node->settings.patience_ms * AV_MILLISECOND;
    return since + AV_MAX(av_completer_own_limit(qp), patience);
}

static av_time query_time(const struct av_qp *qp)
{
    return AV_MAX(qp->requester.progress_at, qp->requester.queried_at) + query_interval(qp);
}

static void arm(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    const av_time next = requester->paused_until ? requester->paused_until : query_time(qp);
    av_timer_arm(&qp->endpoint->timers, &requester->timer, AV_MIN(next, give_up_time(qp)));
}

static bool is_waiting(const struct av_qp *qp)
{
    const uint32_t end = qp->state == IBV_QPS_SQD ? qp->requester.started : qp->sends.posted;
    return qp->sends.completed != end;
}

bool av_completer_is_overdue(const struct av_qp *qp)
{
    return is_waiting(qp) && qp->endpoint->now >= give_up_time(qp);
}

static void check_on_peer(struct av_timer *timer, av_time now)
{
    struct av_qp *qp = AV_CONTAINER(timer, struct av_qp, requester.timer);
    struct av_requester *requester = &qp->requester;
    if (qp->service == AV_SERVICE_UD || av_xrc_must_aim(qp)) {
        av_requester_start(qp);
        return;
    }
    if (timer->late > OWN_ABSENCE && requester->progress_at < now)
        requester->progress_at = AV_MIN(requester->progress_at + timer->late, now);
    if (qp->endpoint->carries_packets) {
        av_packet_completer_check(qp);
        return;
    }
    if (requester->paused_until && now >= requester->paused_until) {
        requester->paused_until = 0;
        requester->queried_at = now;
        av_peer_schedule(qp);
    }
    if (!is_waiting(qp)) {
        requester->paused_until = 0;
        return;
    }
    if (qp->peer && qp->peer->absence.is_holder)
        return; /* its clock starts again when it goes over to another peer */
    if (now >= give_up_time(qp)) {
        av_completer_give_up(qp);
        return;
    }
    if (!requester->paused_until && now >= query_time(qp)) {
        requester->queried_at = now;
        requester->owes_query = true;
        av_peer_schedule(qp);
    }
    arm(qp);
}

void av_completer_init(struct av_qp *qp)
{
    av_timer_init(&qp->requester.timer, check_on_peer);
}

void av_completer_forget_peer(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    requester->paused_until = requester->backoff = requester->gave_up_at = 0;
    requester->refusal = AV_NOT_REFUSED;
    requester->owes_query = false;
}

/* Waiting again for every request would stall the program. A query now and then finds out when the
 * peer is back. */
AV_ASIDE static bool loses_at_once(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    if (qp->peer->heard_at > requester->gave_up_at) {
        requester->gave_up_at = 0;
        return false;
    }
    av_completer_give_up(qp);
    if (qp->endpoint->now >= requester->queried_at + LONGEST_BACKOFF) {
        requester->queried_at = qp->endpoint->now;
        requester->owes_query = true;
        av_peer_schedule(qp);
    }
    return true;
}

void av_completer_start_waiting(struct av_qp *qp)
{
    if (qp->requester.gave_up_at && loses_at_once(qp))
        return;
    qp->requester.progress_at = qp->endpoint->now;
    arm(qp);
}

static void revoke_payloads(struct av_qp *qp)
{
    if (qp->peer)
        qp->peer->backend->revoke(qp->peer->path, &qp->requester.sender);
}

AV_ASIDE void av_completer_fail(struct av_qp *qp, enum ibv_wc_status status)
{
    av_explain_send_failure(qp, status);
    if (av_qp_is_reliable(qp)) {
        av_qp_revoke_requests(qp);
        av_qp_complete_send(qp, status);
        av_qp_fail(qp);
    } else {
        revoke_payloads(qp);
        av_qp_complete_send(qp, status);
        av_qp_halt_sends(qp);
    }
}

AV_ASIDE void av_completer_give_up(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    if (av_qp_is_reliable(qp)) {
        av_count(qp->endpoint->counters, AV_COUNT_RETRIES_EXCEEDED, 1);
        av_completer_fail(qp, IBV_WC_RETRY_EXC_ERR);
        return;
    }
    av_explain_lost_sends(qp);
    revoke_payloads(qp);
    requester->gave_up_at = qp->endpoint->now;
    requester->attempt++;
    requester->sent_bytes = 0;
    requester->paused_until = requester->backoff = 0;
    requester->is_cautious = false;
    requester->refusal = AV_NOT_REFUSED;
    while (is_waiting(qp)) {
        av_count(qp->endpoint->counters, AV_COUNT_SEND_DISCARDS, 1);
        av_requester_settle_oldest(qp);
    }
    av_qp_report_drained(qp);
}

void av_completer_pause(struct av_qp *qp, av_time delay)
{
    av_requester_rewind(qp);
    qp->requester.paused_until = qp->endpoint->now + delay;
    arm(qp);
}

void av_completer_back_off(struct av_qp *qp, enum av_refusal refusal)
{
    struct av_requester *requester = &qp->requester;
    requester->refusal = refusal;
    requester->backoff = AV_MIN(requester->backoff * 3 / 2 + FIRST_BACKOFF, LONGEST_BACKOFF);
    av_completer_pause(qp, requester->backoff);
}

void av_completer_peer_moved(struct av_qp *qp, av_time not_ready_until)
{
    struct av_requester *requester = &qp->requester;
    if (!is_waiting(qp))
        return;
    av_requester_start_over(qp);
    requester->paused_until = not_ready_until;
    requester->progress_at = qp->endpoint->now;
    arm(qp);
}

void av_completer_path_broke(struct av_qp *qp, enum av_break cause)
{
    qp->requester.owes_query = false;
    if (!is_waiting(qp))
        return;
    /* An RNR wait goes on: nothing was on its way, and the delay is the responder's to set. */
    if (qp->requester.paused_until && qp->requester.refusal == AV_NOT_REFUSED)
        return;
    av_qp_note_nak(qp, 0, 0);
    av_completer_back_off(qp,
                          cause == AV_BREAK_PEER_GONE ? AV_REFUSED_FOR_GOOD : AV_REFUSED_FOR_NOW);
}
