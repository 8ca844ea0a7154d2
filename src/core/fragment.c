#include "core/fragment.h"

#include "core/numbers.h"

void av_fragment_next(const struct av_fragmenting *how, const struct ibv_sge *sges, uint32_t sent,
                      struct av_piece *piece)
{
    if (sent == 0 && piece->total <= how->fragment_bytes &&
        (piece->total == 0 || !sges || sges->length >= piece->total)) {
        piece->offset = 0;
        piece->length = piece->total;
        piece->flags |= AV_PIECE_FIRST | AV_PIECE_LAST;
        return;
    }
    const uint32_t left = piece->total - sent;
    const uint32_t next_byte = how->reverse ? left - 1 : sent;
    /* Fragments are counted from the message's start, so the short one is its last. */
    uint32_t start = next_byte - next_byte % how->fragment_bytes;
    uint32_t end = AV_MIN(start + how->fragment_bytes, piece->total);
    if (sges) {
        uint32_t skip;
        const struct ibv_sge *sge = av_scatter_seek(sges, next_byte, &skip);
        start = AV_MAX(start, next_byte - skip);
        end = AV_MIN(end, next_byte - skip + sge->length);
    }
    if (how->reverse)
        end = left;
    else
        start = sent;
    piece->offset = start;
    piece->length = end - start;
    if (sent == 0)
        piece->flags |= AV_PIECE_FIRST;
    if (piece->length == left)
        piece->flags |= AV_PIECE_LAST;
    if (piece->length != piece->total)
        piece->flags |= AV_PIECE_EXTENT;
}
