#include "core/note.h"

#include "core/peer.h"

void av_note_send(struct av_peer *peer, const struct av_note *note)
{
    const uint8_t *address = note->location.address.bytes;
    struct av_piece piece = {
        .kind = AV_PIECE_NOTE,
        .flags = AV_PIECE_FIRST | AV_PIECE_LAST,
        .detail = note->kind,
        .psn = note->seconds,
        .remote_address = note->token,
        .rkey = note->location.port,
    };
    piece.operand = av_take64(&address);
    piece.swap = av_take64(&address);
    peer->asked_at = peer->endpoint->now;
    if (!av_list_is_empty(&peer->last_words) || !av_peer_queue(peer, &piece, NULL))
        av_peer_leave_word(peer, &piece);
}

struct av_note av_note_of(const struct av_piece *piece)
{
    struct av_note note = {.kind = piece->detail,
                           .seconds = piece->psn,
                           .token = piece->remote_address,
                           .location.port = (uint16_t)piece->rkey};
    av_put64(av_put64(note.location.address.bytes, piece->operand), piece->swap);
    return note;
}
