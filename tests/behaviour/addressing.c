/* Finding the peer, and first contact. */
#include "support/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void connect_by(struct test_side *side, enum test_addressing addressing)
{
    struct test_options options = test_defaults();
    options.addressing = addressing;
    struct test_end *end = test_connect(side, &options);
    test_ping(end);
    test_transfer(end, IBV_WR_RDMA_READ, 0, 70000);
}

static void lid_alone_finds_the_peer(struct test_side *side)
{
    connect_by(side, TEST_BY_LID);
}

static void gid_alone_finds_the_peer(struct test_side *side)
{
    connect_by(side, TEST_BY_GID);
}

static void sides_may_name_each_other_differently(struct test_side *side)
{
    connect_by(side, side->is_requester ? TEST_BY_LID : TEST_BY_GID);
}

static void sides_may_differ_in_progress_mode(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_PROGRESS", side->is_requester ? "per-qp" : "shared", 1));
    struct test_end *ends[3];
    test_connect_many(side, NULL, ends, TEST_COUNT(ends));
    for (size_t i = 0; i < TEST_COUNT(ends); i++)
        test_ping(ends[i]);
}

static void hosts_file_gives_the_lids(struct test_side *side)
{
    char addresses[2][16] = {""};
    char path[32];
    (void)snprintf(addresses[0], sizeof addresses[0], "%s", side->address);
    test_exchange(side, addresses[0], addresses[1], sizeof addresses[0]);
    if (strcmp(addresses[0], addresses[1]) == 0)
        test_skip("there is only one host");
    int file = CHECK_SYS(memfd_create("hosts", 0));
    dprintf(file, "7000 %s\n7001 %s\n", addresses[side->is_responder],
            addresses[side->is_requester]);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    CHECK_SYS(setenv("ANYVERBS_HOSTS_FILE", path, 1));
    connect_by(side, TEST_BY_LID);
    CHECK_EQ(test_card_of(side->fixture).lid, 7000 + side->is_responder);
}

static void unresolvable_lid_is_named_and_fails_the_first_send(struct test_side *side)
{
    if (strcmp(side->address, "127.0.0.1") == 0)
        test_skip("every LID has a host in the loopback network");
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "1h", 1));
    struct test_options options = test_defaults();
    options.addressing = TEST_BY_LID;
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    struct test_end *end = test_open(side, &options);
    struct test_card nobody = test_card_of(end);
    nobody.lid = 4660;
    test_aim(end, nobody);

    char said[1024] = "";
    int capture = CHECK_SYS(memfd_create("stderr", 0));
    int original = CHECK_SYS(dup(STDERR_FILENO));
    CHECK_SYS(dup2(capture, STDERR_FILENO));
    test_advance(end, IBV_QPS_RTS);
    CHECK_SYS(dup2(original, STDERR_FILENO));
    CHECK_SYS(pread(capture, said, sizeof said - 1, 0));
    test_note("stderr: %s", said);
    CHECK(strstr(said, "LID") && (strstr(said, "4660") || strstr(said, "0x1234")));

    test_post(end, IBV_WR_SEND, 1, 0, 8);
    test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
}

static void send_early(struct test_side *side, enum ibv_qp_state responder_state, size_t length)
{
    struct test_end *end = test_open(side, NULL);
    test_meet(end);
    test_advance(end, side->is_requester ? IBV_QPS_RTS : responder_state);
    test_barrier(side);
    if (side->is_requester) {
        test_fill(end->memory.bytes, length, 1);
        test_post(end, IBV_WR_SEND, 1, 0, length);
        test_let_settle();
        test_expect_no_completion(end);
    }
    test_barrier(side);
    if (side->is_requester) {
        test_expect_done(end, IBV_WR_SEND, 1, length);
    } else {
        test_advance(end, IBV_QPS_INIT);
        test_post_receive(end, 1, 0, length);
        test_advance(end, IBV_QPS_RTS);
        test_expect_arrival(end, IBV_WR_SEND, 1, length);
    }
    test_consume(end->memory.bytes, length, 1);
    test_ping(end);
}

static void send_before_the_peers_rtr_arrives_after_it(struct test_side *side)
{
    send_early(side, IBV_QPS_INIT, 8);
}

static void long_send_to_a_peer_in_reset_arrives_after_its_rtr(struct test_side *side)
{
    send_early(side, IBV_QPS_RESET, 200000);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(lid_alone_finds_the_peer, TEST_GOOD_LINKS),
    TEST_SCENARIO(gid_alone_finds_the_peer, TEST_GOOD_LINKS),
    TEST_SCENARIO(sides_may_name_each_other_differently, TEST_TWO_PROCESSES),
    TEST_SCENARIO(sides_may_differ_in_progress_mode, TEST_TWO_PROCESSES | TEST_AUTO),
    TEST_SCENARIO(hosts_file_gives_the_lids, TEST_TWO_HOSTS),
    TEST_SCENARIO(unresolvable_lid_is_named_and_fails_the_first_send, TEST_ALONE),
    TEST_SCENARIO(send_before_the_peers_rtr_arrives_after_it, TEST_EVERYWHERE),
    TEST_SCENARIO(long_send_to_a_peer_in_reset_arrives_after_its_rtr, TEST_GOOD_LINKS),
};

TEST_MAIN(scenarios)
