/* rdma_cm under a key. */
#include "cm/party.h"
#include "seal/keys.h"
#include "seal/recording.h"
#include "support/host.h"

#include <anyverbs/anyverbs.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    PRIVATE_BYTES = 56
};

static void be_turned_away(struct test_side *side, const char *secret, const char *before,
                           const char *after)
{
    use_key(secret);
    const int capture = test_capture_stderr();
    struct party party = gather(side, RDMA_PS_TCP);
    if (side->is_requester) {
        give_qp(party.id);
        CHECK_SYS(rdma_connect(party.id, NULL));
        expect(party.channel, RDMA_CM_EVENT_REJECTED, NOBODY_LISTENS);
    }
    expect_one_warning(side, capture, before, after);
    CHECK(!has_event(party.channel, 0));
    disperse(&party);
}

static void wrong_key_finds_no_listener(struct test_side *side)
{
    be_turned_away(side, side->is_requester ? RIGHT_SECRET : OTHER_SECRET,
                   "wrong key: the peer at ", " has");
}

static void one_has_a_key(struct test_side *side, bool has_it)
{
    be_turned_away(side, has_it ? RIGHT_SECRET : NULL, "the peer at ",
                   has_it ? " has no key" : " has a key");
}

static void only_the_caller_has_a_key(struct test_side *side)
{
    one_has_a_key(side, side->is_requester);
}

static void only_the_listener_has_a_key(struct test_side *side)
{
    one_has_a_key(side, side->is_responder);
}

/* The door sends its challenge, and no answer. */
static void replay_question(struct recording recording, union name listener)
{
    enum {
        CHALLENGE_BYTES = 64
    };
    int fd = -1;
    for (const struct test_frame *frame = recording.frames;
         frame < recording.frames + recording.count; frame++) {
        if (!is_tcp(frame) || payload_length(frame) == 0)
            continue;
        if (fd < 0) {
            fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
            listener.ipv4.sin_port = htons(destination_port(frame));
            CHECK_SYS(connect(fd, &listener.any, sizeof listener.ipv4));
        }
        (void)send(fd, payload_of(frame), payload_length(frame), MSG_NOSIGNAL);
    }
    uint8_t reply[2 * CHALLENGE_BYTES];
    CHECK_EQ(recv(fd, reply, sizeof reply, MSG_WAITALL), CHALLENGE_BYTES);
    close(fd);
}

static void lookup_and_private_data_are_hidden_and_not_replayed(struct test_side *side)
{
    use_key(RIGHT_SECRET);
    if (side->is_requester)
        test_link_record(side->link, TEST_REQUESTER);
    struct party party = gather(side, RDMA_PS_TCP);
    struct rdma_conn_param param = offer(PRIVATE_BYTES, 1);
    if (side->is_responder) {
        const struct event request = expect(party.channel, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
        check_data(&request, PRIVATE_BYTES, 1, PRIVATE_BYTES);
        party.id = request.cm.id;
    }
    give_qp(party.id);
    CHECK_SYS((side->is_responder ? rdma_accept : rdma_connect)(party.id, &param));
    expect(party.channel, RDMA_CM_EVENT_ESTABLISHED, 0);
    if (side->is_requester) {
        const struct recording recording = end_recording(side);
        CHECK(!recording_has(recording, param.private_data, PRIVATE_BYTES));
        CHECK(!recording_has(recording, "AVCM", strlen("AVCM")));
        replay_question(recording, party.name);
    }
    converse(side, party.id, party.id->qp);
    test_barrier(side);
    disperse(&party);
}

/* On udp, the only connected TCP socket is the tie. */
static void break_tie(void)
{
    int broken = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        int protocol = 0;
        (void)getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
        broken += protocol == IPPROTO_TCP && shutdown(fd, SHUT_RDWR) == 0;
    }
    CHECK_EQ(broken, 1);
}

static void connection_outlives_its_tie(struct test_side *side)
{
    use_key(RIGHT_SECRET);
    struct party party = gather(side, RDMA_PS_TCP);
    establish(side, &party);
    test_barrier(side);
    if (side->is_requester)
        break_tie();
    CHECK(!has_event(party.channel, 700));
    converse(side, party.id, party.id->qp);
    test_barrier(side);
    disperse(&party);
}

/* The first choice, as docs/rdma_cm.md has it. */
static uint16_t door_port_of(uint16_t port)
{
    struct anyverbs_device *device;
    CHECK_EQ(anyverbs_describe_device(&device, NULL, 0), 0);
    const uint16_t base = device->first_port;
    anyverbs_free_device(device);
    return (uint16_t)(base + 2943 + (RDMA_PS_TCP * 65536 + port) % 2047);
}

static int take_local_door(uint16_t door_port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const int length =
        snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "anyverbs/cm/door/%u", door_port);
    const int fd = CHECK_SYS(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    CHECK_SYS(bind(fd, (const struct sockaddr *)&name,
                   (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)));
    CHECK_SYS(listen(fd, 1));
    return fd;
}

static void pass_bytes(int from, int to, size_t length)
{
    uint8_t bytes[128];
    CHECK_EQ(recv(from, bytes, length, MSG_WAITALL), length);
    CHECK_EQ(send(to, bytes, length, MSG_NOSIGNAL), length);
}

static void call_to_loopback_is_not_diverted_to_another_host(struct test_side *side)
{
    enum {
        CHALLENGE_BYTES = 64,
        NOTE_BYTES = 116
    };
    use_key(RIGHT_SECRET);
    struct party party = {.channel = open_channel()};
    if (side->is_responder)
        party.listener = listen_at(party.channel, RDMA_PS_TCP, "0.0.0.0", 0);
    union name door = share_name(side, party.listener ? local_port(party.listener) : 0);
    if (side->is_requester) {
        const uint16_t port = ntohs(door.ipv4.sin_port);
        const int entrance = take_local_door(door_port_of(port));
        party.id = resolve(party.channel, RDMA_PS_TCP, name_of("127.0.0.1", port));
        give_qp(party.id);
        CHECK_SYS(rdma_connect(party.id, NULL));
        const int near = CHECK_SYS(accept4(entrance, NULL, NULL, SOCK_CLOEXEC));
        close(entrance);
        const int far = CHECK_SYS(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
        door.ipv4.sin_port = htons(door_port_of(port));
        CHECK_SYS(connect(far, &door.any, sizeof door.ipv4));
        pass_bytes(near, far, CHALLENGE_BYTES);
        pass_bytes(far, near, CHALLENGE_BYTES);
        pass_bytes(near, far, NOTE_BYTES);
        pass_bytes(far, near, NOTE_BYTES);
        expect(party.channel, RDMA_CM_EVENT_REJECTED, NOBODY_LISTENS);
        close(near);
        close(far);
    }
    test_barrier(side);
    CHECK(!has_event(party.channel, 0));
    disperse(&party);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(wrong_key_finds_no_listener, TEST_TWO_HOSTS),
    TEST_SCENARIO(only_the_caller_has_a_key, TEST_TWO_HOSTS),
    TEST_SCENARIO(only_the_listener_has_a_key, TEST_TWO_HOSTS),
    TEST_SCENARIO(lookup_and_private_data_are_hidden_and_not_replayed, TEST_RELAY),
    TEST_SCENARIO(connection_outlives_its_tie, TEST_TWO_HOSTS),
    TEST_SCENARIO(call_to_loopback_is_not_diverted_to_another_host, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
