#include "inject/stream_faults.h"

#include "core/dma.h"
#include "core/limits.h"
#include "core/numbers.h"
#include "inject/plan.h"
#include "inject/wire.h"

#include <stdlib.h>

struct av_faulty_stream {
    struct av_backend table;
    struct av_faulty_wire wire;
};

/* Backends copy a header of up to a datagram's size, so held pieces need no revoking. */
uint32_t av_stream_faults_fragment_bytes(uint32_t wanted)
{
    return av_plan_spoils_wire() ? AV_MIN(wanted, AV_MAX_DATAGRAM_BYTES) : wanted;
}

static bool send_piece(struct av_faulty_wire *wire, struct av_wire_frame *frame, av_time now)
{
    (void)now;
    struct av_path *path = wire->owner;
    return path->transport->backend->queue(path, frame->bytes, frame->length,
                                           &(struct av_payload){0});
}

static void ask_for_turn(struct av_faulty_wire *wire, av_time now)
{
    (void)now;
    av_peer_wants_flush(((struct av_path *)wire->owner)->peer);
}

static void time_out(struct av_faulty_wire *wire)
{
    av_choice_sever(((struct av_path *)wire->owner)->peer, AV_BREAK_TRANSIENT);
}

static const struct av_wire_end stream_end = {
    .send = send_piece, .flush = ask_for_turn, .give_up = time_out};

static bool queue(struct av_path *path, const uint8_t *header, uint32_t header_length,
                  const struct av_payload *payload)
{
    struct av_faulty_wire *wire = &path->peer->faulty_stream->wire;
    const av_time now = path->peer->endpoint->now;
    if (!av_plan_spoils_wire() || payload->length > AV_MAX_DATAGRAM_BYTES)
        return av_wire_is_empty(wire) &&
               path->transport->backend->queue(path, header, header_length, payload);
    if (!av_wire_has_room(wire, now))
        return false;
    struct av_wire_frame *frame = av_wire_new_frame(header_length + payload->length);
    if (!frame) {
        av_timer_arm(wire->timers, &wire->timer, now + AV_MILLISECOND);
        return false;
    }
    av_dma_copy(frame->bytes, header, header_length);
    av_dma_copy(frame->bytes + header_length, payload->bytes, payload->length);
    av_wire_add(wire, frame, frame->length, now);
    return true;
}

/* What has just left may have made the room that a QP waits for. */
static void flush(struct av_path *path, av_time now)
{
    struct av_faulty_wire *wire = &path->peer->faulty_stream->wire;
    const size_t held_before = wire->held_bytes;
    av_wire_release(wire, now);
    if (wire->held_bytes < held_before)
        av_peer_has_room(path->peer);
    path->transport->backend->flush(path, now);
}

static bool settle(struct av_path *path, av_time now)
{
    return av_wire_is_empty(&path->peer->faulty_stream->wire) &&
           path->transport->backend->settle(path, now);
}

void av_stream_faults_begin(struct av_peer *peer)
{
    const struct av_backend *backend = peer->path->transport->backend;
    if (peer->faulty_stream || backend->has_frames || !av_plan_spoils_wire())
        return;
    struct av_faulty_stream *stream = malloc(sizeof *stream);
    if (!stream) {
        av_warn("no memory to inject faults on the way to %s",
                av_address_format(&peer->path->location.address).text);
        return;
    }
    stream->table = *backend;
    stream->table.queue = queue;
    stream->table.flush = flush;
    stream->table.settle = settle;
    stream->table.reserve = NULL;
    av_wire_open(&stream->wire, &stream_end, peer->path, &peer->endpoint->timers);
    peer->faulty_stream = stream;
    peer->backend = &stream->table;
}

void av_stream_faults_end(struct av_peer *peer)
{
    if (peer->faulty_stream)
        av_wire_close(&peer->faulty_stream->wire);
    free(peer->faulty_stream);
    peer->faulty_stream = NULL;
}
