/* Reading answers, and going back to the first packet that has none. */
#include "core/packets.h"
#include "core/system.h"

/* A socket drops more than a fabric does, so a long timeout is not waited out the first few times.
 */
#define FIRST_RESEND (100 * AV_MILLISECOND)
#define SHORTEST_RESEND AV_MILLISECOND
#define LONGEST_BACKOFF (500 * AV_MILLISECOND)
#define LONGEST_RESEND (4 * AV_SECOND)

enum {
    SMALLEST_WINDOW = 4,
    LARGEST_WINDOW = 512,
    MOST_DOUBLINGS = 6,
};

static av_time resend_interval(const struct av_qp *qp)
{
    const unsigned timeouts = qp->requester.window.timeouts;
    const av_time early = AV_MIN(FIRST_RESEND << AV_MIN(timeouts, MOST_DOUBLINGS), LONGEST_RESEND);
    av_time own = qp->attr.timeout ? UINT64_C(4096) << qp->attr.timeout : early;
    own = AV_MAX(own, SHORTEST_RESEND);
    /* Past the QP's own retries, only --patience keeps it going. */
    if (timeouts > qp->attr.retry_cnt)
        own <<= AV_MIN(timeouts - qp->attr.retry_cnt, MOST_DOUBLINGS);
    return AV_MAX(AV_MIN(own, early), qp->requester.backoff);
}

static av_time resend_time(const struct av_qp *qp)
{
    return qp->requester.queried_at + resend_interval(qp);
}

static av_time give_up_time(const struct av_qp *qp)
{
    const av_time patience = qp->endpoint->node->settings.patience_ms * AV_MILLISECOND;
    return qp->requester.progress_at + AV_MAX(av_completer_own_limit(qp), patience);
}

static bool is_hopeless(const struct av_qp *qp)
{
    const av_time since = qp->requester.progress_at;
    const struct av_packet_link *link = qp->peer->backend->packets;
    return qp->endpoint->now >= give_up_time(qp) ||
           (qp->endpoint->now >= since + av_completer_own_limit(qp) &&
            link->is_gone(qp->peer->path, qp->attr.dest_qp_num, since));
}

static void arm(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    const av_time own_end = requester->progress_at + av_completer_own_limit(qp);
    const av_time end = own_end > qp->endpoint->now ? own_end : give_up_time(qp);
    av_timer_arm(&qp->endpoint->timers, &requester->timer,
                 requester->paused_until ? requester->paused_until : AV_MIN(resend_time(qp), end));
}

static void send_from_confirmed(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    const uint32_t packets =
        requester->window.confirmed_psn - av_qp_send_at(qp, qp->sends.completed)->psn;
    requester->sending = qp->sends.completed;
    requester->sent_bytes =
        requester->sending == requester->started ? 0 : packets * av_packet_bytes(qp);
    requester->open_reads = 0;
    av_peer_schedule(qp);
}

static void go_back(struct av_qp *qp)
{
    struct av_packet_window *window = &qp->requester.window;
    window->size = (uint16_t)AV_MAX(window->size / 2, SMALLEST_WINDOW);
    window->has_lost = window->is_recovering = true;
    qp->requester.queried_at = qp->endpoint->now;
    av_tally_retries(&qp->tally, 1);
    send_from_confirmed(qp);
}

void av_packet_completer_start(struct av_qp *qp)
{
    qp->requester.progress_at = qp->requester.queried_at = qp->endpoint->now;
    arm(qp);
}

AV_ASIDE void av_packet_completer_check(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    struct av_packet_window *window = &requester->window;
    const av_time now = qp->endpoint->now;
    if (requester->paused_until && now >= requester->paused_until) {
        requester->paused_until = 0;
        requester->queried_at = now;
        av_peer_schedule(qp);
    }
    if (qp->sends.completed == requester->started || window->confirmed_psn == window->unsent_psn)
        return;
    if (!requester->paused_until && is_hopeless(qp)) {
        av_completer_give_up(qp);
        return;
    }
    if (!requester->paused_until && now >= resend_time(qp)) {
        window->has_timed_out = true;
        window->timeouts = (uint8_t)AV_MIN(window->timeouts + 1, UINT8_MAX);
        go_back(qp);
    }
    arm(qp);
}

/* It doubles each round trip until the first loss, and from then on gains a packet. */
static void widen(struct av_packet_window *window, uint32_t packets)
{
    const uint32_t credit = window->growth + packets;
    const uint32_t gain = window->has_lost ? credit / window->size : packets;
    window->growth = (uint16_t)(credit % window->size);
    window->size = (uint16_t)AV_MIN(window->size + gain, LARGEST_WINDOW);
}

/* These packets are the oldest request's. */
static void confirm(struct av_qp *qp, uint32_t packets)
{
    struct av_requester *requester = &qp->requester;
    struct av_packet_window *window = &requester->window;
    const bool overtakes = av_packet_next_psn(qp) - window->confirmed_psn < packets;
    /* The timer is then set for a wait that this progress has made needless. */
    const bool was_held_up = requester->paused_until || window->timeouts > 0;
    window->confirmed_psn += packets;
    if (window->timeouts == 0)
        requester->backoff -= requester->backoff / 16;
    window->timeouts = requester->rnr_retries = 0;
    window->is_recovering = false;
    requester->progress_at = requester->queried_at = qp->endpoint->now;
    requester->paused_until = 0;
    if (was_held_up)
        arm(qp);
    widen(window, packets);
    if (window->confirmed_psn == av_qp_send_at(qp, qp->sends.completed)->end_psn) {
        av_qp_complete_send(qp, IBV_WC_SUCCESS);
        av_qp_report_drained(qp);
    }
    if (overtakes) /* an answer from before we went back */
        send_from_confirmed(qp);
    else if (requester->sending != qp->sends.posted)
        av_peer_schedule(qp);
}

/* False if a READ or an atomic before `psn` still lacks its own answer. */
static bool confirm_before(struct av_qp *qp, uint32_t psn)
{
    const struct av_packet_window *window = &qp->requester.window;
    while (window->confirmed_psn != psn) {
        const struct av_send_request *oldest = av_qp_send_at(qp, qp->sends.completed);
        if (av_request_is_read_or_atomic(oldest))
            return false;
        confirm(qp, AV_MIN(psn - window->confirmed_psn, oldest->end_psn - window->confirmed_psn));
    }
    return true;
}

/* The rest of the answers from before we went back are no news. One that starts lower again is. */
static void take_stray(struct av_qp *qp, uint32_t psn)
{
    struct av_packet_window *window = &qp->requester.window;
    if (!window->is_recovering ||
        psn - window->confirmed_psn < window->stray_psn - window->confirmed_psn)
        go_back(qp);
    window->stray_psn = psn;
}

/* The peer is working through packets that we sent again in vain: the path is slower than the
 * timeout allows for, and going on like that would choke it. */
static void take_repeated_ack(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    requester->queried_at = qp->endpoint->now;
    requester->progress_at = AV_MAX(qp->endpoint->now, requester->paused_until);
    if (requester->window.has_timed_out)
        requester->backoff = AV_MIN(4 * resend_interval(qp), LONGEST_BACKOFF);
    requester->window.has_timed_out = false;
}

static void take_nak(struct av_qp *qp, uint8_t syndrome)
{
    if (syndrome == AV_NAK_SEQUENCE) {
        go_back(qp);
    } else if ((syndrome & ~AV_NAK_RNR_TIMER_MASK) != AV_NAK_RNR) {
        av_completer_fail(qp, av_completer_status_for(syndrome));
    } else if (!qp->requester.paused_until) {
        const av_time delay = av_completer_judge_rnr(qp, syndrome & AV_NAK_RNR_TIMER_MASK);
        if (delay == 0)
            return;
        qp->requester.paused_until = qp->endpoint->now + delay;
        qp->requester.window.timeouts = 0;
        av_tally_retries(&qp->tally, 1);
        send_from_confirmed(qp);
        arm(qp);
    }
}

static enum ibv_wc_status store(struct av_qp *qp, const struct av_send_request *request,
                                const struct av_piece *part, const uint8_t *bytes)
{
    struct av_assembly *assembly = &qp->requester.read_data;
    if (part->offset == 0) {
        av_assembly_open(assembly, qp->pd, request->sges, IBV_ACCESS_LOCAL_WRITE, part);
        if (!av_assembly_has_access(assembly))
            return IBV_WC_LOC_PROT_ERR;
    }
    if (!av_assembly_admit(assembly, part))
        return IBV_WC_BAD_RESP_ERR;
    const bool is_stored = av_assembly_store(assembly, part->offset, bytes, part->length) &&
                           (!(part->flags & AV_PIECE_LAST) || av_assembly_finish(assembly));
    return is_stored ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR;
}

/* Its place follows from its PSN: a READ that is resumed has a second "first" response. */
static void take_data(struct av_qp *qp, const struct av_piece *answer, const uint8_t *payload)
{
    struct av_requester *requester = &qp->requester;
    const struct av_send_request *request = av_qp_send_at(qp, qp->sends.completed);
    const bool is_result = answer->kind == AV_PIECE_ATOMIC_RESULT;
    struct av_piece part = {
        .offset = (requester->window.confirmed_psn - request->psn) * av_packet_bytes(qp),
        .total = request->length,
    };
    part.length = AV_MIN(part.total - part.offset, av_packet_bytes(qp));
    const uint32_t end = part.offset + part.length;
    part.flags = end == part.total ? AV_PIECE_LAST : 0;
    const bool fits = is_result ? request->kind > AV_PIECE_READ
                                : request->kind == AV_PIECE_READ && answer->length == part.length;
    const enum ibv_wc_status status =
        fits ? store(qp, request, &part, is_result ? (const uint8_t *)&answer->operand : payload)
             : IBV_WC_BAD_RESP_ERR;
    if (status != IBV_WC_SUCCESS) {
        av_completer_fail(qp, status);
        return;
    }
    if ((end == part.total || end % AV_READ_PART_BYTES == 0) && requester->open_reads > 0)
        requester->open_reads--;
    confirm(qp, 1);
}

void av_packet_completer_take(struct av_qp *qp, const struct av_piece *answer,
                              const uint8_t *payload)
{
    const struct av_packet_window *window = &qp->requester.window;
    const uint32_t ahead = av_psn_distance(window->confirmed_psn, answer->psn);
    const uint32_t unanswered = window->unsent_psn - window->confirmed_psn;
    if (qp->sends.completed == qp->requester.started ||
        ahead >= unanswered + (answer->kind == AV_PIECE_ACK)) {
        if (answer->kind == AV_PIECE_NAK)
            av_qp_note_nak(qp, answer->detail, answer->psn);
        return;
    }
    const uint32_t psn = window->confirmed_psn + ahead;
    if (answer->kind == AV_PIECE_ACK && ahead == 0)
        take_repeated_ack(qp);
    else if (!confirm_before(qp, psn))
        take_stray(qp, psn);
    else if (answer->kind == AV_PIECE_NAK)
        take_nak(qp, answer->detail);
    else if (answer->kind != AV_PIECE_ACK)
        take_data(qp, answer, payload);
}
