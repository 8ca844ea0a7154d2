#include "core/piece.h"

#include "core/limits.h"
#include "core/numbers.h"

enum part {
    KNOWN = 0x01,
    PAYLOAD = 0x02,
    REMOTE = 0x04, /* on the first piece only */
    OPERAND = 0x08,
    SWAP = 0x10,
    SELECTOR = 0x20,
};

static const uint8_t parts_of_kind[AV_PIECE_KINDS] = {
    [AV_PIECE_SEND] = KNOWN | PAYLOAD,
    [AV_PIECE_WRITE] = KNOWN | PAYLOAD | REMOTE,
    [AV_PIECE_READ] = KNOWN | REMOTE,
    [AV_PIECE_COMPARE_SWAP] = KNOWN | REMOTE | OPERAND | SWAP,
    [AV_PIECE_FETCH_ADD] = KNOWN | REMOTE | OPERAND,
    [AV_PIECE_QUERY] = KNOWN,
    [AV_PIECE_ACK] = KNOWN,
    [AV_PIECE_NAK] = KNOWN,
    [AV_PIECE_READ_DATA] = KNOWN | PAYLOAD,
    [AV_PIECE_ATOMIC_RESULT] = KNOWN | OPERAND,
    [AV_PIECE_NOTE] = KNOWN | REMOTE | OPERAND | SWAP,
};

static bool is_known(uint8_t code)
{
    static const uint8_t last_kind_of_service[] = {AV_PIECE_KINDS - 1, AV_PIECE_QUERY,
                                                   AV_PIECE_QUERY, AV_PIECE_SEND};
    const unsigned kind = code & AV_PIECE_KIND_MASK;
    const unsigned service = code / AV_SERVICE_UC;
    if (service >= sizeof last_kind_of_service || kind == AV_PIECE_NONE ||
        kind > last_kind_of_service[service])
        return false;
    return !(code & AV_PIECE_VARIANT) ||
           (kind <= AV_PIECE_WRITE && (code & AV_SERVICE_MASK) != AV_SERVICE_UD);
}

/* From the first byte of a header. */
static unsigned parts_of(uint8_t code, uint8_t flags)
{
    if (code >= AV_PIECE_KINDS && !is_known(code))
        return 0;
    unsigned parts = parts_of_kind[code & AV_PIECE_KIND_MASK];
    if (code >= AV_SERVICE_XRC)
        parts |= code >= AV_SERVICE_UD ? SELECTOR | OPERAND : SELECTOR;
    return flags & AV_PIECE_FIRST ? parts : parts & ~(unsigned)REMOTE;
}

uint32_t av_piece_encode(const struct av_piece *piece, uint8_t header[AV_PIECE_MAX_HEADER_BYTES])
{
    const uint8_t code = piece->kind | piece->service | (piece->is_variant ? AV_PIECE_VARIANT : 0);
    const unsigned parts = parts_of(code, piece->flags);
    uint8_t *at = av_piece_put_base(
        header, (struct av_piece_base){
                    av_piece_word(code, piece->destination, piece->flags, piece->source),
                    av_piece_word(piece->attempt, piece->psn, piece->detail, piece->length),
                });
    if (piece->flags & AV_PIECE_EXTENT)
        at = av_put32(av_put32(at, piece->offset), piece->total);
    if (parts & REMOTE)
        at = av_put32(av_put64(at, piece->remote_address), piece->rkey);
    if (piece->flags & AV_PIECE_IMMEDIATE)
        at = av_put32(at, be32toh(piece->immediate));
    if (parts & OPERAND)
        at = av_put64(at, piece->operand);
    if (parts & SWAP)
        at = av_put64(at, piece->swap);
    if (parts & SELECTOR)
        at = av_put32(at, piece->selector);
    return (uint32_t)(at - header);
}

uint32_t av_piece_header_length(const uint8_t *header)
{
    const uint8_t flags = header[4];
    const unsigned parts = parts_of(header[0], flags);
    if (!(parts & KNOWN))
        return 0;
    return AV_PIECE_BASE_BYTES + (flags & AV_PIECE_EXTENT ? 8U : 0) + (parts & REMOTE ? 12U : 0) +
           (flags & AV_PIECE_IMMEDIATE ? 4U : 0) + (parts & OPERAND ? 8U : 0) +
           (parts & SWAP ? 8U : 0) + (parts & SELECTOR ? 4U : 0);
}

static bool is_consistent(const struct av_piece *piece, unsigned parts)
{
    const unsigned whole = AV_PIECE_FIRST | AV_PIECE_LAST;
    const bool is_whole = (piece->flags & whole) == whole;
    if (piece->total > AV_MAX_MESSAGE_BYTES ||
        (uint64_t)piece->offset + piece->length > piece->total)
        return false;
    if (piece->service == AV_SERVICE_UC && piece->kind >= AV_PIECE_READ &&
        piece->kind != AV_PIECE_QUERY)
        return false;
    if (piece->service == AV_SERVICE_UD && (!is_whole || piece->length > AV_MAX_DATAGRAM_BYTES))
        return false;
    if (parts & PAYLOAD)
        return is_whole ? piece->length == piece->total : piece->length > 0;
    return is_whole && piece->length == 0 &&
           !(piece->flags & (AV_PIECE_IMMEDIATE | AV_PIECE_OPEN_ENDED));
}

bool av_piece_decode(const uint8_t *header, struct av_piece *piece)
{
    const uint8_t *at = header + AV_PIECE_BASE_BYTES;
    av_piece_take_base(header, piece);
    const unsigned parts = parts_of(piece->kind, piece->flags);

    piece->service = piece->kind & AV_SERVICE_MASK;
    piece->is_variant = piece->kind & AV_PIECE_VARIANT;
    piece->kind &= AV_PIECE_KIND_MASK;

    const bool has_extent = piece->flags & AV_PIECE_EXTENT;
    piece->offset = has_extent ? av_take32(&at) : 0;
    piece->total = has_extent ? av_take32(&at) : piece->length;
    if (piece->flags & AV_PIECE_OPEN_ENDED)
        piece->total = piece->offset + piece->length; /* so far */
    piece->remote_address = parts & REMOTE ? av_take64(&at) : 0;
    piece->rkey = parts & REMOTE ? av_take32(&at) : 0;
    piece->immediate = piece->flags & AV_PIECE_IMMEDIATE ? htobe32(av_take32(&at)) : 0;
    piece->operand = parts & OPERAND ? av_take64(&at) : 0;
    piece->swap = parts & SWAP ? av_take64(&at) : 0;
    piece->selector = parts & SELECTOR ? av_take32(&at) : 0;
    return is_consistent(piece, parts);
}
