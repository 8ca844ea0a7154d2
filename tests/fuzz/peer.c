#include "peer.h"

#include "core/address_handle.h"

/* The message that is being cut into pieces. */
static struct {
    struct av_piece whole;
    uint32_t sent, step;
    bool is_open, is_reversed;
} message;

static struct {
    uint8_t header[AV_PIECE_MAX_HEADER_BYTES];
    uint32_t header_length, header_sent, payload_left;
} stream;

void peer_start(void)
{
    message.is_open = false;
    memset(&stream, 0, sizeof stream);
}

static struct av_piece piece_for(enum role role)
{
    return (struct av_piece){
        .service = rig.qps[role]->service,
        .detail = RIG_MTU,
        .destination = rig.qps[role]->number,
        .source = rig_peer_number(role),
    };
}

struct av_piece peer_datagram(void)
{
    struct av_piece piece = piece_for(ROLE_UD);
    piece.kind = AV_PIECE_SEND;
    piece.flags = AV_PIECE_FIRST | AV_PIECE_LAST | (input_either() ? AV_PIECE_IMMEDIATE : 0);
    piece.detail = input_either();
    piece.selector = RIG_QKEY;
    piece.operand = (uint64_t)AV_GRH_VERSION << 32;
    piece.length = piece.total = program_choose_length() % (AV_MAX_DATAGRAM_BYTES + 1);
    return piece;
}

static void aim(struct av_piece *piece)
{
    const uint8_t choice = input_byte();
    const struct zone *zone = &zones[choice % 2 ? choice / 2 % ZONES : ZONE_OPEN];
    piece->rkey = zone->key;
    piece->remote_address = (uintptr_t)zone->bytes;
    if (input_either())
        piece->remote_address += (uint64_t)zone->length - piece->total;
}

static struct av_piece request_to(enum role role)
{
    static const uint8_t kinds[] = {
        AV_PIECE_SEND, AV_PIECE_WRITE, AV_PIECE_QUERY,        AV_PIECE_SEND,
        AV_PIECE_READ, AV_PIECE_WRITE, AV_PIECE_COMPARE_SWAP, AV_PIECE_FETCH_ADD,
    };
    const struct av_responder *responder = &rig.qps[role]->responder;
    struct av_piece piece = piece_for(role);
    piece.kind = kinds[input_below(role == ROLE_UC ? 3 : COUNT_OF(kinds))];
    piece.flags = input_byte() & (AV_PIECE_SOLICITED | AV_PIECE_AWAITED | AV_PIECE_IMMEDIATE);
    piece.psn = responder->expected_psn;
    piece.attempt = (uint8_t)(responder->attempt + responder->is_refusing);
    if (role == ROLE_XRC_SRQ) {
        piece.service = AV_SERVICE_XRC;
        piece.selector = piece.destination;
        piece.destination = rig.xrc_target->number;
        piece.psn = rig.xrc_target->expected_psn;
        piece.attempt = input_either();
    }
    if (piece.kind > AV_PIECE_WRITE)
        piece.flags &= (uint8_t)~AV_PIECE_IMMEDIATE;
    else
        piece.is_variant = input_rarely();
    if (piece.kind != AV_PIECE_QUERY)
        piece.total = piece.kind <= AV_PIECE_READ ? program_choose_length() : sizeof(uint64_t);
    if (input_rarely()) {
        piece.flags |= AV_PIECE_RESENT;
        piece.psn -= input_below(4);
    }
    piece.immediate = htobe32(zones[ZONE_WINDOW].key);
    piece.operand = 1;
    aim(&piece);
    return piece;
}

static struct av_piece answer_to(enum role role)
{
    static const uint8_t syndromes[] = {
        AV_NAK_RNR + 1,       AV_NAK_SEQUENCE,         AV_NAK_INVALID_REQUEST,
        AV_NAK_REMOTE_ACCESS, AV_NAK_REMOTE_OPERATION, AV_NAK_NOT_READY,
        AV_NAK_GONE,          AV_NAK_INCOMPLETE,       AV_NAK_NO_SUCH_SRQ,
    };
    const struct av_qp *qp = rig.qps[role];
    const uint32_t open = qp->requester.started - qp->sends.completed;
    const struct av_send_request *request =
        av_qp_send_at(qp, qp->sends.completed + (input_rarely() ? input_below(open) : 0));
    struct av_piece piece = piece_for(role);
    if (!rig.endpoint.carries_packets)
        piece.service = AV_SERVICE_RC;
    piece.attempt = qp->requester.attempt;
    piece.psn = request->psn;
    if (input_below(8) == 7) {
        piece.kind = AV_PIECE_NAK;
        piece.detail = ONE_OF(syndromes);
    } else if (request->kind < AV_PIECE_READ) {
        piece.kind = AV_PIECE_ACK;
        piece.psn = request->end_psn;
    } else {
        piece.kind = request->kind == AV_PIECE_READ ? AV_PIECE_READ_DATA : AV_PIECE_ATOMIC_RESULT;
        piece.total = request->kind == AV_PIECE_READ ? request->length : 0;
    }
    return piece;
}

static bool has_payload(const struct av_piece *piece)
{
    return piece->kind <= AV_PIECE_WRITE || piece->kind == AV_PIECE_READ_DATA;
}

static void begin_message(void)
{
    const enum role role = input_below(ROLES);
    const bool is_awaited = role != ROLE_XRC_SRQ && !av_work_queue_is_idle(&rig.qps[role]->sends);
    if (role == ROLE_UD)
        message.whole = peer_datagram();
    else if (role == ROLE_XRC_SENDER || (is_awaited != input_rarely() && role != ROLE_XRC_SRQ))
        message.whole = answer_to(role);
    else
        message.whole = request_to(role);
    message.is_open = true;
    message.sent = 0;
    message.step = UINT32_MAX;
    message.is_reversed = false;
    if (role == ROLE_UD || !has_payload(&message.whole))
        return;
    if (rig.endpoint.carries_packets) {
        message.step = av_mtu_bytes(RIG_MTU);
    } else if (input_either()) {
        message.step = message.whole.total / (2 + input_below(4)) + 1;
        message.is_reversed = input_either();
        message.whole.flags |= !message.is_reversed && input_rarely() ? AV_PIECE_OPEN_ENDED : 0;
    }
}

static struct av_piece cut_piece(void)
{
    struct av_piece piece = message.whole;
    const uint32_t left = has_payload(&piece) ? piece.total - message.sent : 0;
    piece.length = AV_MIN(left, message.step);
    piece.offset = message.is_reversed ? left - piece.length : message.sent;
    piece.flags |=
        (message.sent == 0 ? AV_PIECE_FIRST : 0) | (piece.length == left ? AV_PIECE_LAST : 0);
    if (piece.length != piece.total && !rig.endpoint.carries_packets)
        piece.flags |= AV_PIECE_EXTENT;
    message.sent += piece.length;
    message.is_open = piece.length < left;
    return piece;
}

static void spoil(struct av_piece *piece)
{
    uint32_t *const words[] = {&piece->destination, &piece->source, &piece->psn,  &piece->length,
                               &piece->offset,      &piece->total,  &piece->rkey, &piece->selector};
    uint8_t *const bytes[] = {&piece->flags, &piece->attempt, &piece->detail};
    const uint32_t choice = input_below(COUNT_OF(words) + COUNT_OF(bytes) + 5);
    if (choice < COUNT_OF(words)) {
        *words[choice] = (uint32_t)input_instead_of(*words[choice]);
        return;
    }
    switch (choice - COUNT_OF(words)) {
    case 0:
        piece->remote_address = input_instead_of(piece->remote_address);
        break;
    case 1:
        piece->kind = (uint8_t)(1 + input_below(AV_PIECE_KINDS - 1));
        break;
    case 2:
        piece->service = input_byte() & AV_SERVICE_MASK;
        break;
    case 3:
        piece->is_variant = !piece->is_variant;
        break;
    case 4:
        piece->destination = rig.qps[input_below(ROLES)]->number;
        break;
    default:
        *ONE_OF(bytes) = input_byte();
    }
}

struct av_piece peer_piece(void)
{
    if (!message.is_open || input_byte() == UINT8_MAX)
        begin_message();
    struct av_piece piece = cut_piece();
    while (input_rarely())
        spoil(&piece);
    piece.psn &= AV_PSN_MASK;
    piece.destination &= AV_PSN_MASK;
    piece.source &= AV_PSN_MASK;
    piece.length = AV_MIN(piece.length, 2 * LONGEST_MESSAGE);
    return piece;
}

/* Whatever is read as a header is written back the same. */
static void expect_round_trip(const uint8_t *header)
{
    struct av_piece piece = {0};
    uint8_t again[AV_PIECE_MAX_HEADER_BYTES];
    const uint32_t length = av_piece_header_length(header);
    EXPECT(length <= AV_PIECE_MAX_HEADER_BYTES);
    if (length == 0 || !av_piece_decode(header, &piece) || (piece.flags & AV_PIECE_OPEN_ENDED))
        return;
    EXPECT(av_piece_encode(&piece, again) == length && memcmp(header, again, length) == 0);
}

size_t peer_speak_header(uint8_t *bytes, size_t room)
{
    if (stream.header_sent == stream.header_length && stream.payload_left == 0) {
        const struct av_piece piece = peer_piece();
        stream.header_length = av_piece_encode(&piece, stream.header);
        stream.header_sent = 0;
        stream.payload_left = piece.length;
        if (input_byte() >= 0xfc)
            input_spoil(stream.header, stream.header_length);
        expect_round_trip(stream.header);
    }
    const size_t length = AV_MIN(room, stream.header_length - stream.header_sent);
    memcpy(bytes, stream.header + stream.header_sent, length);
    stream.header_sent += (uint32_t)length;
    return length;
}

uint32_t peer_skip_payload(uint32_t most)
{
    const uint32_t length =
        stream.header_sent == stream.header_length ? AV_MIN(most, stream.payload_left) : 0;
    stream.payload_left -= length;
    return length;
}

size_t peer_speak(uint8_t *bytes, size_t room)
{
    const size_t header_length = peer_speak_header(bytes, room);
    const size_t payload_length = peer_skip_payload((uint32_t)(room - header_length));
    memset(bytes + header_length, PEER_FILLING, payload_length);
    return header_length + payload_length;
}
