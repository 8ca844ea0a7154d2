/* The core's wire format. A peer's stream is a row of pieces, each a header and its payload: a
 * whole small message, a fragment of a long one, or an answer. See docs/wire.md. */
#ifndef AV_CORE_PIECE_H
#define AV_CORE_PIECE_H

#include "core/numbers.h"

#include <stdbool.h>
#include <stdint.h>

enum av_piece_kind {
    AV_PIECE_NONE, /* of a request that never leaves the QP */
    AV_PIECE_SEND,
    AV_PIECE_WRITE,
    AV_PIECE_READ,
    AV_PIECE_COMPARE_SWAP,
    AV_PIECE_FETCH_ADD,
    AV_PIECE_QUERY, /* "I have sent all before this PSN: answer me" */
    AV_PIECE_ACK,   /* confirms all before its PSN, as every answer does */
    AV_PIECE_NAK,
    AV_PIECE_READ_DATA,
    AV_PIECE_ATOMIC_RESULT,
    AV_PIECE_NOTE, /* between endpoints; see note.h */
    AV_PIECE_KINDS,
};

/* A request's kind shares its byte with these. */
enum av_service {
    AV_SERVICE_RC = 0x00,
    AV_SERVICE_UC = 0x20,
    AV_SERVICE_XRC = 0x40,
    AV_SERVICE_UD = 0x60,
    AV_SERVICE_MASK = 0x60,
};

enum {
    /* A SEND whose immediate is a key to invalidate, or an atomic WRITE. */
    AV_PIECE_VARIANT = 0x10,
    AV_PIECE_KIND_MASK = 0x0f,
};

enum av_piece_flag {
    AV_PIECE_FIRST = 0x01, /* in the order of travel */
    AV_PIECE_LAST = 0x02,
    AV_PIECE_IMMEDIATE = 0x04,
    AV_PIECE_SOLICITED = 0x08,
    AV_PIECE_AWAITED = 0x10, /* the program waits for this request's completion */
    AV_PIECE_RESENT = 0x20,
    AV_PIECE_EXTENT = 0x40,     /* `offset` and `total` are on the wire */
    AV_PIECE_OPEN_ENDED = 0x80, /* the message ends where its last piece does; `total` is unused */
};

enum av_syndrome {
    AV_NO_ANSWER,      /* its sender is moving, and will send it again */
    AV_NAK_RNR = 0x20, /* plus the timer's code */
    AV_NAK_RNR_TIMER_MASK = 0x1f,
    AV_NAK_SEQUENCE = 0x60,
    AV_NAK_INVALID_REQUEST,
    AV_NAK_REMOTE_ACCESS,
    AV_NAK_REMOTE_OPERATION,
    /* Where hardware would say nothing. */
    AV_NAK_NOT_READY = 0x80,
    AV_NAK_GONE,
    AV_NAK_INCOMPLETE, /* some of the payload was revoked */
    AV_NAK_NO_SUCH_SRQ,
};

enum {
    AV_PIECE_BASE_BYTES = 16,
    AV_PIECE_MAX_HEADER_BYTES = 60,
    AV_PSN_MASK = 0xffffff,
    AV_PSN_WINDOW = 1 << 23,
};

struct av_piece {
    uint8_t kind;
    uint8_t service;
    bool is_variant;
    uint8_t flags;
    uint8_t attempt; /* counts the requester's fresh starts; answers repeat it */
    uint8_t detail;  /* a request's path MTU, a NAK's syndrome, or whether a datagram has a GRH */
    uint8_t traffic_class; /* only in packets, as `messages` is */
    uint32_t destination;
    uint32_t source;
    uint32_t psn;
    uint32_t length; /* of this piece's payload */
    uint32_t offset;
    uint32_t total;
    uint32_t rkey;
    __be32 immediate;
    uint32_t selector; /* the SRQ of an XRC request, or the Q_Key of a datagram */
    uint32_t messages; /* in an answer, how many the responder has taken */
    uint64_t remote_address;
    uint64_t operand; /* to compare or add, an atomic's result, or a datagram's labels */
    uint64_t swap;
};

static inline bool av_piece_is_request(const struct av_piece *piece)
{
    return piece->kind < AV_PIECE_ACK;
}

/* How far `psn` is past `from`, around the 24-bit circle. */
static inline uint32_t av_psn_distance(uint32_t from, uint32_t psn)
{
    return (psn - from) & AV_PSN_MASK;
}

static inline uint32_t av_mtu_bytes(uint8_t mtu)
{
    return UINT32_C(128) << mtu;
}

/* As in InfiniBand, a message uses one PSN for each packet of the path MTU. */
static inline uint32_t av_psn_count(uint32_t length, uint8_t mtu)
{
    return length == 0 ? 1 : ((length - 1) >> (7 + mtu)) + 1;
}

/* The 16 bytes that every header starts with, as two words. */
struct av_piece_base {
    uint64_t route; /* kind, destination, flags, source */
    uint64_t place; /* attempt, PSN, detail, length */
};

static inline uint64_t av_piece_word(uint8_t first_tag, uint32_t first, uint8_t second_tag,
                                     uint32_t second)
{
    return (uint64_t)first_tag << 56 | (uint64_t)(first & AV_PSN_MASK) << 32 |
           (uint32_t)second_tag << 24 | (second & AV_PSN_MASK);
}

static inline uint8_t *av_piece_put_base(uint8_t *at, struct av_piece_base base)
{
    return av_put64(av_put64(at, base.route), base.place);
}

/* Reads each byte once, since the sender may still be able to change it. `kind` gets its whole
 * byte. */
static inline void av_piece_take_base(const uint8_t *at, struct av_piece *piece)
{
    uint64_t route = av_take64(&at);
    uint64_t place = av_take64(&at);
    __asm__("" : "+r"(route), "+r"(place));
    piece->kind = (uint8_t)(route >> 56);
    piece->destination = (uint32_t)(route >> 32) & AV_PSN_MASK;
    piece->flags = (uint8_t)(route >> 24);
    piece->source = (uint32_t)route & AV_PSN_MASK;
    piece->attempt = (uint8_t)(place >> 56);
    piece->psn = (uint32_t)(place >> 32) & AV_PSN_MASK;
    piece->detail = (uint8_t)(place >> 24);
    piece->length = (uint32_t)place & AV_PSN_MASK;
}

/* Returns the header's length. */
uint32_t av_piece_encode(const struct av_piece *piece, uint8_t header[AV_PIECE_MAX_HEADER_BYTES]);
/* From the first AV_PIECE_BASE_BYTES; 0 if they start no header. */
uint32_t av_piece_header_length(const uint8_t *header);
/* False if the fields contradict each other. */
bool av_piece_decode(const uint8_t *header, struct av_piece *piece);

#endif
