/* The bad wire under RoCE. It holds packets before they are encoded, since their CRC depends on
 * their place in a batch. */
#include "backend_roce/roce.h"

#include "core/dma.h"
#include "core/management.h"
#include "core/peer.h"
#include "inject/plan.h"

/* With IPv4's identification unknown to a receiver, a few bits could flip unnoticed. */
static void damage_last_packet(struct av_roce_batch *batch, uint32_t length, uint64_t damage)
{
    uint8_t *packet = batch->bytes + batch->length - length;
    for (;; damage++) {
        struct av_roce_envelope envelope = batch->envelope;
        uint8_t *byte = &packet[damage / 8 % length];
        *byte ^= (uint8_t)(1U << damage % 8);
        if (!av_roce_is_intact(&envelope, packet, length))
            return;
        *byte ^= (uint8_t)(1U << damage % 8);
    }
}

static bool send_packet(struct av_faulty_wire *wire, struct av_wire_frame *frame, av_time now)
{
    (void)now;
    struct av_path *path = wire->owner;
    struct av_roce_batch *batch = &av_roce_of(path->transport)->batch;
    const struct av_piece *piece = (const void *)frame->bytes;
    const uint64_t packets_before = batch->packets_ever;
    if (frame->damage && piece->destination == AV_MANAGEMENT_QP_NUMBER)
        return true; /* within a host, these travel with no CRC */
    if (!av_roce_add_to_batch(path, piece, frame->bytes + sizeof *piece))
        return false;
    if (frame->damage && batch->packets_ever != packets_before)
        damage_last_packet(batch, av_roce_length(piece), frame->damage);
    return true;
}

static void ask_for_turn(struct av_faulty_wire *wire, av_time now)
{
    (void)now;
    av_peer_wants_flush(((struct av_path *)wire->owner)->peer);
}

const struct av_wire_end av_roce_wire_end = {.send = send_packet, .flush = ask_for_turn};

bool av_roce_queue_with_faults(struct av_path *path, const struct av_piece *piece,
                               const uint8_t *payload)
{
    struct av_faulty_wire *wire = &av_roce_path_of(path)->faulty_wire;
    const av_time now = path->peer->endpoint->now;
    if (av_inject_port_is_down())
        return true;
    if (!av_plan_spoils_wire())
        return av_roce_add_to_batch(path, piece, payload);
    if (!av_wire_has_room(wire, now))
        return false;
    struct av_wire_frame *frame = av_wire_new_frame(sizeof *piece + piece->length);
    if (!frame)
        return true; /* it is lost */
    memcpy(frame->bytes, piece, sizeof *piece);
    av_dma_copy(frame->bytes + sizeof *piece, payload, piece->length);
    av_wire_add(wire, frame, av_roce_length(piece), now);
    av_wire_release(wire, now);
    return true;
}
