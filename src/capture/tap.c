#include "capture/tap.h"

#include "capture/capture.h"
#include "capture/exchange.h"
#include "capture/file.h"
#include "core/mapping.h"

#include <errno.h>
#include <stdlib.h>

/* Backends leave longer payloads to the kernel, which reports unmapped memory where we would
 * crash on it. */
enum {
    ALWAYS_COPIED_BYTES = 1024
};

struct direction {
    struct av_capture_way way;
    struct av_exchanges exchanges;        /* whose requests go this way */
    struct av_captured_message **current; /* that the payload is for, or NULL */
};

struct av_tap {
    struct av_location peer;
    struct direction out, in;
};

struct av_tap *av_tap_create(const struct av_location *own, const struct av_location *peer)
{
    struct av_tap *tap = calloc(1, sizeof *tap);
    if (!tap)
        return NULL;
    tap->peer = *peer;
    tap->out.way = (struct av_capture_way){av_capture_envelope(own, &peer->address), true, false};
    tap->in.way = (struct av_capture_way){av_capture_envelope(peer, &own->address), false, true};
    return tap;
}

void av_tap_destroy(struct av_tap *tap)
{
    av_exchanges_free(&tap->out.exchanges);
    av_exchanges_free(&tap->in.exchanges);
    free(tap);
}

/* Asked now, since a lane may close before its last pieces are read. */
void av_tap_path_opened(struct av_tap *tap)
{
    tap->out.way.is_to_us = tap->in.way.is_from_us = av_capture_is_ours(&tap->peer);
}

void av_tap_path_broke(struct av_tap *tap)
{
    av_exchanges_close_messages(&tap->out.exchanges);
    av_exchanges_close_messages(&tap->in.exchanges);
    tap->in.current = NULL;
}

/* Learns from the piece, and adds to it what its packets need. */
static struct av_exchange *complete(struct direction *forth, struct direction *back,
                                    struct av_piece *piece)
{
    piece->traffic_class = 0;
    piece->messages = 0;
    const bool is_request = av_piece_is_request(piece);
    struct av_exchange *exchange = is_request ? av_exchanges_note_request(&forth->exchanges, piece)
                                              : av_exchanges_note_answer(&back->exchanges, piece);
    if (!exchange) {
        if (is_request)
            av_capture_file_give_up(-ENOMEM);
        return NULL;
    }
    piece->service = exchange->service;
    piece->messages = exchange->confirmed;
    if (piece->kind != AV_PIECE_NAK)
        piece->detail = exchange->mtu;
    if (piece->service == AV_SERVICE_UC)
        piece->flags &= (uint8_t)~AV_PIECE_AWAITED;
    return exchange;
}

static void record(struct direction *forth, struct av_exchange *exchange,
                   const struct av_piece *piece)
{
    const bool is_request = av_piece_is_request(piece);
    if (!is_request && piece->service == AV_SERVICE_UC) /* InfiniBand's UC has no answers */
        return;
    if (piece->kind == AV_PIECE_NAK && exchange->request)
        av_message_announce(exchange->request, piece->psn);
    struct av_captured_message **message = is_request ? &exchange->request : &exchange->response;
    if (piece->flags & AV_PIECE_FIRST) {
        av_exchange_close_message(message);
        if (piece->length > 0)
            *message = av_message_open(&forth->way, piece);
    }
    if (piece->length == 0) {
        if (av_capture_file_enter()) {
            av_frame_add_piece(&forth->way, piece, NULL, 0);
            av_capture_file_leave();
        }
    } else if (*message && av_message_admit(*message, piece)) {
        forth->current = message;
    } else {
        av_exchange_close_message(message);
    }
}

static void begin(struct direction *forth, struct direction *back, struct av_piece piece,
                  bool is_recorded)
{
    forth->current = NULL;
    if (piece.service == AV_SERVICE_UD || piece.kind == AV_PIECE_QUERY ||
        piece.kind == AV_PIECE_NOTE || !av_capture_file_is_running())
        return;
    piece.psn &= AV_PSN_MASK;
    if (piece.length == 0) /* a peer may have put anything there */
        piece.offset = 0;
    struct av_exchange *exchange = complete(forth, back, &piece);
    if (exchange && is_recorded)
        record(forth, exchange, &piece);
}

static void end_message(struct direction *direction)
{
    if (direction->current)
        av_exchange_close_message(direction->current);
    direction->current = NULL;
}

static void take(struct direction *direction, const uint8_t *bytes, uint32_t length)
{
    if (direction->current && av_message_take(*direction->current, bytes, length))
        end_message(direction);
}

void av_tap_sent(struct av_tap *tap, const struct av_piece *piece, const uint8_t *payload)
{
    begin(&tap->out, &tap->in, *piece, !tap->out.way.is_to_us);
    if (tap->out.current && piece->length > ALWAYS_COPIED_BYTES &&
        av_mapping_fault_in((uintptr_t)payload, piece->length, false) != 0)
        end_message(&tap->out);
    take(&tap->out, payload, piece->length);
}

void av_tap_header(struct av_tap *tap, const struct av_piece *piece)
{
    begin(&tap->in, &tap->out, *piece, true);
}

void av_tap_payload(struct av_tap *tap, const uint8_t *bytes, uint32_t length)
{
    take(&tap->in, bytes, length);
}

void av_tap_omission(struct av_tap *tap)
{
    end_message(&tap->in);
}

void av_tap_datagram(const struct av_tap *tap, const struct av_piece *piece, const uint8_t *payload)
{
    if (!tap->in.way.is_from_us)
        av_capture_datagram_along(tap->in.way, *piece, payload);
}
