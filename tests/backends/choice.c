/* Which way `auto` takes to each peer. */
#include "support/host.h"
#include "support/interface.h"
#include "support/partner.h"
#include "support/process.h"
#include "support/traffic.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum way {
    SHM,
    UDP,
    TCP
};

enum {
    LENGTH = 5000,
    /* Well past the time after which tcp is tried too. */
    LATE_MS = 200
};

static struct test_end *connect_for_traffic(struct test_side *side)
{
    struct test_options options = test_traffic_options();
    return test_connect(side, &options);
}

static void expect_way(struct test_end *end, enum way way)
{
    test_mixed_traffic(&end, 1, 2);
    test_expect_ways(way == SHM, way == TCP);
    test_barrier(end->side);
}

/* With mixed traffic, both ends start at once. */
static void shm_on_one_host(struct test_side *side)
{
    expect_way(connect_for_traffic(side), SHM);
}

static void udp_between_hosts(struct test_side *side)
{
    test_need_own_network(side);
    expect_way(connect_for_traffic(side), UDP);
}

/* The requester starts, then the responder, then both at once. */
static void expect_tcp(struct test_side *side, bool blocks, const char *hook, const char *verdict)
{
    test_need_own_network(side);
    if (blocks)
        test_configure(side,
                       "nft 'add table inet wall; "
                       "add chain inet wall gate { type filter hook %s priority 0; }; "
                       "add rule inet wall gate meta l4proto udp %s' || exit 127",
                       hook, verdict);
    for (int start = 0; start < 3; start++) {
        struct test_end *end = connect_for_traffic(side);
        side->is_requester ^= start == 1;
        side->is_responder ^= start == 1;
        if (start < 2)
            test_transfer(end, IBV_WR_SEND, 0, LENGTH);
        side->is_requester ^= start == 1;
        side->is_responder ^= start == 1;
        expect_way(end, TCP);
        test_close_all(side);
    }
}

static void tcp_where_udp_is_dropped(struct test_side *side)
{
    expect_tcp(side, true, "input", "drop");
}

static void tcp_where_udp_is_dropped_one_way(struct test_side *side)
{
    expect_tcp(side, side->is_responder, "input", "drop");
}

static void tcp_where_udp_is_refused(struct test_side *side)
{
    expect_tcp(side, true, "input", "reject");
}

static void tcp_where_udp_is_refused_one_way(struct test_side *side)
{
    expect_tcp(side, side->is_responder, "input", "reject");
}

static void tcp_where_udp_may_not_be_sent(struct test_side *side)
{
    expect_tcp(side, side->is_responder, "output", "drop");
}

static void write_to_a_late_peer(struct test_side *side, bool is_stopped)
{
    test_need_own_network(side);
    struct test_options options = test_traffic_options();
    struct test_end *end = test_open(side, &options);
    test_meet(end);
    test_advance(end, side->is_requester || is_stopped ? IBV_QPS_RTS : IBV_QPS_INIT);
    pid_t other = test_other_process(side);
    if (side->is_requester) {
        if (is_stopped)
            test_stop_process(other);
        test_fill(end->memory.bytes, LENGTH, 1);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
        test_sleep_ms(LATE_MS);
        CHECK_SYS(kill(other, SIGCONT));
    }
    test_barrier(side);
    test_advance(end, IBV_QPS_RTS);
    if (side->is_requester)
        test_expect_done(end, IBV_WR_RDMA_WRITE, 1, LENGTH);
    test_barrier(side);
    /* The WRITE may have found the QP in RTR. */
    if (test_is_readable(end->context->async_fd))
        test_expect_event(end, IBV_EVENT_COMM_EST);
    test_consume(end->memory.bytes, LENGTH, 1);
    expect_way(end, UDP);
}

static void udp_to_a_peer_that_is_late_to_rtr(struct test_side *side)
{
    write_to_a_late_peer(side, false);
}

static void udp_to_a_peer_that_was_not_running(struct test_side *side)
{
    write_to_a_late_peer(side, true);
}

static void meet_a_peer_that_names(struct test_side *side, const char *backend, enum way way)
{
    if (side->is_responder)
        CHECK_SYS(setenv("ANYVERBS_BACKEND", backend, 1));
    struct test_end *end = connect_for_traffic(side);
    test_transfer(end, IBV_WR_SEND, 0, LENGTH);
    expect_way(end, way);
}

static void peer_names_tcp(struct test_side *side)
{
    meet_a_peer_that_names(side, "tcp", TCP);
}

static void peer_names_udp(struct test_side *side)
{
    meet_a_peer_that_names(side, "udp", UDP);
}

static void peer_names_shm(struct test_side *side)
{
    meet_a_peer_that_names(side, "shm", SHM);
}

static void talk(struct test_side *side)
{
    struct test_end *end = connect_for_traffic(side);
    for (int turn = 0; turn < 2; turn++)
        test_mixed_traffic(&end, 1, 1);
}

static void talk_by_tcp(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_BACKEND", "tcp", 1));
    talk(side);
}

static void talk_to_three(struct test_side *sides[3])
{
    struct test_options options = test_traffic_options();
    struct test_end *ends[3];
    for (size_t i = 0; i < TEST_COUNT(ends); i++)
        ends[i] = test_connect(sides[i], &options);
    for (size_t i = 0; i < 2 * TEST_COUNT(ends); i++)
        test_mixed_traffic(&ends[i % TEST_COUNT(ends)], 1, 1);
    test_expect_ways(1, 1);
}

static void one_process_uses_three_ways(struct test_side *side)
{
    test_need_own_network(side);
    if (side->is_responder) {
        talk(side);
        return;
    }
    struct test_partner near[2];
    test_start_partner(&near[0], side, talk);
    test_start_partner(&near[1], side, talk_by_tcp);
    talk_to_three((struct test_side *[]){side, &near[0].side, &near[1].side});
    test_finish_partner(&near[1]);
    test_finish_partner(&near[0]);
}

/* It has the responder's address and port, on a host of its own. */
static void be_double(struct test_side *side)
{
    CHECK_SYS(unshare(CLONE_NEWNET));
    test_interface_bring_up("lo");
    test_interface_set_address("lo", "10.77.0.3");
    CHECK_SYS(setenv("ANYVERBS_INTERFACE", "lo", 1));
    struct test_end *end = test_open(side, NULL);
    test_meet(end);
    test_advance(end, IBV_QPS_RTS);
    test_barrier(side);
    test_barrier(side);
    test_verify_untouched(end->memory);
    test_expect_ways(0, 0);
}

static void host_with_the_peers_address_is_not_taken_for_it(struct test_side *side)
{
    test_need_own_network(side);
    if (side->is_responder) {
        expect_way(connect_for_traffic(side), UDP);
        return;
    }
    struct test_partner twin;
    test_start_partner(&twin, side, be_double);
    struct test_end *end = connect_for_traffic(side);
    struct test_card card = test_card_of(end);
    test_exchange(&twin.side, &card, &card, sizeof card);
    CHECK(memcmp(card.gid.raw, end->peer.gid.raw, sizeof card.gid.raw) == 0);
    test_barrier(&twin.side);
    expect_way(end, UDP);
    test_barrier(&twin.side);
    test_finish_partner(&twin);
}

static void another_user_is_reached_without_shm(struct test_side *side)
{
    enum {
        NOBODY = 65534
    };
    if (side->is_responder && seteuid(NOBODY) != 0)
        test_skip("only root can act as another user");
    expect_way(connect_for_traffic(side), UDP);
    test_close_all(side);
    CHECK_SYS(seteuid(getuid()));
}

static void named_shm_to_another_host_says_why_it_fails(struct test_side *side)
{
    test_need_own_network(side);
    CHECK_SYS(setenv("ANYVERBS_BACKEND", "shm", 1));
    int capture = test_capture_stderr();
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    struct test_end *end = test_connect(side, &options);
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
    test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
    CHECK(test_has_printed(capture, "shm finds no peer with the address 10.77.0."));
    CHECK(test_has_printed(capture, "use --backend auto"));
}

static void talk_by_udp(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_BACKEND", "udp", 1));
    talk(side);
}

static void neighbours_name_different_backends(struct test_side *side)
{
    struct test_partner near[3];
    test_start_partner(&near[0], side, talk);
    test_start_partner(&near[1], side, talk_by_tcp);
    test_start_partner(&near[2], side, talk_by_udp);
    talk_to_three((struct test_side *[]){&near[0].side, &near[1].side, &near[2].side});
    for (size_t i = 0; i < TEST_COUNT(near); i++)
        test_finish_partner(&near[i]);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(neighbours_name_different_backends, TEST_ALONE | TEST_SHARED),
    TEST_SCENARIO(shm_on_one_host, TEST_ONE_HOST | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(udp_between_hosts, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(tcp_where_udp_is_dropped, TEST_TWO_HOSTS),
    TEST_SCENARIO(tcp_where_udp_is_dropped_one_way, TEST_TWO_HOSTS),
    TEST_SCENARIO(tcp_where_udp_is_refused, TEST_TWO_HOSTS),
    TEST_SCENARIO(tcp_where_udp_is_refused_one_way, TEST_TWO_HOSTS),
    TEST_SCENARIO(tcp_where_udp_may_not_be_sent, TEST_TWO_HOSTS),
    TEST_SCENARIO(udp_to_a_peer_that_is_late_to_rtr, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(udp_to_a_peer_that_was_not_running, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(peer_names_tcp, TEST_TWO_PROCESSES),
    TEST_SCENARIO(peer_names_udp, TEST_TWO_PROCESSES),
    TEST_SCENARIO(peer_names_shm, TEST_ONE_HOST),
    TEST_SCENARIO(one_process_uses_three_ways, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(host_with_the_peers_address_is_not_taken_for_it, TEST_TWO_HOSTS | TEST_SHARED),
    TEST_SCENARIO(another_user_is_reached_without_shm, TEST_ONE_HOST),
    TEST_SCENARIO(named_shm_to_another_host_says_why_it_fails, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
