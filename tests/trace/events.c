/* The events that the software device records. */
#include "own_trace.h"
#include "support/builder.h"

#include <endian.h>
#include <pthread.h>
#include <unistd.h>

enum {
    SHORT = 100,
    LONG = 70001,
};

static void expect_port(const struct av_trace_port *port, const struct test_card *card)
{
    CHECK_EQ(port->gid_high, be64toh(card->gid.global.subnet_prefix));
    CHECK_EQ(port->gid_low, be64toh(card->gid.global.interface_id));
}

/* `peer` may be NULL. */
static void expect_qp(struct trace *trace, enum av_trace_service service, uint64_t number,
                      const struct test_card *own, const struct test_card *peer)
{
    const struct av_trace_event *event = expect_event(trace, AV_TRACE_QP);
    CHECK_EQ(event->qp.service, service);
    CHECK_EQ(event->qp.number, number);
    expect_port(&event->qp.port, own);
    CHECK_EQ(event->qp.port.lid, own->lid);
    expect_port(&event->qp.peer_port, peer ? peer : &(struct test_card){0});
    CHECK_EQ(event->qp.peer_number, peer ? peer->qp_number : 0);
}

static void expect_aim(struct trace *trace, const struct test_card *own,
                       const struct test_card *peer, uint64_t number)
{
    const struct av_trace_event *event = expect_event(trace, AV_TRACE_AIM);
    CHECK_EQ(event->qp.number, own->qp_number);
    expect_port(&event->qp.peer_port, peer);
    CHECK_EQ(event->qp.peer_number, number);
}

static void expect_request(struct trace *trace, const struct test_card *own,
                           enum av_trace_operation operation, uint64_t bytes, bool is_awaited)
{
    const struct av_trace_event *event = expect_event(trace, AV_TRACE_REQUEST);
    CHECK_EQ(event->request.qp, own->qp_number);
    CHECK_EQ(event->request.operation, operation);
    CHECK_EQ(event->request.bytes, bytes);
    CHECK_EQ(event->request.is_awaited, is_awaited);
    if (is_awaited)
        CHECK_EQ(expect_event(trace, AV_TRACE_COMPLETION)->completion.qp, own->qp_number);
}

/* `source` is a datagram's, or NULL. */
static void expect_arrival(struct trace *trace, const struct test_card *own, uint64_t bytes,
                           const struct test_card *source)
{
    const struct av_trace_event *event = expect_event(trace, AV_TRACE_ARRIVAL);
    CHECK_EQ(event->arrival.qp, own->qp_number);
    CHECK_EQ(event->arrival.bytes, bytes);
    CHECK_EQ(event->arrival.source_qp, source ? source->qp_number : 0);
    CHECK_EQ(event->arrival.source_lid, source && !test_is_on_roce() ? source->lid : 0);
}

static void record_every_operation(struct test_side *side, const struct test_options *options)
{
    start_tracing();
    struct test_end *end = test_connect(side, options);
    const struct test_card own = test_card_of(end);
    const struct test_card peer = end->peer;
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++)
        test_transfer(end, test_data_opcodes[i], 0, i % 2 ? LONG : SHORT);
    test_barrier(side);
    if (side->is_requester) {
        test_post_flagged(end, IBV_WR_RDMA_WRITE, 1, 0, 1, 0);
        test_post(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 8, 8);
        test_expect_send(end, 2, IBV_WC_SUCCESS);
    }

    struct trace *trace = finish_trace(side);
    expect_qp(trace, AV_TRACE_CONNECTED, own.qp_number, &own, &peer);
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++) {
        const bool delivers = test_takes_receive(test_data_opcodes[i]);
        const enum av_trace_operation one_sided =
            i < TEST_PUSH_OPCODES ? AV_TRACE_WRITES : AV_TRACE_READS;
        if (side->is_requester)
            expect_request(trace, &own, delivers ? AV_TRACE_DELIVERS : one_sided,
                           i % 2 ? LONG : SHORT, true);
        else if (delivers)
            expect_arrival(trace, &own, i % 2 ? LONG : SHORT, NULL);
    }
    if (side->is_requester) {
        expect_request(trace, &own, AV_TRACE_WRITES, 1, false);
        expect_request(trace, &own, AV_TRACE_READS, 8, true);
    }
    expect_event(trace, AV_TRACE_END);
}

static void every_operation_is_recorded(struct test_side *side)
{
    record_every_operation(side, NULL);
}

static void so_it_is_from_the_builder(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.send_ops = test_all_send_ops(IBV_QPT_RC);
    record_every_operation(side, &options);
}

static void datagrams_are_aimed_when_that_changes(struct test_side *side)
{
    start_tracing();
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    const struct test_card own = test_card_of(end);
    const struct test_card peer = end->peer;
    test_pass_message(end, 1);
    test_pass_message(end, 2);
    if (side->is_requester) {
        end->peer.qp_number++;
        test_say(end, 3);
        end->peer = peer;
    }
    test_pass_message(end, 4);

    struct trace *trace = finish_trace(side);
    expect_qp(trace, AV_TRACE_DATAGRAM, own.qp_number, &own, NULL);
    for (uint64_t bytes = 1; bytes <= 4; bytes++) {
        if (side->is_requester && bytes != 2)
            expect_aim(trace, &own, &peer, peer.qp_number + (bytes == 3));
        if (side->is_requester)
            expect_request(trace, &own, AV_TRACE_DELIVERS, bytes, false);
        else if (bytes != 3)
            expect_arrival(trace, &own, bytes, &peer);
    }
    expect_event(trace, AV_TRACE_END);
}

static void xrc_names_the_srq_and_the_receiver(struct test_side *side)
{
    start_tracing();
    struct test_end *end = test_connect_as(side, IBV_QPT_XRC_SEND);
    const struct test_card own = test_card_of(end);
    const struct test_card peer = end->peer;
    test_pass_message(end, 1);
    test_pass_message(end, 2);

    struct trace *trace = finish_trace(side);
    if (side->is_requester) {
        expect_qp(trace, AV_TRACE_XRC_SENDER, own.qp_number, &own, &peer);
        expect_aim(trace, &own, &peer, peer.srq_number);
        expect_request(trace, &own, AV_TRACE_DELIVERS, 1, true);
        expect_request(trace, &own, AV_TRACE_DELIVERS, 2, true);
    } else {
        expect_qp(trace, AV_TRACE_XRC_RECEIVER, own.qp_number, &own, &peer);
        expect_qp(trace, AV_TRACE_XRC_SRQ, own.srq_number, &own, NULL);
        expect_arrival(trace, &own, 1, NULL);
        expect_arrival(trace, &own, 2, NULL);
    }
    expect_event(trace, AV_TRACE_END);
}

static void uc_an_srq_and_an_extended_cq_are_recorded(struct test_side *side)
{
    start_tracing();
    struct test_options options = test_defaults_for(side, IBV_QPT_UC);
    struct test_end *owner = options.sibling = test_open(side, NULL);
    struct ibv_cq_ex *cq =
        ibv_create_cq_ex(owner->context, &(struct ibv_cq_init_attr_ex){.cqe = 4});
    options.srq = ibv_create_srq(owner->pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}});
    CHECK(cq && options.srq);
    options.cq = ibv_cq_ex_to_cq(cq);
    struct test_end *end = test_connect(side, &options);
    const struct test_card own = test_card_of(end);
    test_offer(end, 1);
    test_post_flagged(end, IBV_WR_SEND, 1, 0, SHORT, 0);
    WAIT_WHILE(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == ENOENT);
    ibv_end_poll(cq);
    test_destroy_qp(end);
    CHECK_EQ(ibv_destroy_srq(options.srq), 0);
    CHECK_EQ(ibv_destroy_cq(options.cq), 0);

    struct trace *trace = finish_trace(side);
    expect_qp(trace, AV_TRACE_CONNECTED, own.qp_number, &own, &own);
    expect_request(trace, &own, AV_TRACE_DELIVERS, SHORT, false);
    expect_arrival(trace, &own, SHORT, NULL);
    expect_event(trace, AV_TRACE_END);
}

static void what_carries_nothing_is_left_out(struct test_side *side)
{
    start_tracing();
    struct test_end *end = test_connect(side, NULL);
    const struct test_card own = test_card_of(end);
    struct test_request refused;
    struct test_request accepted;
    struct ibv_send_wr *bad;
    test_prepare(&accepted, end, IBV_WR_RDMA_WRITE, 1, 0, 0);
    test_prepare(&refused, end, IBV_WR_SEND, 2, 0, SHORT);
    refused.wr.num_sge = -1;
    accepted.wr.next = &refused.wr;
    CHECK_EQ(ibv_post_send(end->qp, &accepted.wr, &bad), EINVAL);
    test_expect_send(end, 1, IBV_WC_SUCCESS);

    struct ibv_mw *window = ibv_alloc_mw(end->pd, IBV_MW_TYPE_1);
    CHECK_MADE(window);
    CHECK_EQ(ibv_bind_mw(end->qp, window,
                         &(struct ibv_mw_bind){.wr_id = 3, .send_flags = IBV_SEND_SIGNALED}),
             0);
    test_expect_send(end, 3, IBV_WC_SUCCESS);
    CHECK_EQ(ibv_dealloc_mw(window), 0);

    test_post_receive(end, 4, 0, SHORT);
    test_set_state(end, IBV_QPS_ERR);
    test_post(end, IBV_WR_SEND, 5, 0, SHORT);
    test_expect_receive(end, 4, IBV_WC_WR_FLUSH_ERR);
    test_expect_send(end, 5, IBV_WC_WR_FLUSH_ERR);
    test_reconnect(end);

    struct trace *trace = finish_trace(side);
    expect_qp(trace, AV_TRACE_CONNECTED, own.qp_number, &own, &own);
    expect_request(trace, &own, AV_TRACE_WRITES, 0, true);
    expect_qp(trace, AV_TRACE_CONNECTED, own.qp_number, &own, &own);
    expect_event(trace, AV_TRACE_END);
}

enum {
    RACES = 2000
};

static void *take_arrivals(void *argument)
{
    for (int i = 0; i < RACES; i++) {
        test_post_receive(argument, 1, 0, 0);
        test_expect_receive(argument, 1, IBV_WC_SUCCESS);
    }
    return NULL;
}

static void requests_come_before_what_other_threads_receive(struct test_side *side)
{
    start_tracing();
    struct test_options options = test_defaults();
    options.attr.min_rnr_timer = 1;
    struct test_end *from = test_open(side, &options);
    struct test_end *to = test_open(side, &options);
    pthread_t thread;
    test_join(from, to);
    CHECK_EQ(pthread_create(&thread, NULL, take_arrivals, to), 0);
    for (int i = 0; i < RACES; i++) {
        test_post(from, IBV_WR_SEND, 1, 0, 0);
        test_expect_send(from, 1, IBV_WC_SUCCESS);
    }
    CHECK_EQ(pthread_join(thread, NULL), 0);

    const struct trace *trace = finish_trace(side);
    int under_way = 0;
    for (size_t i = 0; i < trace->count; i++) {
        under_way += (trace->events[i].kind == AV_TRACE_REQUEST) -
                     (trace->events[i].kind == AV_TRACE_ARRIVAL);
        CHECK_GE(under_way, 0);
    }
    CHECK_EQ(under_way, 0);
    CHECK_EQ(count_events(trace, AV_TRACE_COMPLETION), RACES);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(every_operation_is_recorded, TEST_APART),
    TEST_SCENARIO(so_it_is_from_the_builder, TEST_APART),
    TEST_SCENARIO(datagrams_are_aimed_when_that_changes, TEST_APART),
    TEST_SCENARIO(xrc_names_the_srq_and_the_receiver, TEST_APART),
    TEST_SCENARIO(uc_an_srq_and_an_extended_cq_are_recorded, TEST_ONCE),
    TEST_SCENARIO(what_carries_nothing_is_left_out, TEST_ONCE),
    TEST_SCENARIO(requests_come_before_what_other_threads_receive, TEST_ALONE | TEST_ON_SHM),
};

TEST_MAIN(scenarios)
