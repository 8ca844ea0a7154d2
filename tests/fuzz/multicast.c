/* Datagrams to a group, as the thread that serves the groups takes them. */
#include "keys.h"
#include "peer.h"
#include "pieces.h"

#include "core/datagram.h"
#include "core/group_socket.h"
#include "core/system.h"
#include "verbs/backends.h"

static const struct av_address group = {{0xff, 0x12, [15] = 1}};

static size_t write_message(uint8_t *bytes, size_t room)
{
    struct av_piece piece = input_rarely() ? peer_piece() : peer_datagram();
    piece.destination = AV_GROUP_QP_NUMBER;
    const struct av_group_label label = {{'A', 'V', 'M', 'C'}, htobe32(1), group, rig.peer.address};
    memset(bytes, PEER_FILLING, room);
    memcpy(bytes, &label, sizeof label);
    const size_t header_length = sizeof label + av_piece_encode(&piece, bytes + sizeof label);
    const size_t kept = input_garble(bytes, header_length);
    const size_t length = kept < header_length ? kept : kept + (uint32_t)input_near(piece.length);
    return AV_MIN(length, room);
}

static void send_datagram(int fd, const struct av_key *key, uint64_t number)
{
    static uint8_t bytes[AV_LARGEST_GROUP_DATAGRAM + AV_GROUP_OVERHEAD];
    uint8_t *message = key ? bytes + AV_GROUP_HEADER_BYTES : bytes;
    size_t length = write_message(message, AV_LARGEST_GROUP_DATAGRAM);
    if (key) {
        struct av_group_sender sender = {.has_id = true, .id = {input_below(4)}};
        sender.next = input_near(number);
        length = av_group_seal(key, &sender, input_near((uint64_t)time(NULL)), bytes, length);
        length = input_garble(bytes, length);
    }
    EXPECT(av_send(fd, bytes, length) >= 0);
}

static void take_datagram(struct av_group_socket *member, bool is_sealed)
{
    struct av_group_message message;
    EXPECT(av_group_socket_receive(member, &message));
    if (!message.payload)
        return;
    EXPECT(is_sealed || !member->key);
    EXPECT(message.payload + message.piece.length <= message.bytes + sizeof message.bytes);
    const struct av_datagram datagram = {&message.piece, message.payload, &message.label.source,
                                         &message.label.group, NULL};
    if (av_datagram_deliver(rig.qps[ROLE_UD], &datagram))
        target_reached(member->key ? "sealed multicast" : "multicast");
}

void play_multicast(void)
{
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0);
    struct av_group_socket member = {.fd = ends[1], .address = group, .key = keys_choose()};
    rig_open(&av_backend_tcp, (struct rig_plan){0});
    peer_start();
    for (uint64_t number = 0; input_has_more(); number++) {
        if (input_below(4) == 3) {
            program_act();
            continue;
        }
        const struct av_key *key = (member.key != NULL) != input_rarely() ? keys_shared() : NULL;
        send_datagram(ends[0], key, number);
        take_datagram(&member, key != NULL);
    }
    rig_close();
    av_group_forget(&member.memory);
    av_close(&ends[0]);
    av_close(&ends[1]);
}
