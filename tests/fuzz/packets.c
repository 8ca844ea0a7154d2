/* RoCEv2 packets with their CRC, the notes of a host's endpoints, and what ICMP quotes, through the
 * roce backend's sockets into live QPs. */
#include "peer.h"

#include "backend_roce/roce.h"
#include "core/management.h"
#include "core/system.h"
#include "verbs/backends.h"

#include <netinet/udp.h>
#include <stdlib.h>

enum {
    MOST_JOINED = 6,
    ROOM_BYTES = sizeof(struct av_roce_note) + 2 * AV_ROCE_MAX_PACKET_BYTES,
};

static int peer_fd;
static struct av_roce_envelope envelope;

static void prepare(void)
{
    struct av_reason why;
    if (av_roce_load_crc(&why) != 0)
        target_skip(why.text);
}

/* What is read as a packet is written, and read again, as the same piece. */
static void expect_round_trip(const uint8_t *bytes, uint32_t length)
{
    struct av_piece first;
    struct av_piece second;
    uint8_t again[AV_ROCE_MAX_PACKET_BYTES];
    uint8_t *packet = malloc(length + !length);
    EXPECT(packet);
    memcpy(packet, bytes, length);
    const uint8_t *payload = av_roce_decode(packet, length, &first);
    if (payload) {
        EXPECT(payload + first.length + AV_ROCE_CRC_BYTES <= packet + length);
        av_roce_encode(&first, payload, again);
        EXPECT(av_roce_decode(again, av_roce_length(&first), &second));
        EXPECT(first.kind == second.kind && first.psn == second.psn && first.rkey == second.rkey &&
               first.length == second.length && first.operand == second.operand);
    }
    free(packet);
}

static struct av_piece choose_piece(void)
{
    struct av_piece piece = peer_piece();
    if (piece.service == AV_SERVICE_UD && input_below(4) == 3) {
        piece.destination = AV_MANAGEMENT_QP_NUMBER;
        piece.selector = AV_MANAGEMENT_QKEY;
        piece.length = AV_MANAGEMENT_BYTES;
    }
    piece.length = AV_MIN(piece.length, AV_MAX_DATAGRAM_BYTES);
    if (piece.kind != AV_PIECE_NAK)
        piece.detail = RIG_MTU;
    else
        piece.offset = 0;
    return piece;
}

static uint32_t make_packet(uint8_t *packet)
{
    static uint8_t payload[AV_MAX_DATAGRAM_BYTES];
    const struct av_piece piece = choose_piece();
    uint32_t length = av_roce_length(&piece);
    if (length == 0)
        return 0;
    memset(payload, PEER_FILLING, piece.length);
    av_roce_encode(&piece, payload, packet);
    const uint8_t choice = input_byte();
    if (choice >= 0xf8)
        input_spoil(packet, AV_MIN(length, AV_ROCE_MAX_HEADER_BYTES));
    else if (choice >= 0xf4)
        length = input_below(choice % 2 ? length + 8 : 2 * AV_ROCE_MAX_PACKET_BYTES);
    expect_round_trip(packet, length);
    struct av_roce_envelope sealed = envelope;
    sealed.identification = choice % 4 == 3 ? (uint16_t)input_number(2) : 0;
    if (choice != INPUT_RARE_FROM && length >= AV_ROCE_BASE_BYTES + AV_ROCE_CRC_BYTES &&
        length <= AV_ROCE_MAX_PACKET_BYTES)
        av_roce_seal(&sealed, packet, length);
    return length;
}

static void send_to_rig(int fd, const uint8_t *bytes, size_t length)
{
    const union av_socket_name to = rig_name_of(
        &(struct av_location){rig.self.address, input_either() ? rig.self.port : AV_ROCE_PORT});
    (void)sendto(fd, bytes, length, 0, &to.any, sizeof to);
    rig_progress(AV_MICROSECOND);
}

/* Loopback hands them over as one, as a network card that joins packets does. */
static void send_packets(unsigned count)
{
    static uint8_t bytes[MOST_JOINED * ROOM_BYTES];
    const uint32_t first = make_packet(bytes);
    size_t length = first;
    for (unsigned i = 1; i < count && length == i * first; i++)
        length += make_packet(bytes + length);
    (void)av_set_option(peer_fd, IPPROTO_UDP, UDP_SEGMENT, length > first ? (int)first : 0);
    send_to_rig(peer_fd, bytes, length);
}

/* Only those from the rig's own address count. */
static void send_note(int fd)
{
    static uint8_t bytes[ROOM_BYTES];
    struct av_roce_note note = {
        .mark = AV_ROCE_NOTE_MARK,
        .version = AV_ROCE_NOTE_VERSION,
        .kind = (uint8_t)(AV_ROCE_FORWARDED + input_below(3)),
        .place = htobe16((uint16_t)input_near(input_below(8))),
        .source_port = htobe16(envelope.source_port),
        .from = envelope.from,
    };
    const size_t kept = input_garble(&note, sizeof note);
    memcpy(bytes, &note, sizeof note);
    send_to_rig(fd, bytes, kept < sizeof note ? kept : kept + make_packet(bytes + kept));
    if (av_roce_of(rig.transport)->steering.count > 1)
        target_reached("a neighbour present");
}

static int open_neighbour(void)
{
    const union av_socket_name name =
        rig_name_of(&(struct av_location){rig.self.address, rig.self.port + 2});
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    EXPECT(fd >= 0 && bind(fd, &name.any, sizeof name) == 0);
    return fd;
}

static void run(void)
{
    rig_open(&av_backend_roce, (struct rig_plan){0});
    /* Away from RoCE's port, the peer's host refuses what we send. */
    peer_fd = rig_peer_socket(SOCK_DGRAM, input_below(4) < 3);
    int neighbour_fd = open_neighbour();
    union av_socket_name name = {0};
    EXPECT(getsockname(peer_fd, &name.any, &(socklen_t){sizeof name}) == 0);
    envelope = (struct av_roce_envelope){
        .from = rig.peer.address, .to = rig.self.address, .source_port = av_port_of_name(&name)};
    peer_start();
    while (input_has_more()) {
        const uint8_t choice = input_byte();
        if (choice % 4 == 3)
            program_act();
        else if (choice % 16 == 14)
            send_note(choice < INPUT_RARE_FROM ? neighbour_fd : peer_fd);
        else
            send_packets(choice % 4 == 1 ? MOST_JOINED : 1);
    }
    if (av_roce_of(rig.transport)->management_fd >= 0)
        target_reached("QP1");
    rig_close();
    av_close(&peer_fd);
    av_close(&neighbour_fd);
}

const struct target target = {
    .prepare = prepare,
    .run = run,
    .milestones = (const char *const[]){"RC receive", "SRQ receive", "UC receive", "UD receive",
                                        "XRC receive", "long receive", "request", "READ", "QP1",
                                        "a neighbour present", NULL},
    .needs_namespaces = true,
};
