/* Hosts that have IPv6 addresses only. */
#include "support/host.h"
#include "support/traffic.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static void talk(struct test_side *side, enum test_addressing addressing, const char *address)
{
    struct test_options options = test_traffic_options();
    options.addressing = addressing;
    struct test_end *end = test_connect(side, &options);
    union ibv_gid gid;
    CHECK_EQ(inet_pton(AF_INET6, address, gid.raw), 1);
    const struct test_card card = test_card_of(end);
    CHECK(memcmp(card.gid.raw, gid.raw, sizeof gid.raw) == 0);
    CHECK_EQ(card.lid, gid.raw[sizeof gid.raw - 1]);
    test_transfer(end, IBV_WR_SEND, 1, TEST_MIB);
    test_mixed_traffic(&end, 1, 3);
}

static void by_gid(struct test_side *side)
{
    talk(side, TEST_BY_GID, side->address);
}

static void by_lid(struct test_side *side)
{
    talk(side, TEST_BY_LID, side->address);
}

static void talk_on_the_link(struct test_side *side, enum test_addressing addressing)
{
    const char *address = side->is_requester ? "fe80::2" : "fe80::3";
    test_configure(side, "ip -6 address flush dev eth0 && ip address add %s/64 dev eth0 nodad",
                   address);
    CHECK_SYS(setenv("ANYVERBS_IP_VERSION", "6", 1));
    talk(side, addressing, address);
}

static void link_local_by_gid(struct test_side *side)
{
    talk_on_the_link(side, TEST_BY_GID);
}

static void link_local_by_lid(struct test_side *side)
{
    talk_on_the_link(side, TEST_BY_LID);
}

static void peer_of_the_other_family_is_explained(struct test_side *side)
{
    if (side->is_requester)
        test_configure(side, "ip address add 10.77.0.2/24 dev eth0");
    int capture = test_capture_stderr();
    struct test_options options = test_defaults();
    options.addressing = TEST_BY_GID;
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    struct test_end *end = test_connect(side, &options);
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
    CHECK(test_has_printed(capture, "--ip-version"));
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(by_gid, TEST_IPV6 | TEST_TWO_PROCESSES | TEST_RELAY),
    TEST_SCENARIO(by_lid, TEST_IPV6 | TEST_TWO_PROCESSES),
    TEST_SCENARIO(link_local_by_gid, TEST_IPV6 | TEST_TWO_HOSTS),
    TEST_SCENARIO(link_local_by_lid, TEST_IPV6 | TEST_TWO_HOSTS),
    TEST_SCENARIO(peer_of_the_other_family_is_explained, TEST_IPV6 | TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
