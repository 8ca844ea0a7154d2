/* rdma_cm's refusals and events. */
#include "cm/party.h"
#include "explain/log.h"

#include <fcntl.h>

static void refusals(struct test_side *side)
{
    (void)side;
    start_log("error");
    struct rdma_event_channel *channel = open_channel();
    struct rdma_cm_id *listener = listen_at(channel, RDMA_PS_TCP, "127.0.0.1", 0);
    struct rdma_cm_id *id = make_id(channel, RDMA_PS_TCP);
    const uint16_t port = local_port(listener);
    CHECK_FAILS(bind_id(id, "127.0.0.1", port), EADDRINUSE);
    EXPECT_LINE("error: rdma_bind_addr refused with EADDRINUSE: another id on this host has "
                "127.0.0.1 port %u",
                port);
    CHECK_FAILS(bind_id(id, "192.0.2.1", 0), EADDRNOTAVAIL);
    EXPECT_LINE("rdma_bind_addr refused with EADDRNOTAVAIL: 192.0.2.1 is no address of this host");
    CHECK_FAILS(rdma_listen(listener, 1), EINVAL);
    EXPECT_LINE("rdma_listen refused with EINVAL: the id is listening, and the call needs *");
    CHECK_FAILS(rdma_reject(id, NULL, 0), EINVAL);
    EXPECT_LINE(
        "rdma_reject *: the id is not bound, and the call needs the id of a connection request");
    CHECK_FAILS(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(int){0}, 4), EINVAL);
    EXPECT_LINE("rdma_set_option *: optlen is 4, and must be 1");
    CHECK_SYS(fcntl(channel->fd, F_SETFL, O_NONBLOCK));
    CHECK_FAILS(rdma_get_cm_event(channel, &(struct rdma_cm_event *){NULL}), EAGAIN);
    CHECK_EQ(count_lines("rdma_* refused *"), 5);
    CHECK_SYS(fcntl(channel->fd, F_SETFL, 0));
    destroy_id(id);
    destroy_id(listener);

    id = resolve(channel, RDMA_PS_TCP, name_of("127.0.0.1", port));
    give_qp(id);
    struct rdma_conn_param param = offer(57, 1);
    CHECK_FAILS(rdma_connect(id, &param), EINVAL);
    EXPECT_LINE("rdma_connect *: private_data_len is 57, and at most 56 bytes fit");
    CHECK_SYS(rdma_connect(id, NULL));
    (void)expect(channel, RDMA_CM_EVENT_REJECTED, NOBODY_LISTENS);
    EXPECT_LINE("error: the rdma_cm id from * to 127.0.0.1 port %u gets REJECTED with status 8: "
                "nobody listens there",
                port);
    destroy_id(id);
    rdma_destroy_event_channel(channel);
}

static void orderly_connection(struct test_side *side)
{
    start_log("info");
    struct party party = gather(side, RDMA_PS_TCP);
    establish(side, &party);
    converse(side, party.id, party.id->qp);
    test_barrier(side);
    post_receive(party.id, party.id->qp);
    CHECK_SYS(rdma_disconnect(party.id));
    (void)expect(party.channel, RDMA_CM_EVENT_DISCONNECTED, 0);
    EXPECT_LINE("info: the rdma_cm id from * gets DISCONNECTED");
    test_barrier(side);
    disperse(&party);
    CHECK_EQ(count_lines("cause: *"), 0);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(refusals, TEST_ALONE),
    TEST_SCENARIO(orderly_connection, TEST_APART),
};

TEST_MAIN(scenarios)
