/* Multicast under a key. */
#include "seal/keys.h"
#include "seal/recording.h"
#include "support/message.h"
#include "support/process.h"

#include <unistd.h>

enum {
    GROUP_LID = 0xc001,
    FIRST_LENGTH = 100,
    SECOND_LENGTH = 200,
};

static const struct test_card group = {
    .gid.raw = {0xff, 0x0e, [15] = 1}, .lid = GROUP_LID, .qp_number = 0xffffff};

static struct test_end *open_end(struct test_side *side)
{
    const struct test_options options = test_defaults_for(side, IBV_QPT_UD);
    struct test_end *end = test_open(side, &options);
    test_advance(end, IBV_QPS_RTS);
    test_aim(end, group);
    return end;
}

/* A copy of the first message would show in the place of the second. */
static void be_the_member(struct test_side *side)
{
    struct test_end *end = open_end(side);
    test_offer(end, 1);
    test_offer(end, 2);
    CHECK_EQ(ibv_attach_mcast(end->qp, &group.gid, GROUP_LID), 0);
    test_barrier(side);
    test_expect_message(end, 1, FIRST_LENGTH);
    test_barrier(side);
    test_expect_message(end, 2, SECOND_LENGTH);
    CHECK_EQ(ibv_detach_mcast(end->qp, &group.gid, GROUP_LID), 0);
}

static void datagram_is_hidden_and_comes_once(struct test_side *side)
{
    use_key(RIGHT_SECRET);
    if (side->is_responder) {
        be_the_member(side);
        return;
    }
    struct test_end *end = open_end(side);
    test_link_record(side->link, TEST_REQUESTER);
    test_barrier(side);
    test_say(end, FIRST_LENGTH);
    test_barrier(side);
    const struct recording recording = end_recording(side);
    CHECK(!recording_has(recording, &group.gid, sizeof group.gid));
    CHECK_EQ(recording.count, 1);
    send_frame(recording.frames[0]);
    send_frame(with_last_bit_flipped(&recording.frames[0]));
    test_say(end, SECOND_LENGTH);
}

/* The member would take a nonce that came twice for a replay. */
static void child_of_a_fork_has_nonces_of_its_own(struct test_side *side)
{
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer allows no thread in the child of a fork");
    use_key(RIGHT_SECRET);
    if (side->is_responder) {
        be_the_member(side);
        return;
    }
    struct test_end *end = open_end(side);
    test_barrier(side);
    const pid_t child = test_fork();
    if (child == 0) {
        test_say(open_end(side), FIRST_LENGTH);
        _exit(0);
    }
    test_expect_success(child);
    test_barrier(side);
    test_say(end, SECOND_LENGTH);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(datagram_is_hidden_and_comes_once, TEST_RELAY),
    TEST_SCENARIO(child_of_a_fork_has_nonces_of_its_own, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
