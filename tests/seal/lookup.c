/* rdma_cm under a key. */
#include "cm/party.h"
#include "seal/keys.h"
#include "seal/recording.h"
#include "support/host.h"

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

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(wrong_key_finds_no_listener, TEST_TWO_HOSTS),
    TEST_SCENARIO(only_the_caller_has_a_key, TEST_TWO_HOSTS),
    TEST_SCENARIO(only_the_listener_has_a_key, TEST_TWO_HOSTS),
    TEST_SCENARIO(lookup_and_private_data_are_hidden_and_not_replayed, TEST_RELAY),
    TEST_SCENARIO(connection_outlives_its_tie, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
