#include "core/note.h"

#include "core/peer.h"

struct av_piece av_note_piece(const struct av_note *note)
{
    const uint8_t *address = note->location.address.bytes;
    struct av_piece piece = {
        .kind = AV_PIECE_NOTE,
        .flags = AV_PIECE_FIRST | AV_PIECE_LAST,
        .detail = note->kind,
        .psn = note->seconds,
        .remote_address = note->token,
        .rkey = (uint32_t)note->pause << 16 | note->location.port,
    };
    piece.operand = av_take64(&address);
    piece.swap = av_take64(&address);
    return piece;
}

void av_note_send(struct av_peer *peer, const struct av_note *note)
{
    const struct av_piece piece = av_note_piece(note);
    peer->asked_at = peer->endpoint->now;
    const bool is_next = av_list_is_empty(&peer->last_words);
    peer->absence.owes_answer = (peer->absence.owes_answer && !is_next) ||
                                note->kind == AV_NOTE_FAREWELL || note->kind == AV_NOTE_WELCOME;
    if (!is_next || !av_peer_queue(peer, &piece, NULL))
        av_peer_leave_word(peer, &piece);
    else
        peer->absence.owes_answer = false;
}

struct av_note av_note_of(const struct av_piece *piece)
{
    struct av_note note = {.kind = piece->detail,
                           .seconds = piece->psn,
                           .token = piece->remote_address,
                           .location.port = (uint16_t)piece->rkey,
                           .pause = (uint16_t)(piece->rkey >> 16)};
    av_put64(av_put64(note.location.address.bytes, piece->operand), piece->swap);
    return note;
}
