#include "core/peer.h"

#include "capture/tap.h"
#include "core/numbers.h"
#include "core/qp.h"
#include "core/system.h"
#include "core/visitors.h"
#include "inject/inject.h"
#include "inject/stream_faults.h"

#include <stdlib.h>

/* Longer than the peer lingers, so that its last questions are answered. */
#define STRANGER_LIFE (3 * AV_SECOND)

/* A datagram that meets a closing path is lost, so those who exchange them close rarely. */
#define CORRESPONDENT_LIFE (600 * AV_SECOND)

enum {
    BYTES_PER_TURN = 256 * 1024
};

struct last_word {
    struct av_list in_peer;
    struct av_piece piece;
};

static void release_acks_when_due(struct av_timer *timer, av_time now)
{
    struct av_peer *peer = AV_CONTAINER(timer, struct av_peer, ack_timer);
    if (av_list_is_empty(&peer->qps_holding_acks))
        return;
    if (now < peer->acks_due) {
        av_timer_arm(&peer->endpoint->timers, timer, peer->acks_due);
        return;
    }
    AV_LIST_EACH (node, &peer->qps_holding_acks)
        av_responder_held_in_vain(AV_CONTAINER(node, struct av_qp, in_holding));
    av_peer_release_acks(peer);
}

static void drop_when_idle(struct av_timer *timer, av_time now)
{
    struct av_peer *peer = AV_CONTAINER(timer, struct av_peer, idle_timer);
    const av_time end = peer->mailbag.is_in_use
                            ? AV_MAX(peer->heard_at, peer->asked_at) + CORRESPONDENT_LIFE
                            : peer->heard_at + STRANGER_LIFE;
    if (peer->must_make_way || (now >= end && !peer->absence.is_holder))
        av_peer_destroy(peer);
    else if (now < end)
        av_timer_arm(&peer->endpoint->timers, timer, end);
}

static void become_stranger(struct av_peer *peer)
{
    struct av_endpoint *endpoint = peer->endpoint;
    endpoint->strangers++;
    av_timer_arm(&endpoint->timers, &peer->idle_timer, endpoint->now + STRANGER_LIFE);
}

static void cease_to_be_stranger(struct av_peer *peer)
{
    peer->endpoint->strangers--;
    av_visitor_unlist(peer);
    av_timer_cancel(&peer->endpoint->timers, &peer->idle_timer);
}

struct av_peer *av_peer_create(struct av_endpoint *endpoint, const struct av_location *location)
{
    struct av_peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;
    if (endpoint->is_captured && !endpoint->carries_packets) {
        peer->tap = av_tap_create(&endpoint->home, location);
        if (!peer->tap) {
            free(peer);
            return NULL;
        }
    }
    peer->endpoint = endpoint;
    av_choice_open(peer, location);
    av_list_init(&peer->in_endpoint);
    av_list_init(&peer->in_bucket);
    av_list_init(&peer->in_output);
    av_list_init(&peer->in_visitors);
    av_list_init(&peer->qps);
    av_list_init(&peer->qps_with_output);
    av_list_init(&peer->qps_holding_acks);
    av_list_init(&peer->last_words);
    av_mailbag_open(&peer->mailbag);
    av_absence_open(peer, location);
    av_list_init(&peer->deputies);
    av_timer_init(&peer->ack_timer, release_acks_when_due);
    av_timer_init(&peer->idle_timer, drop_when_idle);
    become_stranger(peer);
    return peer;
}

static void drop_last_words(struct av_peer *peer)
{
    AV_LIST_EACH (node, &peer->last_words)
        free(AV_CONTAINER(node, struct last_word, in_peer));
    av_list_init(&peer->last_words);
}

void av_peer_destroy(struct av_peer *peer)
{
    cease_to_be_stranger(peer);
    av_timer_cancel(&peer->endpoint->timers, &peer->ack_timer);
    av_list_remove(&peer->in_endpoint);
    av_list_remove(&peer->in_bucket);
    av_list_remove(&peer->in_output);
    drop_last_words(peer);
    av_mailbag_close(peer);
    av_absence_close(peer);
    av_choice_close(peer);
    if (peer->tap)
        av_tap_destroy(peer->tap);
    free(peer);
}

void av_peer_connect(struct av_peer *peer, struct av_qp *qp)
{
    if (av_list_is_empty(&peer->qps)) {
        av_choice_anticipate(peer); /* first: if it fails at once, it finds a stranger */
        cease_to_be_stranger(peer);
    }
    av_list_append(&peer->qps, &qp->in_peer);
    qp->peer = peer;
}

void av_peer_disconnect(struct av_qp *qp)
{
    struct av_peer *peer = qp->peer;
    av_inbound_forget(&peer->inbound, qp);
    av_list_remove(&qp->in_peer);
    av_list_remove(&qp->in_output);
    av_list_remove(&qp->in_holding);
    qp->peer = NULL;
    if (av_list_is_empty(&peer->qps))
        become_stranger(peer);
}

void av_peer_wants_flush(struct av_peer *peer)
{
    av_list_append(&peer->endpoint->peers_with_output, &peer->in_output);
}

void av_peer_schedule(struct av_qp *qp)
{
    av_list_append(&qp->peer->qps_with_output, &qp->in_output);
    av_peer_wants_flush(qp->peer);
}

void av_peer_hold_ack(struct av_qp *qp, av_time due)
{
    struct av_peer *peer = qp->peer;
    if (av_list_is_empty(&peer->qps_holding_acks) || due < peer->acks_due)
        peer->acks_due = due;
    av_list_append(&peer->qps_holding_acks, &qp->in_holding);
    av_timer_arm(&peer->endpoint->timers, &peer->ack_timer, due);
}

void av_peer_release_acks(struct av_peer *peer)
{
    AV_LIST_EACH (node, &peer->qps_holding_acks) {
        av_list_remove(node);
        av_peer_schedule(AV_CONTAINER(node, struct av_qp, in_holding));
    }
}

struct av_fragmenting av_peer_fragmenting(const struct av_peer *peer)
{
    const struct av_settings *settings = &peer->endpoint->node->settings;
    const uint32_t chosen = settings->fragment_bytes;
    const uint32_t bytes = chosen ? AV_MIN(chosen, peer->path->largest_fragment_bytes)
                                  : peer->path->best_fragment_bytes;
    return (struct av_fragmenting){
        .fragment_bytes = peer->faulty_stream ? av_stream_faults_fragment_bytes(bytes) : bytes,
        .reverse = settings->fragment_order == AV_ORDER_AUTO
                       ? peer->backend->reverse_fragments
                       : settings->fragment_order == AV_ORDER_REVERSE,
    };
}

AV_ASIDE bool av_peer_queue_packet(struct av_peer *peer, const struct av_piece *piece,
                                   const uint8_t *payload)
{
    const struct av_packet_link *link = peer->backend->packets;
    av_peer_wants_flush(peer);
    if (!link->queue(peer->path, piece, payload))
        return false;
    peer->queued_bytes += AV_PIECE_BASE_BYTES + piece->length;
    av_count_sent(peer->endpoint->counters, piece->length);
    return true;
}

static inline bool queue_on_stream(struct av_peer *peer, const struct av_piece *piece,
                                   const struct av_payload *payload)
{
    static const struct av_payload nothing;
    uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
    const uint32_t header_length = av_piece_encode(piece, header);
    av_peer_wants_flush(peer);
    if (!peer->backend->queue(peer->path, header, header_length, payload ? payload : &nothing))
        return false;
    peer->queued_bytes += header_length + piece->length;
    av_count_sent(peer->endpoint->counters, piece->length);
    return true;
}

AV_ASIDE static bool queue_unusually(struct av_peer *peer, const struct av_piece *piece,
                                     const struct av_payload *payload)
{
    const uint8_t *bytes = payload ? payload->bytes : NULL;
    if (peer->endpoint->carries_packets)
        return av_peer_queue_packet(peer, piece, bytes);
    /* The port has only just gone down, and the path is about to be closed. */
    if (av_inject_port_is_down() && peer->path != &peer->choice.stand_in)
        return false;
    if (!queue_on_stream(peer, piece, payload))
        return false;
    if (peer->tap)
        av_tap_sent(peer->tap, piece, bytes);
    return true;
}

bool av_peer_queue(struct av_peer *peer, const struct av_piece *piece,
                   const struct av_payload *payload)
{
    return peer->endpoint->is_unusual ? queue_unusually(peer, piece, payload)
                                      : queue_on_stream(peer, piece, payload);
}

bool av_peer_queue_copy(struct av_peer *peer, const uint8_t *bytes, uint32_t header_length,
                        uint32_t payload_length)
{
    const uint32_t length = header_length + payload_length;
    av_peer_wants_flush(peer);
    /* All as header, which backends copy. */
    if (!peer->backend->queue(peer->path, bytes, length, &(struct av_payload){0}))
        return false;
    peer->queued_bytes += length;
    av_count_sent(peer->endpoint->counters, payload_length);
    struct av_piece piece;
    if (peer->tap && av_piece_decode(bytes, &piece))
        av_tap_sent(peer->tap, &piece, bytes + header_length);
    return true;
}

void av_peer_leave_word(struct av_peer *peer, const struct av_piece *piece)
{
    struct last_word *word = malloc(sizeof *word);
    if (!word)
        return;
    word->piece = *piece;
    av_list_init(&word->in_peer);
    av_list_append(&peer->last_words, &word->in_peer);
    av_peer_wants_flush(peer);
}

/* Returns false if some found no room. */
static bool queue_last_words(struct av_peer *peer)
{
    AV_LIST_EACH (node, &peer->last_words) {
        struct last_word *word = AV_CONTAINER(node, struct last_word, in_peer);
        if (!av_peer_queue(peer, &word->piece, NULL))
            return false;
        av_list_remove(node);
        free(word);
    }
    return true;
}

static enum av_emit take_turn(struct av_qp *qp)
{
    enum av_emit answer;
    enum av_emit request;
    if (qp->requests_go_first) {
        request = av_requester_emit(qp);
        answer = av_responder_emit(qp);
    } else {
        answer = av_responder_emit(qp);
        request = av_requester_emit(qp);
    }
    if (answer == AV_EMIT_FULL && request == AV_EMIT_FULL)
        return AV_EMIT_FULL;
    qp->requests_go_first = request == AV_EMIT_FULL;
    if (answer == AV_EMIT_FULL || request == AV_EMIT_FULL)
        return AV_EMIT_FULL;
    return answer == AV_EMIT_MORE || request == AV_EMIT_MORE ? AV_EMIT_MORE : AV_EMIT_DONE;
}

/* A piece from each role in rotation, so that a long message holds up nobody. A QP that finds the
 * path full keeps its place, unless it has just filled it; the others are still asked, since a
 * short piece may fit. */
AV_ASIDE static bool take_turns(struct av_peer *peer)
{
    enum {
        REFUSALS_PER_TURN = 8,
        NEGLIGIBLE_BYTES = 1024,
    };
    struct av_list *queue = &peer->qps_with_output;
    struct av_list *node = queue->next;
    unsigned refusals = 0;
    while (node != queue && refusals < REFUSALS_PER_TURN) {
        if (peer->queued_bytes >= BYTES_PER_TURN)
            return true;
        struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_output);
        const size_t before = peer->queued_bytes;
        const enum av_emit result = take_turn(qp);
        if (result == AV_EMIT_FULL && peer->queued_bytes - before <= NEGLIGIBLE_BYTES) {
            refusals++;
            node = node->next;
            continue;
        }
        struct av_list *previous = node->previous;
        av_list_remove(node);
        if (result != AV_EMIT_DONE)
            av_list_append(queue, node);
        node = previous->next;
    }
    return false;
}

size_t av_peer_transmit(struct av_peer *peer)
{
    av_peer_release_acks(peer);
    const bool has_said_all = queue_last_words(peer);
    if (!av_mailbag_is_empty(&peer->mailbag))
        av_mailbag_drain(peer);
    const bool has_more =
        has_said_all && !av_list_is_empty(&peer->qps_with_output) && take_turns(peer);
    const size_t queued = peer->queued_bytes;
    peer->queued_bytes = 0;
    av_list_remove(&peer->in_output);
    peer->backend->flush(peer->path, peer->endpoint->now);
    if (has_more)
        av_peer_wants_flush(peer);
    return queued;
}

void av_peer_has_room(struct av_peer *peer)
{
    if (!av_list_is_empty(&peer->qps_with_output) || !av_list_is_empty(&peer->last_words) ||
        !av_mailbag_is_empty(&peer->mailbag))
        av_peer_wants_flush(peer);
}

void av_peer_heard(struct av_peer *peer)
{
    peer->heard_at = peer->endpoint->now;
}

void av_peer_start_afresh(struct av_peer *peer, enum av_break cause)
{
    drop_last_words(peer);
    peer->inbound = (struct av_inbound){0};
    if (peer->tap)
        av_tap_path_broke(peer->tap);
    av_mailbag_path_broke(peer, cause);
    av_absence_note_break(peer, cause);
    if (av_list_is_empty(&peer->qps))
        av_timer_arm(&peer->endpoint->timers, &peer->idle_timer,
                     peer->endpoint->now + STRANGER_LIFE);
    AV_LIST_EACH (node, &peer->qps) {
        struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_peer);
        av_responder_start_over(qp);
        av_completer_path_broke(qp, cause);
    }
    av_peer_has_room(peer);
}

void av_peer_payload_faulted(const struct av_payload_tag *tag)
{
    tag->sender->faulted(tag->sender, tag->serial);
}

/* For as long as we linger. Closing many QPs must not wait for each dead peer in turn. */
static bool is_silent(const struct av_peer *peer)
{
    return peer->endpoint->now >= AV_MAX(peer->heard_at, peer->asked_at) + AV_LINGER;
}

bool av_peer_may_ask_again(struct av_peer *peer)
{
    if (peer->absence.is_holder)
        return peer->endpoint->presence != AV_PRESENT ||
               (peer->absence.must_call && peer->endpoint->now < peer->absence.held_until);
    if (peer->endpoint->now >= peer->choice.in_doubt_until)
        return false;
    AV_LIST_EACH (node, &peer->qps) {
        const struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_peer);
        if (av_qp_is_reliable(qp) && qp->responder.is_established)
            return av_choice_is_in_doubt(peer);
    }
    return false;
}

bool av_peer_settle(struct av_peer *peer)
{
    const bool may_ask_again = av_peer_may_ask_again(peer);
    if (peer->absence.is_holder)
        return !may_ask_again ||
               (av_list_is_empty(&peer->qps) && av_mailbag_is_empty(&peer->mailbag));
    av_peer_release_acks(peer);
    if (av_list_is_linked(&peer->in_output))
        av_peer_transmit(peer);
    const bool has_all = peer->backend->settle(peer->path, peer->endpoint->now) &&
                         !av_list_is_linked(&peer->in_output) &&
                         av_list_is_empty(&peer->last_words) && av_mailbag_is_empty(&peer->mailbag);
    return !may_ask_again && (has_all || is_silent(peer));
}
