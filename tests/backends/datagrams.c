/* udp: routes that take less than the interface does, and the socket for an only peer. */
#include "support/host.h"
#include "support/partner.h"
#include "support/traffic.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROUTE_MTU = 1280,
    LENGTH = TEST_MIB
};

static struct test_end *connect_for_traffic(struct test_side *side)
{
    struct test_options options = test_traffic_options();
    return test_connect(side, &options);
}

static void narrow_the_route(const struct test_side *side)
{
    const bool is_ipv6 = strchr(side->address, ':');
    test_configure(side, "ip route add %s%d dev eth0 mtu %d", is_ipv6 ? "fd77::" : "10.77.0.",
                   side->is_requester ? 3 : 2, ROUTE_MTU);
}

/* The relay records IPv4 only. */
static void expect_frames_to_fit(struct test_end *end)
{
    struct test_side *side = end->side;
    const bool records = side->is_requester && !strchr(side->address, ':') && side->link;
    if (records)
        test_link_record(side->link, TEST_REQUESTER);
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, LENGTH);
    if (records) {
        const struct test_frame *frames;
        size_t longest = 0;
        for (size_t i = test_link_recording(side->link, &frames); i-- > 0;) {
            struct iphdr header;
            memcpy(&header, &frames[i].bytes[ETH_HLEN], sizeof header);
            CHECK_EQ(ntohs(header.frag_off), IP_DF);
            longest = frames[i].length > longest ? frames[i].length : longest;
        }
        CHECK_EQ(longest, ETH_HLEN + ROUTE_MTU);
    }
    test_mixed_traffic(&end, 1, 2);
}

static void route_is_narrow(struct test_side *side)
{
    if (side->is_requester)
        narrow_the_route(side);
    expect_frames_to_fit(connect_for_traffic(side));
}

/* The first SEND waits for a receive, so the change finds both under way. */
static void route_narrows_in_mid_stream(struct test_side *side)
{
    struct test_end *end = connect_for_traffic(side);
    test_transfer(end, IBV_WR_SEND, 0, LENGTH);
    if (side->is_requester) {
        test_fill(end->memory.bytes, 2 * LENGTH, 1);
        test_post(end, IBV_WR_SEND, 1, 0, LENGTH);
        test_post(end, IBV_WR_SEND, 2, LENGTH, LENGTH);
        narrow_the_route(side);
    }
    test_barrier(side);
    for (unsigned id = 1; id <= 2; id++) {
        if (side->is_requester) {
            test_expect_done(end, IBV_WR_SEND, id, LENGTH);
        } else {
            test_post_receive(end, id, (id - 1) * LENGTH, LENGTH);
            test_expect_arrival(end, IBV_WR_SEND, id, LENGTH);
        }
    }
    test_consume(end->memory.bytes, 2 * LENGTH, 1);
    test_barrier(side);
    expect_frames_to_fit(end);
}

static void ipv6_route_is_narrow(struct test_side *side)
{
    route_is_narrow(side);
}

static void ipv6_route_narrows_in_mid_stream(struct test_side *side)
{
    route_narrows_in_mid_stream(side);
}

static bool has_socket_for_one_peer(void)
{
    enum {
        DESCRIPTORS = 128,
        LOWEST_PORT = 1024
    };
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        struct sockaddr_in peer = {0};
        if (syscall(SYS_getpeername, fd, &peer, &(socklen_t){sizeof peer}) == 0 &&
            peer.sin_family == AF_INET && ntohs(peer.sin_port) >= LOWEST_PORT)
            return true;
    }
    return false;
}

static void be_visitor(struct test_side *side)
{
    struct test_end *end = connect_for_traffic(side);
    test_mixed_traffic(&end, 1, 1);
}

static void ping_until_both_are_paired(struct test_end *end)
{
    for (int64_t deadline = test_deadline();; test_sleep_ms(10)) {
        CHECK_LE(test_now_ns(), deadline);
        test_ping(end);
        const bool mine = has_socket_for_one_peer();
        bool theirs;
        test_exchange(end->side, &mine, &theirs, sizeof mine);
        if (mine && theirs)
            return;
    }
}

/* A visitor comes and goes while the other side keeps writing. */
static void one_peer_then_several_and_back(struct test_side *side)
{
    const bool hosts = side->is_requester;
    struct test_partner visitor;
    if (hosts)
        test_start_partner(&visitor, side, be_visitor);
    struct test_end *end = connect_for_traffic(side);
    ping_until_both_are_paired(end);
    if (hosts) {
        be_visitor(&visitor.side);
        CHECK(!has_socket_for_one_peer());
        test_finish_partner(&visitor);
    } else {
        test_fill(end->memory.bytes, LENGTH, 1);
        do {
            test_post(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
            test_expect_done(end, IBV_WR_RDMA_WRITE, 1, LENGTH);
        } while (!test_is_readable(side->channel));
    }
    test_barrier(side);
    test_consume(end->memory.bytes, LENGTH, 1);
    ping_until_both_are_paired(end);
    test_mixed_traffic(&end, 1, 2);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(route_is_narrow, TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(route_narrows_in_mid_stream, TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(ipv6_route_is_narrow, TEST_IPV6 | TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(ipv6_route_narrows_in_mid_stream, TEST_IPV6 | TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(one_peer_then_several_and_back, TEST_TWO_HOSTS | TEST_SHARED),
};

TEST_MAIN(scenarios)
