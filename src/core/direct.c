#include "core/direct.h"

#include "core/numbers.h"
#include "core/qp.h"
#include "core/system.h"

enum {
    BYTES_PER_COPY = 1 << 20,
    /* A part for each entry, and two more where the tail and the last word are cut off. */
    PARTS_PER_REQUEST = AV_MAX_SGE + 2,
    OWN_PARTS = 2 * PARTS_PER_REQUEST,
    /* What the system call costs, as bytes copied. */
    CALL_BYTES = 8192,
};

/* One system call's worth: whole requests of one kind, of which the first and last may be parts. */
struct plan {
    struct av_crossing crossing;
    uint32_t bytes;
    struct iovec own[OWN_PARTS];
    struct iovec peers[AV_REACH_PARTS];
};

/* The kernel copies part after part. So the tail lands after the rest, and the last word last. */
static uint32_t part_end(uint32_t offset, uint32_t total)
{
    if (total - offset > AV_TAIL_BYTES)
        return total - AV_TAIL_BYTES;
    return total - offset > sizeof(uint64_t) ? total - (uint32_t)sizeof(uint64_t) : total;
}

static bool add_own_parts(const struct av_qp *qp, struct av_send_request *request, uint32_t offset,
                          uint32_t end, struct plan *plan)
{
    const unsigned access = plan->crossing.is_write ? 0 : IBV_ACCESS_LOCAL_WRITE;
    if (offset == 0 && !request->is_inline &&
        !av_scatter_is_valid(qp->pd, request->sges, request->length, access))
        return false;
    unsigned count = plan->crossing.own_count;
    for (struct av_span span; offset < end; offset += span.length) {
        span.length = AV_MIN(part_end(offset, request->length), end) - offset;
        if (request->is_inline)
            span.bytes = (uint8_t *)request->sges + offset;
        else if (!av_scatter_span(qp->pd, request->sges, offset, span.length, access, &span))
            return false;
        plan->own[count++] = (struct iovec){span.bytes, span.length};
    }
    plan->crossing.own_count = count;
    return true;
}

static bool add_request(struct av_qp *qp, struct av_send_request *request, uint32_t offset,
                        struct plan *plan)
{
    struct av_crossing *crossing = &plan->crossing;
    if (request->status != IBV_WC_SUCCESS || !av_direct_suits(qp->peer, request) ||
        (request->kind == AV_PIECE_WRITE) != crossing->is_write)
        return false;
    uint32_t length = AV_MIN(request->length - offset, BYTES_PER_COPY - plan->bytes);
    if (request->length - offset - length < AV_TAIL_BYTES)
        length = request->length - offset;
    uint8_t *place = NULL;
    if (length == 0 || !av_cards_allow(qp, request, crossing->generation, &place) ||
        !add_own_parts(qp, request, offset, offset + length, plan))
        return false;
    plan->peers[crossing->peer_count++] = (struct iovec){place + offset, length};
    plan->bytes += length;
    return true;
}

static bool has_room(const struct plan *plan)
{
    return plan->bytes < BYTES_PER_COPY && plan->crossing.peer_count < AV_REACH_PARTS &&
           plan->crossing.own_count + PARTS_PER_REQUEST <= OWN_PARTS;
}

static void note_copied(struct av_qp *qp, size_t bytes)
{
    struct av_requester *requester = &qp->requester;
    while (bytes > 0) {
        const uint32_t length = av_qp_send_at(qp, requester->sending)->length;
        const uint32_t used = (uint32_t)AV_MIN(bytes, length - requester->served_bytes);
        bytes -= used;
        requester->served_bytes += used;
        av_completer_note_service(qp, requester->served_bytes == length);
    }
}

/* It only asks whether the peer is there, which a byte of its cards tells. */
static bool serve_empty(struct av_qp *qp, const struct av_send_request *request,
                        uint64_t generation)
{
    struct av_path *path = qp->peer->path;
    uint8_t byte;
    const struct av_crossing look = {
        .generation = generation,
        .own = &(struct iovec){&byte, 1},
        .peers = &(struct iovec){(void *)(uintptr_t)path->reach->directory.qps, 1},
        .own_count = 1,
        .peer_count = 1,
    };
    if (request->status != IBV_WC_SUCCESS || !av_cards_allow(qp, request, generation, NULL) ||
        path->reach->copy(path, &look, qp->endpoint->now) == 0)
        return false;
    qp->peer->queued_bytes += CALL_BYTES;
    av_completer_note_service(qp, true);
    return true;
}

AV_HOT bool av_direct_serve(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    struct av_path *path = qp->peer->path;
    const struct av_reach *reach = path->reach;
    struct plan plan;
    plan.bytes = 0;
    plan.crossing = (struct av_crossing){
        .generation = atomic_load_explicit(reach->generation, memory_order_acquire),
        .is_write = av_qp_send_at(qp, requester->sending)->kind == AV_PIECE_WRITE,
        .own = plan.own,
        .peers = plan.peers,
    };
    uint32_t offset = requester->served_bytes;
    for (uint32_t index = requester->sending; index != qp->sends.posted && has_room(&plan);
         index++, offset = 0)
        if (!add_request(qp, av_qp_send_at(qp, index), offset, &plan))
            break;
    const struct av_send_request *oldest = av_qp_send_at(qp, requester->sending);
    if (plan.bytes == 0)
        return oldest->length == 0 && serve_empty(qp, oldest, plan.crossing.generation);

    const size_t copied = reach->copy(path, &plan.crossing, qp->endpoint->now);
    qp->peer->queued_bytes += CALL_BYTES + copied;
    /* The peer runs no code, and shares our host's counters. */
    av_count_sent(qp->endpoint->counters, copied);
    av_count_received(qp->endpoint->counters, copied);
    note_copied(qp, copied);
    return copied > 0 || atomic_load(reach->generation) != plan.crossing.generation;
}

static void set_card(struct av_qp *qp, uint32_t access)
{
    const uint32_t before = qp->card.access;
    if (access == before)
        return;
    if (before == 0) {
        qp->card = (struct av_qp_card){
            .pd = qp->pd,
            .expected_psn = &qp->responder.expected_psn,
            .path_mtu = qp->attr.path_mtu,
            .peer_qp_number = qp->attr.dest_qp_num,
            .peer = qp->peer->path->location,
        };
    }
    __atomic_store_n(&qp->card.access, access, __ATOMIC_RELEASE);
    if (before != 0)
        qp->peer->backend->revoke(qp->peer->path, &qp->card);
}

void av_direct_publish(struct av_qp *qp)
{
    /* In RTR the first request raises an event, which takes a thread of ours. */
    const bool serves = qp->peer && !qp->peer->absence.is_holder && qp->service == AV_SERVICE_RC &&
                        (qp->state == IBV_QPS_RTS || qp->state == IBV_QPS_SQD ||
                         (qp->state == IBV_QPS_RTR && qp->responder.is_established));
    const unsigned served =
        IBV_ACCESS_REMOTE_WRITE | (qp->attr.max_dest_rd_atomic > 0 ? IBV_ACCESS_REMOTE_READ : 0);
    set_card(qp, serves ? qp->attr.qp_access_flags & served : 0);
}

void av_direct_withdraw(struct av_qp *qp)
{
    set_card(qp, 0);
}
